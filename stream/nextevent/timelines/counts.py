"""What a timeline adds to the population, as a whole and with each change.

An event may come late or be taken back, and can then gain and lose pairs at once. So each change is
the difference between the same parts of the timeline's counts, before it and after it. The updates
of any series of changes sum to those of the whole timeline, which is what makes erasure exact.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from nextevent.core.population.statistic import SUPPORTS
from nextevent.core.population.updates import ADD, SUBTRACT, CountUpdate, pair_block
from nextevent.timelines.statistics import (
    FOLLOWERS,
    INCIDENT,
    LEADS,
    MEN,
    ONSETS,
    PATIENTS,
    REACHED,
    RECENT,
    RECENT_MOMENTS,
    RECENT_UNIT,
    TICKS,
    TIES,
    TIME_OBSERVED,
    TIME_SINCE,
    TRAILS,
    WITHIN,
    WOMEN,
    quarter_of,
    quarters_in,
)
from nextevent.timelines.timeline import Occurrence, Timeline

_OF_SEX = {"female": WOMEN.bit, "male": MEN.bit, "unknown": 0}


class _Window(NamedTuple):
    """See `statistics`."""

    item: str
    start: int
    follow_up: int


class _Around(NamedTuple):
    """The parts of a timeline's counts that one occurrence can change."""

    first: int | None
    blocks: list[CountUpdate]
    windows: set[_Window]
    time_sums: dict[tuple[int, str], int]


class TimelineCounts:
    def __init__(self, horizon: int | None) -> None:
        self._horizon = horizon
        self._leads = LEADS.bit | FOLLOWERS.bit | (0 if horizon else PATIENTS.bit)
        self._within = WITHIN.bit | PATIENTS.bit

    def whole(self, timeline: Timeline, mask: int) -> list[CountUpdate]:
        """For the statistics of this mask."""
        if not timeline.size:
            return []
        items = tuple(sorted(timeline.times))
        updates = [CountUpdate(items, statistics=SUPPORTS), *of_sex(timeline, ADD)]
        earlier: list[str] = []
        for time in timeline.moments:
            news = timeline.news_at(time)
            updates += pair_block(earlier, news, ADD, self._leads)
            updates += pair_block(news, earlier, ADD, TRAILS.bit)
            updates += pair_block(news, news, ADD, TIES.bit)
            updates += _recent(timeline, time, news) if mask & RECENT.bit else ()
            earlier += news
        if self._horizon:
            for item in items:
                _, followers = timeline.links(item, self._horizon)
                updates += pair_block([item], followers, ADD, self._within)
            windows = self._windows(timeline, timeline.moments[0])
            updates += self._window_blocks(windows, timeline, None, ADD)
            updates += _sum_changes({}, self._time_sums(timeline))
        return masked(updates, mask)

    def change(
        self, timeline: Timeline, occurrence: Occurrence, sign: int, mask: int
    ) -> list[CountUpdate]:
        """Add the occurrence to the timeline, or remove it. Returns what that changes."""
        item = occurrence.item
        time = occurrence.time
        times = timeline.times.get(item)
        moments = timeline.moments
        moves_first = not times or time <= times[0]
        # The usual recurrence is the latest event, and changes no pair.
        changes_pairs = moves_first or time < moments[-1]
        # A window that has ended by the last moment but one cannot change.
        since = min([time, *moments[-2:]]) - (self._horizon or 0)

        def around() -> _Around:
            blocks = self._order(timeline, item) if moves_first else []
            if changes_pairs and mask & RECENT.bit:
                blocks += _recent_after(timeline, item, time)
            first = timeline.first_time(item)
            if not self._horizon:
                return _Around(first, blocks, set(), {})
            if changes_pairs:
                lefts, rights = timeline.links(item, self._horizon)
                blocks += pair_block(lefts, [item], ADD, self._within)
                blocks += pair_block([item], rights, ADD, self._within)
            return _Around(first, blocks, self._windows(timeline, since), self._time_sums(timeline))

        was_empty = not timeline.size
        old = around()
        (timeline.add if sign == ADD else timeline.remove)(occurrence)
        new = around()

        updates = [each.undone(False) for each in old.blocks if each not in new.blocks]
        if (old.first is None) != (new.first is None):
            # The patient counts in the population with their first item.
            lefts = 0 if was_empty or not timeline.size else 1
            updates.append(CountUpdate((item,), sign, lefts=lefts, statistics=SUPPORTS))
            updates.append(CountUpdate((item,), sign, lefts=1, statistics=_OF_SEX[timeline.sex]))
        updates += [each for each in new.blocks if each not in old.blocks]
        if self._horizon:
            updates += self._window_changes(timeline, item, old, new)
            updates += _sum_changes(old.time_sums, new.time_sums)
        return masked(updates, mask)

    def _order(self, timeline: Timeline, item: str) -> list[CountUpdate]:
        """The item's row and column of the order of first occurrences."""
        if (first := timeline.first_time(item)) is None:
            return []
        earlier = [other for other, times in timeline.times.items() if times[0] < first]
        later = [other for other, times in timeline.times.items() if times[0] > first]
        same = timeline.news_at(first)
        return [
            *pair_block(earlier, [item], ADD, self._leads),
            *pair_block([item], later, ADD, self._leads),
            *pair_block([item], earlier, ADD, TRAILS.bit),
            *pair_block(later, [item], ADD, TRAILS.bit),
            *pair_block([item], same, ADD, TIES.bit),
            *pair_block(same - {item}, [item], ADD, TIES.bit),
        ]

    def _windows(self, timeline: Timeline, since: int) -> set[_Window]:
        """Those that start at this time or later."""
        assert self._horizon
        found = set()
        for item, times in timeline.times.items():
            at = 0 if times[-1] >= since else len(times)
            while at < len(times) and (start := times[at]) < timeline.moments[-1]:
                if start >= since:
                    follow_up = quarters_in(timeline.moments[-1] - start, self._horizon)
                    found.add(_Window(item, start, follow_up))
                at = bisect_left(times, start + self._horizon, at)
        return found

    def _statistics_of(self, start: int, follow_up: int, first: int | None) -> int:
        """What a window counts in, with a right-hand item that first occurred at that time."""
        assert self._horizon
        if first is None or first > start + self._horizon:
            return 0
        if first <= start:
            return REACHED[follow_up].bit
        quarter = quarter_of(first - start, self._horizon)
        return REACHED[follow_up].bit | ONSETS[quarter].bit

    def _window_blocks(
        self, windows: Iterable[_Window], timeline: Timeline, but: str | None, sign: int
    ) -> Iterator[CountUpdate]:
        """These windows, with every right-hand item but one."""
        alike: dict[tuple[int, int], list[str]] = defaultdict(list)
        for item, start, follow_up in windows:
            alike[start, follow_up].append(item)
        for (start, follow_up), lefts in sorted(alike.items()):
            rights: dict[int, list[str]] = defaultdict(list)
            for right, times in timeline.times.items():
                if right != but:
                    rights[self._statistics_of(start, follow_up, times[0])].append(right)
            rights.pop(0, None)
            for statistics in sorted(rights):
                yield from pair_block(lefts, rights[statistics], sign, statistics)

    def _window_changes(
        self, timeline: Timeline, item: str, old: _Around, new: _Around
    ) -> Iterator[CountUpdate]:
        gone = old.windows - new.windows
        come = new.windows - old.windows
        yield from self._window_blocks(gone, timeline, item, SUBTRACT)
        yield from self._window_blocks(come, timeline, item, ADD)
        # The item's own column differs in every window, if its first time has moved.
        column: Counter[tuple[int, str]] = Counter()
        for sign, side, changed in ((SUBTRACT, old, gone), (ADD, new, come)):
            for left, start, follow_up in changed if old.first == new.first else side.windows:
                column[self._statistics_of(start, follow_up, side.first), left] += sign
        for (weight, statistics), lefts in _grouped(column):
            yield from pair_block(lefts, [item], weight, statistics)

    def _time_sums(self, timeline: Timeline) -> dict[tuple[int, str], int]:
        """By the bit of each sum, and item."""
        assert self._horizon
        if not timeline.size:
            return {}
        start = timeline.moments[0]
        horizon = self._horizon
        end = timeline.moments[-1] * TICKS // horizon
        observed = TIME_OBSERVED.bit, min(timeline.news_at(start))
        sums = {observed: end - start * TICKS // horizon}
        since = TIME_SINCE.bit
        incident = INCIDENT.bit
        for item, times in timeline.times.items():
            sums[since, item] = end - times[0] * TICKS // horizon
            sums[incident, item] = times[0] > start
        return sums


def of_sex(timeline: Timeline, sign: int) -> list[CountUpdate]:
    items = tuple(sorted(timeline.times))
    statistics = _OF_SEX[timeline.sex]
    return [CountUpdate(items, sign, lefts=len(items), statistics=statistics)] if items else []


def masked(updates: list[CountUpdate], mask: int) -> list[CountUpdate]:
    for update in updates:
        update.statistics = (update.statistics or 0) & mask
    return [update for update in updates if update.statistics]


def _recent(timeline: Timeline, time: int, news: Collection[str]) -> Iterator[CountUpdate]:
    """For these items, which first occurred at this time."""
    end = bisect_left(timeline.moments, time) if news else 0
    seen: set[str] = set()
    for age, moment in enumerate(reversed(timeline.moments[max(0, end - RECENT_MOMENTS) : end])):
        lefts = set(timeline.items_at[moment]) - seen
        seen |= lefts
        yield from pair_block(lefts, news, RECENT_UNIT >> age, RECENT.bit)


def _recent_after(timeline: Timeline, item: str, time: int) -> Iterator[CountUpdate]:
    """For the item itself, and for the others that first occurred soon after this time."""
    if (first := timeline.first_time(item)) is not None:
        yield from _recent(timeline, first, [item])
    start = bisect_right(timeline.moments, time)
    for moment in timeline.moments[start : start + RECENT_MOMENTS]:
        yield from _recent(timeline, moment, timeline.news_at(moment) - {item})


def _sum_changes(
    old: dict[tuple[int, str], int], new: dict[tuple[int, str], int]
) -> Iterator[CountUpdate]:
    changes = {key: new.get(key, 0) - old.get(key, 0) for key in old.keys() | new.keys()}
    for (weight, statistics), items in _grouped(changes):
        yield CountUpdate(tuple(sorted(items)), weight, lefts=len(items), statistics=statistics)


def _grouped(weights: dict[tuple[int, str], int]) -> list[tuple[tuple[int, int], list[str]]]:
    """From weights by statistics and item: the items of each weight and statistics."""
    groups: dict[tuple[int, int], list[str]] = defaultdict(list)
    for (statistics, item), weight in weights.items():
        if weight and statistics:
            groups[weight, statistics].append(item)
    return sorted(groups.items())
