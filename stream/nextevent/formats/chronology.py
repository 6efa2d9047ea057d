"""Puts events in time order, in bounded memory, for sources that come in none."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

import msgspec

from nextevent.events import ADDED, CLOSED, Batch, Event, Original
from nextevent.formats.batching import BATCH_EVENTS
from nextevent.formats.scratch import Scratch, literal
from nextevent.settings import Settings

_json = msgspec.json.Encoder().encode
_read_event = msgspec.json.Decoder(Event).decode
_EARLIEST = -(2**62)
_TYPES = dict.fromkeys(("number", "time"), "BIGINT") | dict.fromkeys(
    ("is_timed_add", "is_close", "subject", "basket", "item", "record", "origin", "event"),
    "VARCHAR",
)
# What happens at one time is a set, so its order must not come from the file.
_AS_SETS = """is_timed_add DESC,
    CASE WHEN is_timed_add = '1' THEN subject || md5(subject || item) || event END, number"""
_ORDERS = {
    "timelines": f"time, {_AS_SETS}",
    "visits": f"""CASE WHEN basket = 'null' THEN time
        ELSE min(time) OVER (PARTITION BY subject, basket) END,
        subject, basket, is_close, time, {_AS_SETS}""",
    "events": "time, number",
}


def in_time_order(
    batches: Iterable[Batch],
    scratch: Scratch,
    settings: Settings,
    by_visit: bool,
    report: Callable[[float], None],
) -> Iterator[Batch]:
    """An event without a time stays after all that came before it.

    Of several versions of a record, only the last is kept. No time is split between batches.
    """
    path, number, latest = scratch.new_path(), 0, _EARLIEST
    with path.open("wb") as file:
        for batch in batches:
            others = []
            for index, event in enumerate(batch.events):
                if not isinstance(event, Event):
                    others.append(index)
                    continue
                for single in event.singles():
                    time = latest if single.time is None else single.time
                    number, latest = number + 1, max(latest, time)
                    file.write(_line(number, time, single, batch.original(index).origin))
            if others:
                yield batch.only(others)
    order = _ORDERS[
        "timelines" if settings.subjects.is_timeline else "visits" if by_visit else "events"
    ]
    longest = 2**21 + 8 * settings.records.max_event_bytes
    query = f"""
        SELECT origin, event FROM (
            FROM read_csv({literal(path)}, columns = {_TYPES}, delim = '\t', quote = '',
                header = false, auto_detect = false, max_line_size = {longest})
            QUALIFY record = 'null' OR number = max(number) OVER (PARTITION BY subject, record)
        ) ORDER BY {order}"""
    events: list[Event] = []
    rows: list[tuple[str, str]] = []
    for done, row in enumerate(chain.from_iterable(scratch.stream(query)) if number else ()):
        event = _read_event(row[1])
        if len(events) >= BATCH_EVENTS and not (
            settings.subjects.is_timeline and _coincide(event, events[-1])
        ):
            report(done / number)
            yield Batch(events, partial(_original, rows), has_whole_times=True)
            events, rows = [], []
        events.append(event)
        rows.append(row)
    if events:
        yield Batch(events, partial(_original, rows), has_whole_times=True)


def _coincide(event: Event, other: Event) -> bool:
    return event.time is not None and event.time == other.time


def _line(number: int, time: int, event: Event, origin: str) -> bytes:
    flags = int(event.type == ADDED and event.time is not None), int(event.type == CLOSED)
    cells = (
        number,
        time,
        *flags,
        event.subject,
        event.basket,
        event.item,
        event.record,
        origin,
        event,
    )
    return b"\t".join(map(_json, cells)) + b"\n"


def _original(rows: list[tuple[str, str]], index: int) -> Original:
    origin, data = rows[index][0], rows[index][1].encode()
    return Original(msgspec.json.decode(origin), data, len(data))
