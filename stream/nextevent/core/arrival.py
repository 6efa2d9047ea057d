"""What the moment of its arrival says about a live event.

An event is *live* if it comes as it happens: over HTTP, from a topic, or to `Predictor.process`.
One from a file is not, also when `publish` sends it, and nor is backfill. Their dates may be of any
year, and no clock of ours says anything about them.
"""

import time
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from nextevent.core.events import ERASED, Decoded, Event, Refusal
from nextevent.settings.values import DAY

MOST_AHEAD = DAY
"""How far a true time can be ahead of our clock: a local time with no offset is up to 14 hours."""

_IN_THE_FUTURE = Refusal(
    "invalid-field",
    "`time` is over a day in the future. Correct the sender's clock, or leave `time` out. "
    "History with shifted dates loads from a file, or with `backfill`.",
    is_native=False,  # It may be one of a record's several events.
)


def wall_clock() -> int:
    """In milliseconds since the epoch."""
    return int(time.time() * 1000)


def as_datetime(time: int | None) -> datetime | None:
    """From milliseconds since the epoch. One beyond the calendar becomes its first or last day."""
    if time is None:
        return None
    try:
        return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=time)
    except OverflowError:
        return (datetime.min if time < 0 else datetime.max).replace(tzinfo=UTC)


def as_live(event: Decoded, arrival: int, now: int | None = None) -> Decoded:
    """An event with no time gets that of its arrival, and one from the future is refused.

    An erasure is never refused for its date. Give `now` if the arrival was some time ago.
    """
    if not isinstance(event, Event) or event.backfill:
        return event
    if event.time is None:
        return replace(event, time=arrival, is_live=True, is_stamped=True)
    if event.time > (now or arrival) + MOST_AHEAD and event.type != ERASED:
        return _IN_THE_FUTURE
    return replace(event, is_live=True)


def latest(*times: int | None) -> int | None:
    return max((time for time in times if time is not None), default=None)


def latest_possible(one: int | None, other: int | None, now: int) -> int | None:
    """The later of two times. One that cannot have come yet counts only if there is no other."""
    times = [time for time in (one, other) if time is not None]
    return max(times, key=lambda time: (time <= now + MOST_AHEAD, time), default=None)


def possible(time: int, now: int) -> int:
    """This time, or `now` in place of one that cannot have come yet."""
    return now if time > now + MOST_AHEAD else time
