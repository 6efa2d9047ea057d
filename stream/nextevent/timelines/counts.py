"""What a timeline adds to the population, as a whole and with each change.

An event may come late or be taken back, and can then gain and lose pairs at once. So each change is
the difference between the same parts of the timeline's counts, before it and after it. The updates
of any series of changes sum to those of the whole timeline, which is what makes erasure exact.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator

from nextevent.core.population.statistic import SUPPORTS
from nextevent.core.population.updates import ADD, CountUpdate, pair_block
from nextevent.timelines.risk.windows import Standing, Windows
from nextevent.timelines.statistics import (
    FOLLOWERS,
    LEADS,
    MEN,
    PATIENTS,
    RECENT,
    RECENT_MOMENTS,
    RECENT_UNIT,
    TIES,
    TRAILS,
    WITHIN,
    WOMEN,
)
from nextevent.timelines.timeline import Occurrence, Timeline

_OF_SEX = {"female": WOMEN.bit, "male": MEN.bit, "unknown": 0}


class TimelineCounts:
    def __init__(self, horizon: int | None) -> None:
        self._horizon = horizon
        self.windows = Windows(horizon) if horizon else None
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
        if self.windows:
            updates += self.windows.changes(
                Standing(), self.windows.standing(timeline, timeline.moments)
            )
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

        def around() -> list[CountUpdate]:
            blocks = self._order(timeline, item) if moves_first else []
            if changes_pairs and mask & RECENT.bit:
                blocks += _recent_after(timeline, item, time)
            if changes_pairs and self._horizon:
                lefts, rights = timeline.links(item, self._horizon)
                blocks += pair_block(lefts, [item], ADD, self._within)
                blocks += pair_block([item], rights, ADD, self._within)
            return blocks

        was_empty = not timeline.size
        had_item = bool(times)
        old = around()
        if self.windows:
            changes_of_windows = self.windows.watch(timeline, occurrence)
        (timeline.add if sign == ADD else timeline.remove)(occurrence)
        new = around()

        updates = [each.undone(False) for each in old if each not in new]
        if had_item != (item in timeline.times):
            # The patient counts in the population with their first item.
            lefts = 0 if was_empty or not timeline.size else 1
            updates.append(CountUpdate((item,), sign, lefts=lefts, statistics=SUPPORTS))
            updates.append(CountUpdate((item,), sign, lefts=1, statistics=_OF_SEX[timeline.sex]))
        updates += [each for each in new if each not in old]
        if self.windows:
            updates += changes_of_windows()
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
