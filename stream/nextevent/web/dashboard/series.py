"""Turns the partitions' readings into the lines of the dashboard's charts.

A reading holds running totals, so an interval's value is the difference of two, summed over the
partitions. That holds for latency too, whose totals are a histogram. No rate mixes two periods, and
the line of a model that is no longer scored ends where it last was. Every line has one point for
each entry of `time`.
"""

from collections import defaultdict
from collections.abc import Collection

import numpy as np
from msgspec import Struct

from nextevent.core.accuracy.totals import Totals
from nextevent.core.records import MAIN
from nextevent.kernels.arrays import Floats
from nextevent.runtime.monitor import SPANS, WAITS_MS, Monitor, Span

# A rate is taken over at least so many of the latest baskets, or it would be mostly noise.
_BASKETS = 500
_LEAST_INTERVALS = 15
_LEAST_SECONDS = 5
_NONE_YET = 0, 0.0, 0, 0
"""An empty tally: baskets, the sum of their AvgCorrect, steps and hits."""

Line = list[float]
"""NaN, which becomes null, is a gap."""


class Retired(Struct):
    """A model that served in an earlier period, or a shadow that is no longer scored."""

    model: str
    avg_correct: Line
    hit_rate: Line


class Series(Struct):
    time: list[int]
    events: Line
    rejected: Line
    lag: Line
    latency_p50: Line
    latency_p99: Line
    avg_correct: dict[str, Line] = {}
    hit_rate: dict[str, Line] = {}
    retired: list[Retired] = []


def shortest_span_with_events(monitor: Monitor) -> Span:
    """Or with baskets that were scored, as those of a replay are before any event comes."""
    now = monitor.now()
    for span in SPANS:
        for pairs in monitor.intervals(span, now).values():
            if any((a.events, a.tallies) != (b.events, b.tallies) for a, b in pairs):
                return span
    return next(iter(SPANS))


def series(monitor: Monitor, span: Span, totals: Totals, scored: Collection[str]) -> Series:
    """`scored` names the models that are being scored now."""
    now = monitor.now()
    seconds, kept = SPANS[span]
    intervals = monitor.intervals(span, now)
    last = int(now // seconds)
    first = max(last - kept + 1, min([last - _LEAST_INTERVALS, *intervals]))
    size = last - first + 1
    events = np.zeros(size)
    rejected = np.zeros(size)
    lag = np.zeros(size)
    waits = np.zeros((size, len(WAITS_MS)))
    sums: dict[tuple[int, str], Floats] = defaultdict(lambda: np.zeros((size, len(_NONE_YET))))
    for at in range(size):
        for start, end in intervals.get(first + at, ()):
            events[at] += end.events - start.events
            rejected[at] += end.rejected - start.rejected
            lag[at] += start.lag
            for bucket, count in end.waits.items():
                if (new := count - start.waits.get(bucket, 0)) > 0:
                    waits[at, bucket] += new
            before = start.tallies if start.period == end.period else {}
            period = totals.period if end.period in totals.other_periods else end.period
            for name, tally in end.tallies.items():
                sums[period, name][at] += np.subtract(tally, before.get(name, _NONE_YET))
    elapsed = now - last * seconds
    lines = Series(
        time=[number * seconds for number in range(first, last + 1)],
        events=_per_second(events, seconds, elapsed),
        rejected=_per_second(rejected, seconds, elapsed),
        lag=lag.tolist(),
        latency_p50=_quantile(waits, 0.5),
        latency_p99=_quantile(waits, 0.99),
    )
    for (period, name), each in sorted(sums.items()):
        is_current = period == totals.period
        if is_current and (name in scored or name not in totals.tallies):
            lines.avg_correct[name], lines.hit_rate[name] = _rates(each, is_live=True)
        elif each[:, 0].any() and (is_current or name == MAIN):
            earlier = totals.earlier.get(period)
            model = name if is_current else earlier.model if earlier else "an earlier model"
            lines.retired.append(Retired(model, *_rates(each, is_live=False)))
    return lines


def _per_second(counts: Floats, seconds: int, elapsed: float) -> Line:
    """The last interval has run for `elapsed` seconds. If too few to tell, it is a gap."""
    rates = counts / seconds
    rates[-1] *= seconds / elapsed if elapsed > _LEAST_SECONDS else np.nan
    return list(rates.tolist())


def _quantile(waits: Floats, share: float) -> Line:
    """Of each interval's histogram. An interval with no event is a gap."""
    running = waits.cumsum(axis=1)
    whole = running[:, -1]
    buckets = (running >= share * whole[:, None]).argmax(axis=1)
    return list(np.where(whole > 0, WAITS_MS[buckets], np.nan).tolist())


def _rates(sums: Floats, is_live: bool) -> tuple[Line, Line]:
    """AvgCorrect and the hit rate, each over a window that reaches back `_BASKETS` baskets."""
    running = np.vstack([np.zeros(len(_NONE_YET)), sums.cumsum(axis=0)])
    baskets_so_far = running[:, 0]
    reach = np.searchsorted(baskets_so_far, baskets_so_far[1:] - _BASKETS, side="right")
    starts = (reach - 1).clip(0)
    windows = running[1:] - running[starts]
    if not is_live:
        windows[np.flatnonzero(sums[:, 0])[-1] + 1 :] = np.nan
    baskets, correct, steps, hits = windows.T
    with np.errstate(invalid="ignore"):
        return (correct / baskets).tolist(), (hits / steps).tolist()
