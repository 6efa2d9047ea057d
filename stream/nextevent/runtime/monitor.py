"""What the dashboard knows of every partition: its latest status, and readings over time.

Readings are running totals, so differences between them are exact however often workers restart.
Each span keeps a ring of them, under keys that come round again, so their number is bounded.
"""

import time
from collections import Counter, defaultdict
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from nextevent.core.accuracy.totals import Totals
from nextevent.core.models.model_set import BASELINE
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
WAITS_MS = 2.0 ** (np.arange(-12, 124) / 4)
"""What each bucket of latency stands for, to within 9%. Stored readings name them by position."""
_WAIT_BOUNDS = np.sqrt(WAITS_MS[:-1] * WAITS_MS[1:])
_CHARTED_SLICES = BASELINE, "shown", "holdout"


class Reading(Struct, array_like=True):
    """One partition's running totals at a time, in seconds since 1970."""

    time: float
    events: int
    rejected: int
    tallies: dict[str, tuple[int, float, int, int]]
    """By model or slice: baskets, the sum of their AvgCorrect, steps and hits."""
    lag: int = 0
    unused: object = None
    """Holds a place, since the fields are stored by position."""
    period: int = 0
    """The tallies start again from zero in each."""
    waits: dict[int, int] = {}
    """By bucket of `WAITS_MS`: how many events took that long to be committed."""


class Status(Struct, array_like=True):
    """A partition's latest report. `owner` is the address of the worker that made it."""

    partition: int
    owner: str
    totals: Totals
    reading: Reading
    recounted: float = 1.0
    """How far a recount or a training from the histories has come. 1 when there is none."""
    refused_posts: dict[str, int] = {}
    """By cause: refused posts to the workers that have held this partition."""


_STATUS = Codec(Status)
_READING = Codec(Reading)


def _reading_of(totals: Totals, now: float) -> Reading:
    slices = {name: totals.slices[name] for name in _CHARTED_SLICES if name in totals.slices}
    tallies = {
        name: (each.baskets, each.correct_shares, each.steps, each.hits)
        for name, each in (totals.tallies | slices).items()
    }
    return Reading(now, totals.events, sum(totals.rejected.values()), tallies, period=totals.period)


def _key(span: Span, partition: int, now: float) -> bytes:
    seconds, kept = SPANS[span]
    return b"%b%b/%d/%d" % (PREFIX, span.encode(), partition, now // seconds % kept)


class Monitor:
    """The statuses and readings of all partitions, in memory."""

    def __init__(self) -> None:
        self.statuses: dict[int, Status] = {}
        self.unreported_posts: Counter[str] = Counter()
        """Refused posts to this process. Whichever partition reports next takes them along."""
        self._readings: dict[bytes, Reading] = {}

    def now(self) -> float:
        """The only clock that readings and charts go by, so that a test can pass a month."""
        return time.time()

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
        self.recounted = 1.0
        self._monitor = monitor
        self._partition = partition
        self._owner = owner
        self._totals = totals
        self._last = _reading_of(totals, 0.0)
        self._last_recounted = 1.0
        self._waits: Counter[int] = Counter()
        self._refused_posts: Counter[str] = Counter()
        self._has_news = True

    def note_news(self) -> None:
        self._has_news = True

    def note(self, waits_ms: Floats) -> None:
        """Note that events were committed, and how long each had waited."""
        self._has_news = True
        self._waits.update(np.searchsorted(_WAIT_BOUNDS, waits_ms).tolist())

    @property
    def is_due(self) -> bool:
        has_news = (
            self._has_news
            or self.lag != self._last.lag
            or self.recounted != self._last_recounted
            or bool(self._monitor.unreported_posts)
        )
        return has_news and abs(self._monitor.now() - self._last.time) >= _REPORT_SECONDS

    def take_records(self) -> Writes:
        """The status, and an opening reading for each interval that has just begun."""
        monitor = self._monitor
        now = monitor.now()
        last = self._last
        if not last.time and (earlier := monitor.statuses.get(self._partition)):
            self._go_on_from(earlier)
        elif not last.time:
            last.tallies = {}  # So that the charts begin with what a replay has scored.
        self._refused_posts += monitor.unreported_posts
        monitor.unreported_posts.clear()

        reading = self._last = _reading_of(self._totals, now)
        reading.lag = self.lag
        reading.waits = dict(self._waits)
        self._last_recounted = self.recounted
        self._has_news = False
        # An interval opens with the totals from before its first activity.
        opening = replace(last, time=now, lag=self.lag)
        records: Writes = {
            _key(span, self._partition, now): _READING.encode(opening)
            for span, (seconds, _) in SPANS.items()
            if now // seconds != last.time // seconds
            and not monitor.has_reading(span, self._partition, now)
        }
        refused = dict(self._refused_posts)
        status = Status(
            self._partition, self._owner, self._totals, reading, self.recounted, refused
        )
        return records | {b"%b/%d" % (_LATEST, self._partition): _STATUS.encode(status)}

    def _go_on_from(self, earlier: Status) -> None:
        """Take from the last owner's report what the shard's totals lack."""
        last = self._last
        last.waits = earlier.reading.waits
        self._waits.update(last.waits)
        self._refused_posts.update(earlier.refused_posts)
        if earlier.reading.period != last.period:
            # The next opening also ends the old model's last interval.
            last.period = earlier.reading.period
            last.tallies = earlier.reading.tallies
