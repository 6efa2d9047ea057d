"""What the benchmarks share: their data, and a way to cost a command."""

import os
import subprocess
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from nextevent import samples
from nextevent.formats.files import InputFile
from nextevent.settings import Settings

NEXTEVENT = [sys.executable, "-m", "nextevent"]


class Cost(NamedTuple):
    cpu_seconds: float
    peak_mb: float


def data_folder() -> Path:
    return Path(os.environ.get("NEXTEVENT_DATA", ""))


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


def interleaved(messages: list[tuple[bytes, bytes]], carts: int = 100) -> list[tuple[bytes, bytes]]:
    """As a live shop sends them: so many subjects take turns, each keeping its own order."""
    mixed, waiting = [], {}
    for key, value in messages:
        waiting.setdefault(key, deque()).append(value)
        while len(waiting) > carts:
            mixed += _one_of_each(waiting)
    while waiting:
        mixed += _one_of_each(waiting)
    return mixed


def _one_of_each(waiting: dict[bytes, deque]) -> Iterator[tuple[bytes, bytes]]:
    for key in list(waiting):
        yield key, waiting[key].popleft()
        if not waiting[key]:
            del waiting[key]


def cost_of(*arguments: object, environment: Mapping[str, str] | None = None) -> Cost:
    """User and system time of one nextevent command, over all its threads."""
    process = subprocess.Popen(
        [*NEXTEVENT, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=os.environ | dict(environment or {}),
    )
    errors = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(errors)
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
