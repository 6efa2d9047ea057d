"""What the benchmarks share: their data, and a way to cost a command."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from nextevent import samples
from nextevent.io.files import InputFile
from nextevent.settings import Settings

NEXTEVENT = [sys.executable, "-m", "nextevent"]
PEERS_BIN = Path(__file__).parents[1] / ".venv-peers/bin"
GENERATED = Path(__file__).parents[1] / ".generated"
"""Data and states that are worth keeping between runs. Git ignores it."""


class Cost(NamedTuple):
    cpu_seconds: float
    peak_mb: float


class Run(NamedTuple):
    cost: Cost
    wall_seconds: float
    output: bytes


def some_of(choices: Sequence[str]) -> Callable[[str], list[str]]:
    """The type of a flag that takes several of these, with commas between."""

    def parse(text: str) -> list[str]:
        chosen = text.split(",")
        if unknown := [name for name in chosen if name not in choices]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(choices)}")
        return chosen

    return parse


def data_folder() -> Path:
    return Path(os.environ.get("NEXTEVENT_DATA", ""))


def basket_files(
    names: Sequence[str] = ("onlineretail", "journey_types", "prescriptions"),
) -> list[Path]:
    return [data_folder() / f"baskets/{name}.csv.gz" for name in names]


def interval(sums: np.ndarray, counts: np.ndarray) -> str:
    """A rate with its 95% bootstrap interval, from each subject's sum and count."""
    draws = np.random.default_rng(0).integers(len(sums), size=(2000, len(sums)))
    low, high = np.percentile(sums[draws].sum(axis=1) / counts[draws].sum(axis=1), (2.5, 97.5))
    return f"{sums.sum() / counts.sum():.3f} ({low:.3f} to {high:.3f})"


def default_file() -> Path:
    """The Complete Journey by product if NEXTEVENT_DATA has it, or else the bundled sample."""
    path = data_folder() / "baskets/journey_products.csv.gz"
    return path if path.exists() else samples.GROCERIES


def json_events(path: Path) -> list[bytes]:
    batches = InputFile(path, Settings().inputs).batches(lambda _: None)
    return [msgspec.json.encode(event) for batch in batches for event in batch.unbundled().events]


def cost_of(*arguments: object, environment: Mapping[str, str] | None = None) -> Cost:
    """User and system time of one nextevent command, over all its threads."""
    return run(*arguments, environment=environment).cost


def run(*arguments: object, environment: Mapping[str, str] | None = None) -> Run:
    """One nextevent command. Linux never reports a peak below that of the calling process."""
    started = time.monotonic()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [*NEXTEVENT, *map(str, arguments)],
            stdout=output,
            stderr=subprocess.PIPE,
            env=os.environ | dict(environment or {}),
        )
        errors = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(errors or f"nextevent {arguments[0]} ended with wait status {status}.")
        cost = Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
        output.seek(0)
        return Run(cost, time.monotonic() - started, output.read())
