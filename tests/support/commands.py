import json
import sys
import time
from pathlib import Path
from typing import NamedTuple

from nextevent.cli import run

NEXTEVENT = [sys.executable, "-m", "nextevent"]


class Result(NamedTuple):
    status: int
    out: str
    err: str


class Nextevent:
    """Runs the command in this process."""

    def __init__(self, capfd):
        self._capfd = capfd

    def __call__(self, *arguments):
        self._capfd.readouterr()
        return Result(run(list(map(str, arguments))), *self._capfd.readouterr())

    def json(self, *arguments):
        result = self(*arguments, "--json")
        assert result.status == 0, result.err
        return json.loads(result.out)

    def refusal(self, *arguments):
        """The one line with which a command refuses wrong input."""
        result = self(*arguments)
        assert (result.status, result.out) == (2, ""), result
        assert "Traceback" not in result.err
        return result.err.splitlines()[-1]


def write_events(path, events):
    Path(path).write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


def read_records(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def eventually(condition, seconds=120, every=0.05):
    """Wait until `condition` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(every)
    return value
