"""CSV with one row per item. A basket closes where its run of rows ends."""

import csv
import io
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from typing import BinaryIO

from nextevent.errors import InputError
from nextevent.events import (
    ADDED,
    CLOSED,
    Batch,
    Event,
    EventDecoder,
    Original,
    Refusal,
    epoch_milliseconds,
)
from nextevent.inputs.columns import Columns, find_columns
from nextevent.inputs.lines import BATCH_EVENTS
from nextevent.settings import Settings


def read_rows(
    stream: BinaryIO, name: str, settings: Settings, tell: Callable[[str], None]
) -> Iterator[Batch]:
    text = io.TextIOWrapper(stream, "utf-8-sig", errors="surrogateescape", newline="")
    reader = csv.reader(text)
    try:
        header = next(filter(any, reader), [])
    except csv.Error as error:
        raise InputError(f"{name}: {error}. Give CSV with a header, or JSON Lines.") from None
    columns = find_columns(header, name, settings)
    found = [f"{role} {header[i]!r}" for role, i in columns._asdict().items() if i is not None]
    tell(f"{name}: one row per item, with {', '.join(found)}")

    parser = _RowParser(columns, len(header), settings)
    events: list[Event | Refusal] = []
    rows: list[tuple[int, list[str]]] = []
    last = None
    while True:
        try:
            row = next(reader, None)
        except csv.Error as error:
            events.append(Refusal("invalid-row", f"{error}. Look for an unclosed quote."))
            rows.append((reader.line_num, []))
            continue
        if row is None:
            break
        if (event := parser.parse(row)) is None:
            continue
        if isinstance(event, Event):
            if last and (event.basket != last.basket or event.subject != last.subject):
                events.append(_close(last))
                rows.append((reader.line_num, []))
            last = event
        events.append(event)
        rows.append((reader.line_num, row))
        if len(events) >= BATCH_EVENTS:
            yield Batch(events, partial(_original, name, rows))
            events, rows = [], []
    if last:
        events.append(_close(last))
    if events:
        yield Batch(events, partial(_original, name, rows))


class _RowParser:
    def __init__(self, columns: Columns, width: int, settings: Settings) -> None:
        self._columns = columns
        self._width = width
        self._longest = settings.max_id_bytes
        self._check = EventDecoder(settings).check
        self._time_text = ""
        self._time: int | None = None

    def parse(self, row: list[str]) -> Event | Refusal | None:
        """None for a blank row."""
        if len(row) != self._width:
            detail = f"The row has {len(row)} cells and the header {self._width}. Check its quotes."
            return Refusal("invalid-row", detail) if any(map(str.strip, row)) else None
        subject_at, basket_at, item_at, time_at = self._columns
        subject, basket, item = row[subject_at].strip(), row[basket_at].strip(), row[item_at].strip()
        if not (subject and basket and item):
            role = "item" if not item else "basket" if not basket else "subject"
            detail = f"The row has no {role}. Fill it in."
            return Refusal("missing-field", detail) if any(map(str.strip, row)) else None
        if time_at is not None and row[time_at] != self._time_text:
            try:
                self._time, self._time_text = _parse_time(row[time_at].strip()), row[time_at]
            except ValueError:
                detail = f"{row[time_at][:40]!r} is not a time. Write it as 2026-03-01T10:00:00Z."
                return Refusal("invalid-field", detail)
        event = Event(ADDED, subject, basket, item, self._time)
        identifiers = subject + basket + item
        if identifiers.isascii() and len(identifiers) <= self._longest:
            return event
        try:
            return self._check(event)
        except UnicodeEncodeError:
            return Refusal("invalid-utf8", "The row is not UTF-8. Save the file as UTF-8.")


def _parse_time(text: str) -> int | None:
    if not text:
        return None
    if text.isdecimal() and 8 < len(text) < 15:
        return int(text)
    return epoch_milliseconds(datetime.fromisoformat(text))


def _close(last_add: Event) -> Event:
    return Event(CLOSED, last_add.subject, last_add.basket, None, last_add.time)


def _original(name: str, rows: list[tuple[int, list[str]]], index: int) -> Original:
    number, row = rows[index]
    line = io.StringIO()
    csv.writer(line).writerow(row)
    data = line.getvalue().removesuffix("\r\n").encode(errors="surrogateescape")
    return Original(f"{name}:{number}", data, len(data))
