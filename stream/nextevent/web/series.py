"""Turns the partitions' readings into the lines of the dashboard's charts.

A reading holds running totals, so an interval's value is the difference of two. Counts and lag are
summed over the partitions, and latency is the worst partition's. Every line has one point for each
entry of `time`.
"""

from collections import defaultdict

import numpy as np
from msgspec import Struct

from nextevent.kernels.arrays import Floats
from nextevent.runtime.monitor import SPANS, Monitor, Span

# A rate is taken over at least so many of the latest baskets, or it would be mostly noise.
_BASKETS = 500
_LEAST_INTERVALS = 15
_LEAST_SECONDS = 5
_NONE_YET = 0, 0.0, 0, 0
"""An empty tally: baskets, the sum of their AvgCorrect, steps and hits."""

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
    seconds, kept = SPANS[span]
    intervals = monitor.intervals(span, now)
    last = int(now // seconds)
    first = max(last - kept + 1, min([last - _LEAST_INTERVALS, *intervals]))
    size = last - first + 1
    events = np.zeros(size)
    rejected = np.zeros(size)
    lag = np.zeros(size)
    latency = np.full((2, size), np.nan)
    sums: dict[str, Floats] = defaultdict(lambda: np.zeros((size, len(_NONE_YET))))
    for at in range(size):
        for start, end in intervals.get(first + at, ()):
            events[at] += end.events - start.events
            rejected[at] += end.rejected - start.rejected
            lag[at] += start.lag
            latency[:, at] = np.fmax(latency[:, at], start.latency_ms or np.nan)
            before = start.tallies if start.period == end.period else {}
            for name, tally in end.tallies.items():
                sums[name][at] += np.subtract(tally, before.get(name, _NONE_YET))
    elapsed = now - last * seconds
    rates = {name: _rates(each) for name, each in sums.items()}
    p50, p99 = latency.tolist()
    return Series(
        time=[number * seconds for number in range(first, last + 1)],
        events=_per_second(events, seconds, elapsed),
        rejected=_per_second(rejected, seconds, elapsed),
        lag=lag.tolist(),
        latency_p50=p50,
        latency_p99=p99,
        avg_correct={name: correct for name, (correct, _) in rates.items()},
        hit_rate={name: hits for name, (_, hits) in rates.items()},
    )


def _per_second(counts: Floats, seconds: int, elapsed: float) -> Line:
    """The last interval has run for `elapsed` seconds. If too few to tell, it is a gap."""
    rates = counts / seconds
    rates[-1] *= seconds / elapsed if elapsed > _LEAST_SECONDS else np.nan
    return list(rates.tolist())


def _rates(sums: Floats) -> tuple[Line, Line]:
    """AvgCorrect and the hit rate, each over a window that reaches back `_BASKETS` baskets."""
    running = np.vstack([np.zeros(len(_NONE_YET)), sums.cumsum(axis=0)])
    baskets_so_far = running[:, 0]
    reach = np.searchsorted(baskets_so_far, baskets_so_far[1:] - _BASKETS, side="right")
    starts = (reach - 1).clip(0)
    baskets, correct, steps, hits = (running[1:] - running[starts]).T
    with np.errstate(invalid="ignore"):
        return (correct / baskets).tolist(), (hits / steps).tolist()
