"""A timeline: a patient's events with their times. Unlike a basket it never closes.

A *moment* is the events of one time. They are a set: none of them comes before another. Events may
arrive late, so they are stored in the order of arrival, in segments so that a new one rewrites only
the last, and are indexed by time in memory.
"""

import re
from bisect import bisect_left, insort
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from msgspec import Struct

from nextevent.timelines.events import Sex

_SEGMENT_EVENTS = 32
# How HL7 v2's reader names a record: a hash with the patient's id, and one without. If only its
# message dates it, that message's version follows, so that a file keeps every mention.
_RECORD_AND_FACT = re.compile(
    r"(?P<record>[0-9a-f]{24})~(?P<fact>[0-9a-f]{24})(?P<undated>@\d+)?(?P<finding>(#\d+)?)"
)


class Occurrence(Struct, array_like=True, frozen=True, gc=False):
    """One event of a timeline. Stored as it stands: add fields at the end only, with defaults."""

    item: str
    time: int
    basket: str | None = None
    record: str | None = None
    version: int | None = None
    """Of the record, if that is known across subjects: see `claim`."""
    fact: str | None = None
    """Where the record's name depends on the patient's id: a name for it that does not."""

    def is_newer_than(self, version: int | None) -> bool:
        """A record with no version, or version 0, replaces whatever came before it."""
        return bool(version) and (self.version or 0) > (version or 0)


class RecordName(NamedTuple):
    record: str | None
    fact: str | None = None
    """These two are as in `Occurrence`."""
    is_undated: bool = False
    """Whether its time is only that of a mention, so that the earliest stands."""


class Forecast(Struct, array_like=True):
    """The risks of one list, to be compared with what comes within the horizon."""

    start: int
    period: int
    """Of the totals that it counts in."""
    risks: dict[str, float]


class Progress(Struct, array_like=True):
    """All that is stored of a timeline beside its events. Add fields at the end only."""

    token: str
    """Starts the id of every record about this timeline."""
    serial: int = 0
    standing_at: int | None = None
    standing: dict[str, list[str]] = {}
    """The lists by which every event of that time is judged."""
    sex: Sex = "unknown"
    is_dead: bool = False
    forecast: Forecast | None = None
    versions: dict[str, int] = {}
    """Of the statements of `sex` and `is_dead` that stand, by the field of the event."""
    died_at: int | None = None
    left_at: list[int] = []
    """The stated ends of follow-up, in order."""
    birth_year: int | None = None
    location: str = ""
    located_at: int | None = None
    counted_to: int | None = None
    competing: tuple[str, ...] = ()
    """These two say how the patient's windows are counted: up to when, and ended by which items."""
    due: int | None = None
    """When the next bin of a window will have passed."""
    located_by: str | None = None
    """The visit that gave the location, if that is known."""
    visit_ends: dict[str, int] = {}
    """Of the latest visits whose end takes the patient only from their own places."""


class Timeline:
    __slots__ = (
        "_record_of",
        "by_record",
        "changed",
        "items_at",
        "moments",
        "progress",
        "segments",
        "size",
        "times",
    )

    def __init__(self, progress: Progress, segments: dict[int, list[Occurrence]]) -> None:
        self.progress = progress
        self.segments = segments
        self.changed: set[int] = set()
        self.times: dict[str, list[int]] = {}
        """By item, in order."""
        self.moments: list[int] = []
        """Their times, in order."""
        self.items_at: dict[int, list[str]] = {}
        self.by_record: dict[str, Occurrence] = {}
        self._record_of: dict[str, str] = {}
        self.size = 0
        for occurrence in self:
            self._index(occurrence)

    def __iter__(self) -> Iterator[Occurrence]:
        """In the order of arrival."""
        return chain.from_iterable(self.segments.values())

    def next_serial(self) -> int:
        self.progress.serial += 1
        return self.progress.serial

    @property
    def sex(self) -> Sex:
        return self.progress.sex

    @property
    def death(self) -> int | None:
        """When the patient died. If that was not said, it is taken to be at their last event."""
        if not (self.progress.is_dead and self.moments):
            return None
        return self.moments[-1] if self.progress.died_at is None else self.progress.died_at

    def moment_before(self, time: int) -> int | None:
        return _latest_before(self.moments, time)

    def least_needed(self) -> Occurrence:
        """The earliest repeat, since first occurrences are what is counted. Else the earliest."""
        repeats = ((times[1], item) for item, times in self.times.items() if len(times) > 1)
        time, item = min(repeats, default=(self.moments[0], None))
        return next(each for each in self if each.time == time and item in (None, each.item))

    def record_named(self, given: str | None) -> RecordName:
        """Takes apart an event's `record`.

        After a merge, a correction comes under the survivor's id. It is then of the record that
        came with the same fact under the other's.
        """
        if not (given and (parts := _RECORD_AND_FACT.fullmatch(given))):
            return RecordName(given)
        record = parts["record"] + parts["finding"]
        fact = parts["fact"] + parts["finding"]
        if record not in self.by_record:
            record = self._record_of.get(fact, record)
        return RecordName(record, fact, bool(parts["undated"]))

    def first_time(self, item: str) -> int | None:
        return self.times[item][0] if item in self.times else None

    def news_at(self, moment: int) -> set[str]:
        """The items that first occurred then."""
        return {item for item in self.items_at[moment] if self.times[item][0] == moment}

    def add(self, occurrence: Occurrence) -> None:
        number = next(reversed(self.segments), 0)
        if len(self.segments.get(number, ())) >= _SEGMENT_EVENTS:
            number += 1
        self.segments.setdefault(number, []).append(occurrence)
        self.changed.add(number)
        self._index(occurrence)

    def remove(self, occurrence: Occurrence) -> None:
        number = next(n for n, held in self.segments.items() if occurrence in held)
        self.segments[number].remove(occurrence)
        self.times[occurrence.item].remove(occurrence.time)
        self.items_at[occurrence.time].remove(occurrence.item)
        self.by_record.pop(occurrence.record or "", None)
        if self._record_of.get(occurrence.fact or "") == occurrence.record:
            self._record_of.pop(occurrence.fact or "", None)
        self.changed.add(number)
        self.size -= 1
        if not self.segments[number]:
            del self.segments[number]
        if not self.times[occurrence.item]:
            del self.times[occurrence.item]
        if not self.items_at[occurrence.time]:
            del self.items_at[occurrence.time]
            self.moments.remove(occurrence.time)

    def before(self, time: int | None) -> dict[str, int]:
        """Each item's latest time before this one, or at all. The latest come first."""
        latest = [
            (-found, item)
            for item, times in self.times.items()
            if (found := _latest_before(times, time)) is not None
        ]
        return {item: -negated for negated, item in sorted(latest)}

    def links(self, item: str, horizon: int) -> tuple[set[str], set[str]]:
        """The items that this one first follows within the horizon, and those that so follow it."""
        if not (own := self.times.get(item)):
            return set(), set()
        others = self.times.items()
        return (
            {other for other, times in others if _leads_to(times, own[0], horizon)},
            {other for other, times in others if _leads_to(own, times[0], horizon)},
        )

    def _index(self, occurrence: Occurrence) -> None:
        insort(self.times.setdefault(occurrence.item, []), occurrence.time)
        if occurrence.time not in self.items_at:
            insort(self.moments, occurrence.time)
        self.items_at.setdefault(occurrence.time, []).append(occurrence.item)
        self.size += 1
        if occurrence.record:
            self.by_record[occurrence.record] = occurrence
            if occurrence.fact:
                self._record_of[occurrence.fact] = occurrence.record


def _latest_before(times: list[int], time: int | None) -> int | None:
    place = len(times) if time is None else bisect_left(times, time)
    return times[place - 1] if place else None


def _leads_to(times: list[int], first: int, horizon: int) -> bool:
    """Whether any of the times is before a first occurrence, and within the horizon of it."""
    return times[0] < first and first - times[bisect_left(times, first) - 1] <= horizon
