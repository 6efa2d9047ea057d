"""Turns the partitions' readings into the lines of the dashboard's charts."""

from collections import defaultdict

import numpy as np
from msgspec import Struct

from nextevent.kernels.arrays import Floats
from nextevent.runtime.monitor import SPANS, Monitor, Span

# A rate is taken over at least so many of the latest baskets, or it would be mostly noise.
_BASKETS = 500
_LEAST_INTERVALS = 15
_NONE_YET = 0, 0.0, 0, 0

Line = list[float]
"""NaN, which becomes null, is a gap."""


class Series(Struct):
    time: list[int]
    events: Line
    rejected: Line
    lag: Line
    latency_p50: Line
    latency_p99: Line
    avg_correct: dict[str, Line]
    hit_rate: dict[str, Line]


def series(monitor: Monitor, span: Span, now: float) -> Series:
    (seconds, kept), intervals = SPANS[span], monitor.intervals(span, now)
    last = int(now // seconds)
    first = max(last - kept + 1, min([last - _LEAST_INTERVALS, *intervals]))
    size = last - first + 1
    counts, latency = np.zeros((3, size)), np.full((2, size), np.nan)
    sums: dict[str, Floats] = defaultdict(lambda: np.zeros((size, 4)))
    for at in range(size):
        for start, end in intervals.get(first + at, ()):
            counts[:, at] += end.events - start.events, end.rejected - start.rejected, start.lag
            latency[:, at] = np.fmax(latency[:, at], start.latency_ms or np.nan)
            for name, tally in end.tallies.items():
                sums[name][at] += np.subtract(tally, start.tallies.get(name, _NONE_YET))
    counts[:2] /= seconds
    # The last interval is not over. Scale it if it has run long enough to tell, and else leave it.
    elapsed = now - last * seconds
    counts[:2, -1] *= seconds / elapsed if elapsed > 5 else np.nan
    rates = {name: _rates(each) for name, each in sums.items()}
    (events, rejected, lag), (p50, p99) = counts.tolist(), latency.tolist()
    return Series(
        [number * seconds for number in range(first, last + 1)],
        events,
        rejected,
        lag,
        p50,
        p99,
        avg_correct={name: correct for name, (correct, _) in rates.items()},
        hit_rate={name: hits for name, (_, hits) in rates.items()},
    )


def _rates(sums: Floats) -> tuple[Line, Line]:
    running = np.vstack([np.zeros(4), sums.cumsum(axis=0)])
    starts = (np.searchsorted(running[:, 0], running[1:, 0] - _BASKETS, side="right") - 1).clip(0)
    baskets, correct, steps, hits = (running[1:] - running[starts]).T
    with np.errstate(invalid="ignore"):
        return (correct / baskets).tolist(), (hits / steps).tolist()
