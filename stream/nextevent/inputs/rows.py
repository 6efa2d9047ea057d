"""CSV with one row per item. A basket closes where its run of rows ends."""

import csv
import io
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING, BinaryIO, TypeAlias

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

if TYPE_CHECKING:
    from _csv import Reader

Rows: TypeAlias = list[list[str]]

_BLOCK = 2**14
_BUNDLE = 100
_UNREADABLE: list[str] = []


def read_rows(
    stream: BinaryIO, name: str, settings: Settings, tell: Callable[[str], None]
) -> Iterator[Batch]:
    text = io.TextIOWrapper(stream, "utf-8-sig", errors="surrogateescape", newline="")
    reader = csv.reader(chain.from_iterable(_blocks(text)))
    try:
        header = next(filter(any, reader), [])
    except csv.Error as error:
        raise InputError(f"{name}: {error}. Give CSV with a header, or JSON Lines.") from None
    columns = find_columns(header, name, settings)
    found = [f"{role} {header[i]!r}" for role, i in columns._asdict().items() if i is not None]
    tell(f"{name}: one row per item, with {', '.join(found)}")

    table = _Table(columns, len(header), settings)
    events: list[Event | Refusal] = []
    places: list[tuple[int, Rows | Event]] = []
    held, last = 0, None
    for line, rows in _runs(reader, columns, len(header)):
        for offset, part, event in table.events_of(rows):
            if isinstance(event, Event):
                if last and (event.basket != last.basket or event.subject != last.subject):
                    events.append(_close(last))
                    places.append((line, last))
                last = event
            events.append(event)
            # Holding every row until its batch is done would cost a tenth of the run.
            places.append((line + offset, part if isinstance(event, Refusal) else event))
        if (held := held + len(rows)) >= BATCH_EVENTS:
            yield Batch(events, partial(_original, name, places))
            events, places, held = [], [], 0
    if last:
        events.append(_close(last))
    if events:
        yield Batch(events, partial(_original, name, places))


def _blocks(text: io.TextIOWrapper) -> Iterator[io.StringIO]:
    """Whole lines, many at a time: asking a gzip stream for each line is slow."""
    while block := text.read(_BLOCK):
        yield io.StringIO(block + text.readline(), newline="")


def _runs(reader: "Reader", columns: Columns, width: int) -> Iterator[tuple[int, Rows]]:
    """Rows that differ only by their item, with the line of the first. Others come alone."""
    context_of = itemgetter(
        *(i for i in (columns.subject, columns.basket, columns.time) if i is not None)
    )
    rows: Rows = []
    context, line = None, 0
    while True:
        try:
            for row in reader:
                own = context_of(row) if len(row) == width else object()
                if own != context or len(rows) == _BUNDLE:
                    yield line, rows
                    rows, context, line = [], own, reader.line_num
                rows.append(row)
        except csv.Error:
            yield line, rows
            rows, context, line = [_UNREADABLE], None, reader.line_num
        else:
            yield line, rows
            return


class _Table:
    def __init__(self, columns: Columns, width: int, settings: Settings) -> None:
        self._columns = columns
        self._width = width
        self._longest = settings.max_id_bytes
        self._check = EventDecoder(settings).check

    def events_of(self, rows: Rows) -> list[tuple[int, Rows, Event | Refusal]]:
        """One bundle if the rows are all sound, else an event for each that is not blank."""
        event = self._bundle(rows) if rows else None
        if isinstance(event, Refusal) and len(rows) > 1:
            return [
                (offset, [row], single)
                for offset, row in enumerate(rows)
                if (single := self._bundle([row]))
            ]
        return [(0, rows, event)] if event else []

    def _bundle(self, rows: Rows) -> Event | Refusal | None:
        first = rows[0]
        if first is _UNREADABLE:
            return Refusal("invalid-row", "A cell is too long. Look for an unclosed quote above.")
        if len(first) != self._width:
            detail = (
                f"The row has {len(first)} cells and the header {self._width}. Check its quotes."
            )
            return _unless_blank(rows, Refusal("invalid-row", detail))
        subject_at, basket_at, item_at, time_at = self._columns
        subject, basket = first[subject_at].strip(), first[basket_at].strip()
        items = tuple([row[item_at].strip() for row in rows])
        if not (subject and basket and all(items)):
            role = "subject" if not subject else "basket" if not basket else "item"
            return _unless_blank(rows, Refusal("missing-field", f"The row has no {role}. Add it."))
        time_text = "" if time_at is None else first[time_at].strip()
        try:
            event = Event(ADDED, subject, basket, None, _parse_time(time_text), None, None, items)
        except ValueError:
            detail = f"{time_text[:40]!r} is not a time. Write it as 2026-03-01T10:00:00Z."
            return Refusal("invalid-field", detail)
        identifiers = (subject, basket, *items)
        if "".join(identifiers).isascii() and max(map(len, identifiers)) <= self._longest:
            return event
        try:
            return self._check(event)
        except UnicodeEncodeError:
            return Refusal("invalid-utf8", "The row is not UTF-8. Save the file as UTF-8.")


def _unless_blank(rows: Rows, refusal: Refusal) -> Refusal | None:
    return refusal if any(cell.strip() for row in rows for cell in row) else None


def _parse_time(text: str) -> int | None:
    if not text:
        return None
    if text.isdecimal() and 8 < len(text) < 15:
        return int(text)
    return epoch_milliseconds(datetime.fromisoformat(text))


def _close(last_add: Event) -> Event:
    return Event(CLOSED, last_add.subject, last_add.basket, None, last_add.time)


def _original(name: str, places: list[tuple[int, Rows | Event]], index: int) -> Original:
    line, rows = places[index]
    if isinstance(rows, Event):
        rows = [[add.subject, add.basket or "", add.item or ""] for add in rows.singles()]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    data = text.getvalue().removesuffix("\n").encode(errors="surrogateescape")
    return Original(f"{name}:{line}", data, len(data))
