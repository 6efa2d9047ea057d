"""A first reading of the input: how long it is, when it is, and where its warm-up ends.

No stray date moves any of these. A *stray* is one of a few baskets that a long silence parts from
all the rest, such as an order of 2062 or 1970. It is still learned and scored.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise

from msgspec import Struct

from nextevent.core.events import ADDED, CLOSED, Batch, Decoded, Event
from nextevent.settings.values import DAY

_HOUR = 3_600_000
# Of the baskets, at each end. One basket can always be a stray.
_MOST_STRAY_SHARE = 0.05
# A silence is long beside this share of the time that the other baskets span.
_LONG_SILENCE_SHARE = 0.25


def time_of(event: Decoded) -> int | None:
    """Only of what is learned, since a patient's facts may be dated long before their record."""
    return event.time if isinstance(event, Event) and event.type in (ADDED, CLOSED) else None


class _Hour(Struct):
    """An hour in which something happened."""

    first_time: int
    last_time: int
    records: int = 0
    events: int = 0
    baskets: int = 0
    """Roughly: the runs of records with one subject and time."""


class Survey(Struct):
    records: int = 0
    """A bundle of adds is one."""
    lines: int = 0
    """The items in them all, which is the rows of most tables."""
    hours: list[_Hour] = []
    """In order, less the strays'. There are none unless the times differ."""
    stray_events: int = 0
    lone_items: set[str] = set()
    """Those that only one of several subjects had. Such an item's name may well hold theirs."""

    @classmethod
    def of(cls, batches: Iterable[Batch]) -> "Survey":
        survey = cls()
        by_hour: dict[int, _Hour] = {}
        holders: defaultdict[str, set[str]] = defaultdict(set)
        previous = None
        for batch in batches:
            survey.records += len(batch.events)
            for event in batch.events:
                if not isinstance(event, Event) or event.type not in (ADDED, CLOSED):
                    continue
                items = event.items or [event.item]
                for item in filter(None, items):
                    survey.lines += 1
                    if len(holders[item]) < 2:
                        holders[item].add(event.subject)
                if (time := event.time) is not None:
                    hour = by_hour.setdefault(time // _HOUR, _Hour(time, time))
                    hour.first_time = min(hour.first_time, time)
                    hour.last_time = max(hour.last_time, time)
                    hour.records += 1
                    hour.events += len(items)
                    hour.baskets += (event.subject, time) != previous
                    previous = event.subject, time
        if len(set().union(*holders.values())) > 1:
            survey.lone_items = {item for item, subjects in holders.items() if len(subjects) == 1}
        hours = [by_hour[number] for number in sorted(by_hour)]
        kept = _without_strays(hours)
        survey.stray_events = sum(each.events for each in hours) - sum(each.events for each in kept)
        if kept and kept[0].first_time < kept[-1].last_time:
            survey.hours = kept
        return survey

    @property
    def span(self) -> tuple[int, int] | None:
        return (self.hours[0].first_time, self.hours[-1].last_time) if self.hours else None

    @property
    def busiest_hour(self) -> int:
        """Its events."""
        return max((hour.events for hour in self.hours), default=0)

    def warm_up(self, share: float) -> "WarmUp":
        """This share of the time or, without times, of the records."""
        if not self.span:
            return WarmUp(share * self.records)
        first, last = self.span
        end = first + share * (last - first)
        return WarmUp(sum(hour.records for hour in self.hours if hour.last_time < end), (end, last))


class WarmUp(Struct):
    least_records: float
    """It lasts for the records that are dated within it, even if a later one comes among them."""
    scored_times: tuple[float, float] | None = None

    def is_over_at(self, event: Decoded, position: int) -> bool:
        if position < self.least_records or self.scored_times is None:
            return position >= self.least_records
        time = time_of(event)
        return time is not None and self.scored_times[0] <= time <= self.scored_times[1]


def _without_strays(hours: list[_Hour]) -> list[_Hour]:
    """Goes outwards from the bulk of the baskets, each way as far as the first long silence."""
    totals = list(accumulate(hour.baskets for hour in hours))
    if not totals or totals[-1] < 4:  # Too few to say which are the odd ones.
        return hours
    few = max(1, _MOST_STRAY_SHARE * totals[-1])
    first = next(place for place, total in enumerate(totals) if total > few)
    last = next(place for place, total in enumerate(totals) if total >= totals[-1] - few)
    silences = [later.first_time - earlier.last_time for earlier, later in pairwise(hours)]
    bulk = hours[last].last_time - hours[first].first_time
    longest = max(DAY, _LONG_SILENCE_SHARE * bulk, 2 * max(silences[first:last], default=0))
    while first > 0 and silences[first - 1] <= longest:
        first -= 1
    while last < len(silences) and silences[last] <= longest:
        last += 1
    return hours[first : last + 1]


def cut(batch: Batch, places: Iterable[int]) -> Iterator[tuple[int, Batch]]:
    """Its pieces, each with where it starts. In a sorted batch, a cut waits for the next time."""
    events = batch.events
    cuts = {0, len(events)}
    for place in places:
        while (
            batch.has_whole_times
            and 0 < place < len(events)
            and _coincide(*events[place - 1 : place + 1])
        ):
            place += 1
        cuts.add(place)
    for start, end in pairwise(sorted(cuts)):
        yield start, batch.piece(start, end - start)._replace(has_whole_times=batch.has_whole_times)


def _coincide(one: Decoded, other: Decoded) -> bool:
    return isinstance(one, Event) and isinstance(other, Event) and one.time == other.time
