"""A first reading of the input: how long it is, when it is, and where its warm-up ends."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise

from msgspec import Struct

from nextevent.events import ADDED, CLOSED, Batch, Decoded, Event

_HOUR = 3_600_000


def time_of(event: Decoded) -> int | None:
    """Only of what is learned, since a patient's facts may be dated long before their record."""
    return event.time if isinstance(event, Event) and event.type in (ADDED, CLOSED) else None


class Survey(Struct):
    records: int = 0
    """A bundle of adds is one."""
    first_time: int | None = None
    last_time: int | None = None
    busiest_hour: int = 0
    """Its events."""

    @classmethod
    def of(cls, batches: Iterable[Batch]) -> "Survey":
        survey = cls()
        by_hour: Counter[int] = Counter()
        bounds: list[int] = []
        for batch in batches:
            survey.records += len(batch.events)
            times = []
            for event in batch.events:
                if isinstance(event, Event) and (time := time_of(event)) is not None:
                    times.append(time)
                    by_hour[time // _HOUR] += len(event.items or [event.item])
            if times:
                bounds = [min(*bounds, *times, times[0]), max(*bounds, *times, times[0])]
        if bounds and bounds[0] < bounds[1]:
            survey.first_time, survey.last_time = bounds
            survey.busiest_hour = max(by_hour.values())
        return survey

    def is_past(self, share: float, event: Decoded, position: int) -> bool:
        """Whether this share of the time has gone by or, without times, of the records."""
        if self.first_time is None or self.last_time is None:
            return position >= share * self.records
        time = time_of(event)
        return time is not None and time >= self.first_time + share * (
            self.last_time - self.first_time
        )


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
