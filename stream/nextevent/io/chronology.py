"""Puts events in time order, in bounded memory, for sources that come in none.

Events are written to a temporary file, which DuckDB sorts by the domain's `Sources.sorted_sql`.
Refusals and skips have no time, so they are passed on at once, ahead of every event.
"""

from collections.abc import Iterable, Iterator

import msgspec

from nextevent.core.events import DESCRIBED, Batch, Event, Original
from nextevent.io.batching import BATCH_EVENTS, Records, batched
from nextevent.io.contents import Reading
from nextevent.io.scratch import file_literal

_json = msgspec.json.Encoder().encode
_EARLIEST = -(2**62)
# An event's place in the file, the time to sort it by, its record's origin, and the event itself.
# Each is written as JSON, so none holds a tab or a line end.
_COLUMNS = {"number": "BIGINT", "time": "BIGINT", "origin": "VARCHAR", "event": "VARCHAR"}


def in_time_order(batches: Iterable[Batch], reading: Reading) -> Iterator[Batch]:
    """An event with no time stays after all that came before it, unless it describes a subject."""
    path = reading.scratch.new_path()
    number = 0
    latest = _EARLIEST
    with path.open("wb") as file:
        for batch in batches:
            for index, event in enumerate(batch.events):
                for single in event.singles() if isinstance(event, Event) else ():
                    undated = _EARLIEST if single.type == DESCRIBED else latest
                    time = undated if single.time is None else single.time
                    number += 1
                    latest = max(latest, time)
                    cells = number, time, batch.original(index).origin, single
                    file.write(b"\t".join(map(_json, cells)) + b"\n")
            if others := [n for n, each in enumerate(batch.events) if not isinstance(each, Event)]:
                yield batch.only(others)
    longest = 2**21 + 8 * reading.settings.records.max_event_bytes
    events = f"""read_csv({file_literal(path)}, columns = {_COLUMNS}, delim = '\t', quote = '',
        header = false, auto_detect = false, max_line_size = {longest})"""
    records = _sorted(events, number, reading) if number else ()
    for batch in batched(records, reading.sources.keeps_times_whole):
        yield batch._replace(has_whole_times=True)


def _sorted(events: str, count: int, reading: Reading) -> Records:
    read_event = msgspec.json.Decoder(reading.sources.event_class).decode
    query = f"SELECT origin, encode(event) {reading.sources.sorted_sql(events)}"
    for done, (origin, data) in enumerate(reading.scratch.stream(query)):
        if not done % BATCH_EVENTS:
            reading.report(done / count)
        yield read_event(data), Original(msgspec.json.decode(origin), data, len(data))
