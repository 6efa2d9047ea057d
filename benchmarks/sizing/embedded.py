"""What replaying, serving, listing, backing up and restoring cost on embedded state of a size.

A state gets its final name only when its replay has ended, so one that is found is whole.
"""

import json
import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from benchmarks import long_tail
from benchmarks.common import NEXTEVENT, Run, run
from benchmarks.processes import cpu_seconds, peak_mb, resident_mb
from tests.support.cluster import WorkerProcess
from tests.support.commands import eventually

PATIENCE_SECONDS = 4 * 3600


class Start(NamedTuple):
    """From launching `serve` until /readyz answers 200."""

    wall_seconds: float
    cpu_seconds: float
    resident_mb: float
    peak_mb: float

    def __str__(self) -> str:
        return (
            f"ready in {self.wall_seconds:.2f} s ({self.cpu_seconds:.2f} CPU-s), "
            f"{self.resident_mb:,.0f} MB resident, peak {self.peak_mb:,.0f} MB"
        )


class Sizer:
    """Each part prints a line. Its ratio is to the first count of subjects that it was given."""

    def __init__(self, folder: Path, flags: Sequence[str], environment: Mapping[str, str]) -> None:
        self._folder = folder
        self._flags = flags
        self._environment = environment
        self._first: dict[str, float] = {}

    def replay(self, subjects: int) -> None:
        start_up = self._start_up_seconds
        state = self._folder / f"state-{subjects}"
        draft = state.with_suffix(".partial")
        for old in (state, draft):
            shutil.rmtree(old, ignore_errors=True)
        replayed = self._replay(subjects, draft)
        draft.rename(state)
        events = json.loads(replayed.output)["events"]
        microseconds = 1e6 * (replayed.cost.cpu_seconds - start_up) / events
        disk = sum(file.stat().st_size for file in state.rglob("*") if file.is_file())
        print(
            f"  replay: {events:,} events in {replayed.wall_seconds:,.0f} s, "
            f"{microseconds:.1f} CPU-µs an event ({self._ratio('replay', microseconds)}), "
            f"peak {replayed.cost.peak_mb:,.0f} MB, "
            f"{disk / 2**20:,.1f} MB on disk ({disk / subjects:,.0f} bytes a subject)"
        )

    def serve(self, subjects: int) -> None:
        state = self._state(subjects)
        self._compile_serving()
        # The first start may have work left to it by the replay.
        for which in ("serve", "serve again"):
            start = self._start(state)
            print(f"  {which}: {start} ({self._ratio(which, start.wall_seconds)} the time)")

    def lists(self, subjects: int) -> None:
        """`due` lists every subject. `together` counts pairs, and lists every item."""
        state = self._state(subjects)
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            # Listing one subject first leaves no kernel for a measured run to compile.
            small = Path(folder, "state")
            self._replay(1, small)
            for placement in ("due", "together"):
                self._list(placement, small, Path(folder, f"small-{placement}.csv"))
                out = Path(folder, f"{placement}.csv")
                done = self._list(placement, state, out)
                megabytes = out.stat().st_size / 2**20
                print(f"  lists, {placement}: {_described(done)}, a file of {megabytes:,.1f} MB")

    def backup(self, subjects: int) -> None:
        state = self._state(subjects)
        file = self._folder / f"backup-{subjects}"
        file.unlink(missing_ok=True)
        done = run("backup", file, "--state", state, environment=self._environment)
        print(f"  backup: {_described(done)}, a file of {file.stat().st_size / 2**20:,.1f} MB")

    def restore(self, subjects: int) -> None:
        file = self._folder / f"backup-{subjects}"
        if not file.exists():
            self.backup(subjects)
        self._compile_serving()
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            state = Path(folder, "state")
            done = run("restore", file, "--state", state, environment=self._environment)
            print(f"  restore: {_described(done)}")
            start = self._start(state)
        print(f"  recount: {start}; {done.wall_seconds + start.wall_seconds:.1f} s with restore")

    @cached_property
    def _start_up_seconds(self) -> float:
        """The CPU time to replay one subject. The least of three, as the first may compile."""
        with tempfile.TemporaryDirectory() as folder:
            runs = [self._replay(1, Path(folder, str(attempt))) for attempt in range(3)]
        least = min(each.cost for each in runs)
        print(f"  start-up, left out: {least.cpu_seconds:.2f} CPU-s, {least.peak_mb:.0f} MB")
        return least.cpu_seconds

    def _compile_serving(self) -> None:
        """An empty start, so that no measured one has to compile kernels."""
        with tempfile.TemporaryDirectory() as folder:
            self._start(Path(folder, "state"))

    def _state(self, subjects: int) -> Path:
        state = self._folder / f"state-{subjects}"
        if not state.exists():
            self.replay(subjects)
        return state

    def _replay(self, subjects: int, state: Path) -> Run:
        command = "replay", long_tail.file_of(subjects), "--json", "--state", state
        return run(*command, *self._flags, environment=self._environment)

    def _list(self, placement: str, state: Path, out: Path) -> Run:
        command = "lists", "--placement", placement, "--state", state, "--out", out
        return run(*command, *self._flags, environment=self._environment)

    def _start(self, state: Path) -> Start:
        started = time.monotonic()
        server = WorkerProcess([*NEXTEVENT, "serve", *self._flags], state, self._environment)
        try:
            eventually(server.is_ready, PATIENCE_SECONDS)
            return Start(
                wall_seconds=time.monotonic() - started,
                cpu_seconds=cpu_seconds([server.process]),
                resident_mb=resident_mb(server.process),
                peak_mb=peak_mb(server.process),
            )
        finally:
            server.stop()

    def _ratio(self, figure: str, value: float) -> str:
        return f"× {value / self._first.setdefault(figure, value):.2f}"


def _described(done: Run) -> str:
    cost = done.cost
    return f"{done.wall_seconds:.1f} s ({cost.cpu_seconds:.1f} CPU-s), peak {cost.peak_mb:,.0f} MB"
