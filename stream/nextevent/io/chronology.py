"""Puts events in time order, in bounded memory, for sources that come in none.

Events are written to a temporary file, which DuckDB sorts. Refusals and skips have no time, so they
are passed on at once, ahead of every event.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import msgspec

from nextevent.core.domain import domain_of
from nextevent.core.events import ADDED, CLOSED, DESCRIBED, Batch, Event, Original
from nextevent.io.batching import BATCH_EVENTS
from nextevent.io.scratch import file_literal
from nextevent.io.sources import Reading

_json = msgspec.json.Encoder().encode
_EARLIEST = -(2**62)
_TYPES = dict.fromkeys(("number", "time", "version"), "BIGINT") | dict.fromkeys(
    ("is_timed_add", "is_close", "subject", "basket", "item", "record", "rank", "origin", "event"),
    "VARCHAR",
)
# What happens at one time is a set, so its order must not come from the file.
_AS_SETS = """is_timed_add DESC,
    CASE WHEN is_timed_add = '1' THEN subject || md5(subject || item) || event END, number"""
# With a version a record is known across subjects, and without one only within its subject.
_SAME_RECORD = "PARTITION BY record, CASE WHEN version < 0 THEN subject END"
# Version 0 is none at all, so it is as new as any that came before it.
_STANDING = f"""CASE WHEN version > 0 THEN version
    ELSE max(version) OVER ({_SAME_RECORD} ORDER BY number) END"""
_ORDERS = {
    "timelines": f"time, {_AS_SETS}",
    "visits": f"""CASE WHEN basket = 'null' THEN time
        ELSE min(time) OVER (PARTITION BY subject, basket) END,
        subject, basket, is_close, time, {_AS_SETS}""",
    # An event with no rank has the text null, which sorts after every quoted one.
    "events": "time, rank, number",
}


def in_time_order(
    batches: Iterable[Batch], reading: Reading, by_visit: bool, report: Callable[[float], None]
) -> Iterator[Batch]:
    """An event without a time stays after all that came before it, unless it describes a subject.

    Of several versions of a record, only the newest is kept. No time is split between batches.
    """
    settings, _, scratch, _ = reading
    is_timeline = settings.subjects.is_timeline
    path = scratch.new_path()
    number = 0
    latest = _EARLIEST
    with path.open("wb") as file:
        for batch in batches:
            others = []
            for index, event in enumerate(batch.events):
                if not isinstance(event, Event):
                    others.append(index)
                    continue
                for single in event.singles():
                    time = latest if single.time is None else single.time
                    if single.time is None and single.type == DESCRIBED:
                        time = _EARLIEST
                    number += 1
                    latest = max(latest, time)
                    file.write(_line(number, time, single, batch.original(index).origin))
            if others:
                yield batch.only(others)
    order = _ORDERS["timelines" if is_timeline else "visits" if by_visit else "events"]
    longest = 2**21 + 8 * settings.records.max_event_bytes
    lines = f"""read_csv({file_literal(path)}, columns = {_TYPES}, delim = '\t', quote = '',
        header = false, auto_detect = false, max_line_size = {longest})"""
    query = f"""
        SELECT origin, event FROM (
            FROM {lines} WHERE record = 'null' OR number IN (
                SELECT number FROM (
                    SELECT number, record, version, subject, {_STANDING} AS standing
                    FROM {lines} WHERE record <> 'null'
                ) QUALIFY row_number() OVER ({_SAME_RECORD} ORDER BY standing DESC, number DESC) = 1
            )
        ) ORDER BY {order}"""
    read_event = msgspec.json.Decoder(domain_of(settings.subjects).event).decode
    events: list[Event] = []
    rows: list[tuple[str, str]] = []
    for done, (origin, text) in enumerate(scratch.stream(query) if number else ()):
        event = read_event(text)
        is_full = len(events) >= BATCH_EVENTS
        if is_full and (not is_timeline or event.time is None or event.time != events[-1].time):
            report(done / number)
            yield Batch(events, partial(_original, rows), has_whole_times=True)
            events = []
            rows = []
        events.append(event)
        rows.append((origin, text))
    if events:
        yield Batch(events, partial(_original, rows), has_whole_times=True)


def _line(number: int, time: int, event: Event, origin: str) -> bytes:
    """The columns of `_TYPES`. Each is JSON, so none holds a tab or a line end."""
    record, version = event.states
    flags = int(event.type == ADDED and event.time is not None), int(event.type == CLOSED)
    ids = event.subject, event.basket, event.item, record
    cells = (
        number,
        time,
        -1 if version is None else version,
        *flags,
        *ids,
        event.rank,
        origin,
        event,
    )
    return b"\t".join(map(_json, cells)) + b"\n"


def _original(rows: list[tuple[str, str]], index: int) -> Original:
    origin, event = rows[index]
    data = event.encode()
    return Original(msgspec.json.decode(origin), data, len(data))
