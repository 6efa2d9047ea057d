"""What a timeline adds to the life tables, as whole numbers that add and subtract.

A patient has one *window* for each item a, which opens at their first a and has eight *bins* of a
quarter of the horizon. It is followed until death, a competing event, or a stated end of follow-up.
Without one it goes on: it never ends at the last event, or an outcome would lengthen its own
follow-up. A bin is counted only once the feed's clock has passed its end, whatever happened in it.

The *cohort* has windows too, for the risk of a patient with no item in particular. One opens at a
patient's first moment, and the next at their first moment after each horizon or competing event.
The first are counted apart from the rest, since a record's start is not like its later years.

For each bin a life table has:

    EXPOSED     the halves of the bin that were followed. A leaver has one, and anyone else two
    ONSETS      the first occurrences of b. In the table of a itself, the deaths
    ENDS        the deaths and the competing events
    IN_CONTACT  as EXPOSED, if follow-up ended at the last contact

The table of a holds all of a's windows. That of a pair holds only what to take from it for b: the
bins from b's first occurrence on. So a patient counts only for the pairs that they have.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from typing import NamedTuple, TypeVar

from msgspec import Struct

from nextevent.core.accuracy.life_table import QUARTERS
from nextevent.core.population.updates import CountUpdate
from nextevent.timelines.statistics import (
    BINS,
    ENDS,
    EXPOSED,
    HAVE_LEFT,
    IN_CONTACT,
    KNOWN_PATIENTS,
    LANES,
    NEW_PATIENTS,
    ONSETS,
    WINDOWS,
)
from nextevent.timelines.timeline import Occurrence, Timeline

T = TypeVar("T")
# In place of the bin of an onset.
_BEFORE = -1
_OWN = -2


class Fate(NamedTuple):
    """How one window has gone, in the bins that are counted."""

    followed: int = 0
    in_contact: int = 0
    """These two are in halves of a bin."""
    end_bin: int | None = None
    """That of its death or competing event."""
    has_died: bool = False


class Window(NamedTuple):
    start: int
    until: int
    """A later onset is not counted."""
    fate: Fate


class Standing(Struct):
    """The windows of a timeline that a change may touch, before it or after it."""

    firsts: dict[str, int] = {}
    windows: dict[tuple[str, ...], Window] = {}
    """By the items that opened each."""
    cohort: dict[tuple[int, bool], Window] = {}
    """By its start, and whether it is the patient's first."""
    first_item: str | None = None
    has_left: bool = False


_Part = tuple[Fate, int] | None
"""What a window adds to one table: its fate, and the bin of the onset."""
_Lanes = tuple[int, int]
"""A weight, and a mask of the lanes that gain it."""


class Windows:
    def __init__(self, horizon: int) -> None:
        self.horizon = horizon
        self.length = BINS * horizon // QUARTERS

    def window(self, timeline: Timeline, start: int, counted_to: int) -> Window:
        """The one that opens then."""
        progress = timeline.progress
        death = timeline.death
        competing = (_first_from(timeline.times.get(i, ()), start) for i in progress.competing)
        ended = min((time for time in (death, *competing) if time is not None), default=None)
        until = start + self._bins_in(counted_to - start) * self.horizon // QUARTERS
        if progress.left_at:  # After the last stated end, nothing is followed.
            left = _first_from(progress.left_at, start)
            until = min(until, start if left is None else left)
        if ended is not None and ended <= until:
            if ended <= start:
                return Window(start, start, Fate())
            end_bin = self.bin_of(ended - start)
            halves = 2 * end_bin + 2
            return Window(start, ended, Fate(halves, halves, end_bin, ended == death))
        last_contact = timeline.moments[-1] if death is None else max(timeline.moments[-1], death)
        in_contact = self._halves_in(min(until, last_contact) - start)
        return Window(start, until, Fate(self._halves_in(until - start), in_contact))

    def openings(self, timeline: Timeline, competing: Iterable[str], until: int) -> list[int]:
        """The starts of the cohort's windows, up to this time."""
        moments = timeline.moments
        ends = sorted(time for item in competing for time in timeline.times.get(item, ()))
        starts = []
        place = 0
        while place < len(moments) and (start := moments[place]) <= until:
            starts.append(start)
            ended = _first_from(ends, start)
            over = start + self.horizon if ended is None else min(start + self.horizon, ended + 1)
            place = bisect_left(moments, over)
        return starts

    def bin_of(self, delay: int) -> int:
        """The end of a bin belongs to it, and its start does not."""
        return (QUARTERS * delay - 1) // self.horizon

    def next_bin_end(self, timeline: Timeline) -> int | None:
        """The first time at which the clock could add to the timeline's counts."""
        counted_to = timeline.progress.counted_to
        if counted_to is None:
            return timeline.moments[0] + self.horizon // QUARTERS if timeline.moments else None
        starts = self.starts_since(timeline, counted_to)
        ends = (s + (self._bins_in(counted_to - s) + 1) * self.horizon // QUARTERS for s in starts)
        return min((end for end in ends if end > counted_to), default=None)

    def starts_since(self, timeline: Timeline, time: int) -> list[int]:
        """The moments at which a window could have opened that lasts until this time or later."""
        return timeline.moments[bisect_left(timeline.moments, time - self.length) :]

    def moved_by(self, timeline: Timeline, counted_to: int) -> list[int]:
        """The starts of the windows that gain a bin if it is counted up to this time."""
        if (old := timeline.progress.counted_to) is None:
            return list(timeline.moments)
        starts = self.starts_since(timeline, old)
        return [s for s in starts if self._bins_in(old - s) != self._bins_in(counted_to - s)]

    def standing(self, timeline: Timeline, starts: Collection[int]) -> Standing:
        """With the items' windows that open at these times, and the cohort's from the earliest."""
        counted_to = timeline.progress.counted_to
        if counted_to is None or not timeline.size:
            return Standing()
        windows = {}
        for start in starts:
            has_begun = start < counted_to and start in timeline.items_at
            if has_begun and (news := timeline.news_at(start)):
                windows[tuple(sorted(news))] = self.window(timeline, start, counted_to)
        first = timeline.moments[0]
        since = min(starts, default=counted_to)
        openings = self.openings(timeline, timeline.progress.competing, counted_to)
        return Standing(
            {item: times[0] for item, times in timeline.times.items()},
            windows,
            {(s, s == first): self.window(timeline, s, counted_to) for s in openings if s >= since},
            min(timeline.items_at[first]),
            bool(timeline.progress.left_at),
        )

    def watch(self, timeline: Timeline, event: Occurrence) -> Callable[[], Iterable[CountUpdate]]:
        """Before an occurrence is added or removed. The result then gives what changed."""
        counted_to = timeline.progress.counted_to
        # The last contact may move as well: on from the last moment, or back to the one before.
        since = min([event.time, *timeline.moments[-2:]])
        if counted_to is None or (
            since > counted_to and timeline.size > 1 and timeline.moments[0] < since
        ):
            return tuple
        starts = [event.time, *self.starts_since(timeline, since)]
        old = self.standing(timeline, starts)
        return lambda: self.changes(old, self.standing(timeline, starts))

    def changes(self, old: Standing, new: Standing) -> Iterator[CountUpdate]:
        """From one standing of a timeline to another, which has the windows of the same starts."""
        every = sorted(old.firsts.keys() | new.firsts.keys())
        moved = [item for item in every if old.firsts.get(item) != new.firsts.get(item)]

        def gains(
            before: Window | None, after: Window | None
        ) -> Iterator[tuple[_Lanes, list[str]]]:
            alike = defaultdict(list)
            for item in moved if before == after else every:
                was = self.part_of(before, old.firsts.get(item))
                alike[was, self.part_of(after, new.firsts.get(item))].append(item)
            by_lanes: dict[_Lanes, list[str]] = defaultdict(list)
            for parts, items in alike.items():
                for lanes in _difference(*parts):
                    by_lanes[lanes] += items
            return iter(by_lanes.items())

        for lefts in old.windows | new.windows:
            before, after = old.windows.get(lefts), new.windows.get(lefts)
            for lanes, rights in gains(before, after):
                yield _update(WINDOWS[0].bit, lanes, lefts, rights)
            # Each item is among its own right-hand items, which gives its table all but the deaths.
            for weight, lanes_of_all in _difference(_own(before), _own(after)):
                if deaths := lanes_of_all & _OF_ONSETS:
                    for left in lefts:
                        yield _update(WINDOWS[0].bit, (weight, deaths), [left], [left])
        for opening in old.cohort | new.cohort:
            cohort = NEW_PATIENTS if opening[1] else KNOWN_PATIENTS
            before, after = old.cohort.get(opening), new.cohort.get(opening)
            for lanes, items in gains(before, after):
                yield _update(cohort.parts[0].bit, lanes, items)
            for item, (was, now) in _by_first_item(old, new, _own(before), _own(after)).items():
                for lanes in _difference(was, now):
                    yield _update(cohort.totals[0].bit, lanes, [item])
        for item, (had, has) in _by_first_item(old, new, old.has_left, new.has_left).items():
            if sign := bool(has) - bool(had):
                yield _update(HAVE_LEFT.bit, (sign, 1), [item])

    def part_of(self, window: Window | None, first: int | None) -> _Part:
        """In the table of an item that first occurred then."""
        if window is None or first is None or first > window.until:
            return None
        return window.fate, max(_BEFORE, self.bin_of(first - window.start))

    def _bins_in(self, time: int) -> int:
        return min(BINS, max(0, QUARTERS * time // self.horizon))

    def _halves_in(self, time: int) -> int:
        """The bin in which it ends counts half."""
        whole, rest = divmod(QUARTERS * time, self.horizon)
        return 2 * whole + bool(rest)


_OF_ONSETS = (1 << BINS) - 1 << ONSETS


def _by_first_item(
    old: Standing, new: Standing, was: T, now: T
) -> dict[str, tuple[T | None, T | None]]:
    """What each item held before and holds now, of something that goes with the first item."""
    return {
        item: (was if item == old.first_item else None, now if item == new.first_item else None)
        for item in (old.first_item, new.first_item)
        if item
    }


def _own(window: Window | None) -> _Part:
    return (window.fate, _OWN) if window else None


@cache
def _table_of(part: _Part) -> list[int]:
    """By lane."""
    table = [0] * len(LANES)
    if part is None:
        return table
    fate, onset = part
    for number in range(max(0, onset), BINS):
        table[EXPOSED + number] = min(2, max(0, fate.followed - 2 * number))
        table[IN_CONTACT + number] = min(2, max(0, fate.in_contact - 2 * number))
        table[ENDS + number] = int(number == fate.end_bin)
        is_death = onset == _OWN and fate.has_died and number == fate.end_bin
        table[ONSETS + number] = int(number == onset or is_death)
    return table


@cache
def _difference(old: _Part, new: _Part) -> list[_Lanes]:
    masks: dict[int, int] = defaultdict(int)
    for lane, before, after in zip(LANES, _table_of(old), _table_of(new), strict=True):
        if before != after:
            masks[after - before] |= 1 << lane
    return list(masks.items())


def _update(
    bit: int, lanes: _Lanes, lefts: Collection[str], rights: Collection[str] = ()
) -> CountUpdate:
    weight, mask = lanes
    return CountUpdate((*lefts, *rights), weight, lefts=len(lefts), statistics=bit, lanes=mask)


def _first_from(times: list[int] | tuple[()], time: int) -> int | None:
    place = bisect_left(times, time)
    return times[place] if place < len(times) else None
