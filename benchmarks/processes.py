"""The CPU time and the memory of running processes, over all their threads."""

import re
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import psutil

# A process that uses less of a core than this is only polling and sending heartbeats.
_IDLE_SHARE = 0.1
_MOST_SECONDS_TO_SETTLE = 600


def cpu_seconds(processes: Sequence[subprocess.Popen]) -> float:
    times = [psutil.Process(process.pid).cpu_times() for process in processes]
    return sum(each.user + each.system for each in times)


def resident_mb(process: subprocess.Popen) -> float:
    return psutil.Process(process.pid).memory_info().rss / 2**20


def peak_mb(process: subprocess.Popen) -> float:
    """The most that was ever resident. Linux only."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) / 1024


def await_idle(processes: Sequence[subprocess.Popen]) -> int:
    """Wait for an idle second, and return the seconds waited."""
    for waited in range(1, _MOST_SECONDS_TO_SETTLE):
        if _cpu_of_next_second(processes) < _IDLE_SHARE * len(processes):
            return waited
    raise RuntimeError(f"Still busy {_MOST_SECONDS_TO_SETTLE} seconds after the last event.")


def cpu_seconds_of(work: Callable[[], None], processes: Sequence[subprocess.Popen]) -> float:
    """What the processes spend during `work`, and on whatever they put off until after it."""
    before = cpu_seconds(processes)
    work()
    waited = await_idle(processes)
    spent = cpu_seconds(processes) - before
    # Merely being up during that wait is no cost of the work.
    return spent - waited * _cpu_of_next_second(processes)


def _cpu_of_next_second(processes: Sequence[subprocess.Popen]) -> float:
    before = cpu_seconds(processes)
    time.sleep(1)
    return cpu_seconds(processes) - before
