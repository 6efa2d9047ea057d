"""What the dashboard knows of every partition: its latest status, and readings over time.

Readings are running totals, so differences between them are exact however often workers restart.
Each span keeps a ring of them, under keys that come round again, so their number is bounded.
"""

import time
from collections import defaultdict
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from nextevent.evaluation.totals import Totals
from nextevent.kernels.arrays import Floats
from nextevent.state.codec import Codec, Writes


class Resolution(NamedTuple):
    seconds: int
    """Between readings."""
    kept: int
    """How many readings the ring holds."""


Span = Literal["10m", "6h", "30d"]
SPANS: dict[Span, Resolution] = {
    "10m": Resolution(seconds=2, kept=300),
    "6h": Resolution(seconds=60, kept=360),
    "30d": Resolution(seconds=3600, kept=720),
}
PREFIX = b"local/status/"
_LATEST = PREFIX + b"now"
# A little under the half second between two ticks of a worker.
_REPORT_SECONDS = 0.4


class Reading(Struct, array_like=True):
    """One partition's running totals at a time, in seconds since 1970."""

    time: float
    events: int
    rejected: int
    tallies: dict[str, tuple[int, float, int, int]]
    """By model or slice: baskets, the sum of their AvgCorrect, steps and hits."""
    lag: int = 0
    latency_ms: tuple[float, float] | None = None
    """The median and the 99th percentile."""
    period: int = 0
    """The tallies start again from zero in each."""


class Status(Struct, array_like=True):
    """A partition's latest report. `owner` is the address of the worker that made it."""

    partition: int
    owner: str
    totals: Totals
    reading: Reading


_STATUS = Codec(Status)
_READING = Codec(Reading)


def _reading_of(totals: Totals, now: float) -> Reading:
    tallies = {
        name: (each.baskets, each.correct_shares, each.steps, each.hits)
        for name, each in (totals.tallies | totals.slices).items()
    }
    return Reading(now, totals.events, sum(totals.rejected.values()), tallies, period=totals.period)


def _key(span: Span, partition: int, now: float) -> bytes:
    seconds, kept = SPANS[span]
    return b"%b%b/%d/%d" % (PREFIX, span.encode(), partition, now // seconds % kept)


class Monitor:
    """The statuses and readings of all partitions, in memory."""

    def __init__(self) -> None:
        self.statuses: dict[int, Status] = {}
        self._readings: dict[bytes, Reading] = {}

    def take(self, key: bytes, value: bytes | None) -> None:
        """Apply one record that a `Reporter` made."""
        if value is None:
            self._readings.pop(key, None)
        elif key.startswith(_LATEST):
            status = _STATUS.decode(value)
            self.statuses[status.partition] = status
        else:
            self._readings[key] = _READING.decode(value)

    def has_reading(self, span: Span, partition: int, now: float) -> bool:
        """Whether the interval that contains `now` has its opening reading already."""
        held = self._readings.get(_key(span, partition, now))
        seconds = SPANS[span].seconds
        return held is not None and held.time // seconds == now // seconds

    def intervals(self, span: Span, now: float) -> dict[int, list[tuple[Reading, Reading]]]:
        """By the number of each interval with activity: how each partition began and ended it."""
        seconds, kept = SPANS[span]
        found = defaultdict(list)
        for partition, status in self.statuses.items():
            start = b"%b%b/%d/" % (PREFIX, span.encode(), partition)
            own = [each for key, each in self._readings.items() if key.startswith(start)]
            own = sorted((r for r in own if r.time > now - seconds * kept), key=lambda r: r.time)
            for first, last in pairwise([*own, status.reading]):
                found[int(first.time // seconds)].append((first, last))
        return found


class Reporter:
    """Makes one partition's records for the monitors: at first, and then whenever it has news."""

    def __init__(self, monitor: Monitor, partition: int, owner: str, totals: Totals) -> None:
        self.lag = 0
        self._monitor = monitor
        self._partition = partition
        self._owner = owner
        self._totals = totals
        self._last = _reading_of(totals, 0.0)
        self._waits: list[Floats] = []
        self._has_news = True

    def note_news(self) -> None:
        self._has_news = True

    def note(self, waits_ms: Floats) -> None:
        """Note that events were committed, and how long each had waited."""
        self._has_news = True
        if len(waits_ms):
            self._waits.append(waits_ms)

    @property
    def is_due(self) -> bool:
        has_news = self._has_news or self.lag != self._last.lag
        return has_news and abs(time.time() - self._last.time) >= _REPORT_SECONDS

    def take_records(self) -> Writes:
        """The status, and an opening reading for each interval that has just begun."""
        now = time.time()
        last = self._last
        reading = self._last = _reading_of(self._totals, now)
        reading.lag = self.lag
        self._has_news = False
        if self._waits:
            reading.latency_ms = tuple(
                np.percentile(np.concatenate(self._waits), (50, 99)).tolist()
            )
            self._waits = []
        # An interval opens with the totals from before its first activity.
        opening = Reading(
            now, last.events, last.rejected, last.tallies, self.lag, reading.latency_ms, last.period
        )
        records: Writes = {
            _key(span, self._partition, now): _READING.encode(opening)
            for span, (seconds, _) in SPANS.items()
            if now // seconds != last.time // seconds
            and not self._monitor.has_reading(span, self._partition, now)
        }
        status = Status(self._partition, self._owner, self._totals, reading)
        return records | {b"%b/%d" % (_LATEST, self._partition): _STATUS.encode(status)}
