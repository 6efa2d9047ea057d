"""A timeline: a patient's events with their times. Unlike a basket it never closes.

A *moment* is the events of one time. They are a set: none of them comes before another. Events may
arrive late, so they are stored in the order of arrival, in segments so that a new one rewrites only
the last, and are indexed by time in memory.
"""

from bisect import bisect_left, insort
from collections.abc import Iterator
from itertools import chain

from msgspec import Struct

_SEGMENT_EVENTS = 32


class Occurrence(Struct, array_like=True, frozen=True, gc=False):
    """One event of a timeline. Stored as it stands: add fields at the end only, with defaults."""

    item: str
    time: int
    basket: str | None = None
    record: str | None = None


class Progress(Struct, array_like=True):
    """What the lists and accuracy records of a timeline have come to."""

    token: str
    """Starts the id of every record about this timeline."""
    serial: int = 0
    standing_at: int | None = None
    standing: dict[str, list[str]] = {}
    """The lists by which every event of that time is judged."""


class Timeline:
    __slots__ = ("by_record", "changed", "moments", "progress", "segments", "size", "times")

    def __init__(self, progress: Progress, segments: dict[int, list[Occurrence]]) -> None:
        self.progress = progress
        self.segments = segments
        self.changed: set[int] = set()
        self.times: dict[str, list[int]] = {}
        """By item, in order."""
        self.moments: list[int] = []
        """The time of every occurrence, in order."""
        self.by_record: dict[str, Occurrence] = {}
        self.size = 0
        for occurrence in self:
            self._index(occurrence)

    def __iter__(self) -> Iterator[Occurrence]:
        """In the order of arrival."""
        return chain.from_iterable(self.segments.values())

    def next_serial(self) -> int:
        self.progress.serial += 1
        return self.progress.serial

    def has_moment(self, time: int) -> bool:
        return _latest_before(self.moments, time + 1) == time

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
        self.moments.remove(occurrence.time)
        self.by_record.pop(occurrence.record or "", None)
        self.changed.add(number)
        self.size -= 1
        if not self.segments[number]:
            del self.segments[number]
        if not self.times[occurrence.item]:
            del self.times[occurrence.item]

    def before(self, time: int | None, horizon: int | None) -> tuple[list[str], list[str]]:
        """The items that may stand on the left, latest first, and all that the patient had.

        The horizon reaches back from the last event before `time`: nobody knew then when the next
        would come.
        """
        latest = {
            item: found
            for item, times in self.times.items()
            if (found := _latest_before(times, time)) is not None
        }
        had = sorted(latest, key=lambda item: (-latest[item], item))
        if horizon is None:
            return had, had
        return [item for item in had if latest[had[0]] - latest[item] <= horizon], had

    def links(self, item: str, horizon: int | None) -> tuple[set[str], set[str]]:
        """The items that this one follows, and those that follow it."""
        if not (own := self.times.get(item)):
            return set(), set()
        others = self.times.items()
        return (
            {other for other, times in others if _leads_to(times, own[0], horizon)},
            {other for other, times in others if _leads_to(own, times[0], horizon)},
        )

    def _index(self, occurrence: Occurrence) -> None:
        insort(self.times.setdefault(occurrence.item, []), occurrence.time)
        insort(self.moments, occurrence.time)
        self.size += 1
        if occurrence.record:
            self.by_record[occurrence.record] = occurrence


def _latest_before(times: list[int], time: int | None) -> int | None:
    place = len(times) if time is None else bisect_left(times, time)
    return times[place - 1] if place else None


def _leads_to(times: list[int], first: int, horizon: int | None) -> bool:
    """Whether any of the times is before a first occurrence, and within the horizon of it."""
    return times[0] < first and (
        horizon is None or first - times[bisect_left(times, first) - 1] <= horizon
    )
