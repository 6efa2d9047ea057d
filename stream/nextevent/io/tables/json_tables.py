"""JSON that is a table rather than events: objects with the same keys, or lists of items.

A nested object's keys become columns such as `customer.id`, and an object with a list of objects in
it, such as an order with its lines, gives a row for each. A document that wraps the whole table, as
data frames and web services write it, is unwrapped.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, get_args

import msgspec

from nextevent.core.events import EventType, Original
from nextevent.errors import InputError
from nextevent.io.contents import Content
from nextevent.io.tables.columns import find_columns
from nextevent.io.tables.names import proposed
from nextevent.io.tables.sheets import HEAD_ROWS, Sheet
from nextevent.settings import InputSettings

Row = dict[str, str]
_DEEPEST = 4
_MOST_COLUMNS = 10_000


def are_table(records: list[Original], settings: InputSettings) -> bool:
    """Whether these first records, of which none is an event, are rows."""
    try:
        header, *body = islice(_table(records), HEAD_ROWS)
    except (InputError, ValueError):
        return False
    # Events that are all faulty are rejected one by one, each with its cause.
    if any(cell in get_args(EventType) for row in body for cell in row):
        return False
    has_flags = settings.files.layout != "auto" or settings.files.item_col is not None
    are_lists = all(each.data[:1] == b"[" for each in records)
    return has_flags or are_lists or find_columns(header, settings, body, guesses=True).hold_items


def sheet_of_json(content: Content, records: Iterable[Original]) -> Sheet:
    def rows() -> Iterator[list[str]]:
        # An order's fields are repeated on each of its lines, so the copy can outgrow the file.
        for row in _table(records):
            content.allowance.spend(sum(map(len, row)) + len(row))
            yield row or [" "]

    content.limit_unpacking()
    return Sheet(content.name, content.reading, Path(), notes=("JSON",)).rewritten(rows())


def _table(records: Iterable[Original]) -> Iterator[list[str]]:
    values = map(_parsed, records)
    first = list(islice(values, HEAD_ROWS))
    if len(first) == 1:
        first = _unwrapped(first[0])
    if all(isinstance(each, list) for each in first):
        for value in chain(first, values):
            yield list(map(_cell, value if isinstance(value, list) else [value]))
        return
    rows = chain.from_iterable(map(_rows, chain(first, values)))
    head = list(islice(rows, 5 * HEAD_ROWS))
    header = list(dict.fromkeys(chain.from_iterable(head)))[:_MOST_COLUMNS]
    yield header
    for row in chain(head, rows):
        yield [row.get(name, "") for name in header]


def _parsed(record: Original) -> Any:
    if record.length > len(record.data):
        raise InputError(f"{record.origin} is too large for a row. Raise --max-event-bytes.")
    try:
        return msgspec.json.decode(record.data)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise InputError(f"{record.origin} is not JSON ({error}). Mend it.") from None


def _unwrapped(document: Any) -> list[Any]:
    """The rows of a document that holds them all. Any other is a row itself."""
    if not isinstance(document, dict) or not document:
        return [document]
    parts = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [document["columns"], *document["data"]]
    if len(parts) > 1 and all(isinstance(each, dict) and each for each in parts):
        if not proposed("item", list(document)):  # By row, not by column.
            return parts
        return [{name: each.get(n) for name, each in document.items()} for n in parts[0]]
    if len(parts) > 1 and all(isinstance(e, list) and not _are_objects(e) for e in parts):
        if not proposed("item", list(document)):  # Each basket under its id.
            return [{"basket": name, "items": each} for name, each in document.items()]
        return [dict(zip(document, cells, strict=False)) for cells in zip(*parts, strict=False)]
    tables = [each for each in parts if _are_objects(each)]
    is_order = any(proposed(role, list(document)) for role in ("basket", "subject") if parts[1:])
    return tables[0] if len(tables) == 1 and not is_order else [document]


def _are_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(e, dict) for e in value)


def _rows(value: Any) -> list[Row]:
    if not isinstance(value, dict):
        return [{}]
    nested = [name for name, each in value.items() if _are_objects(each)]
    row = _flat({name: each for name, each in value.items() if name not in nested}, "")
    # Beside its lines an order may list taxes or discounts, which have no items.
    ranked = [nested[at] for at in proposed("item", nested)]
    ranked += [name for name in nested if proposed("item", list(value[name][0]))]
    if not ranked and not proposed("item", list(row)):  # Then only values can show the item.
        ranked = nested
    if not ranked:
        return [row]
    return [row | _flat(line, f"{ranked[0]}.") for line in value[ranked[0]]]


def _flat(value: dict[str, Any], prefix: str, depth: int = 0) -> Row:
    row: Row = {}
    for name, each in value.items():
        if isinstance(each, dict) and depth < _DEEPEST:
            row |= _flat(each, f"{prefix}{name}.", depth + 1)
        elif each != [] and not _are_objects(each):
            row[prefix + name] = _cell(each)
    return row


def _cell(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.encode(value).decode()
