"""What the changes of a database's rows, as Debezium reports them, mean as events.

An insert is what the mapping says, and a snapshot's row is that as backfill. An update counts only
for what it changed. A delete undoes nothing that was learned unless `on_delete` says so, because
shops also delete rows merely to archive them.

By default PostgreSQL logs nothing of an updated row's past, and only the key of a deleted one.
Debezium fills the other columns with null, 0 or "". None of these may be taken for a value.
"""

import re
from hashlib import blake2b

import msgspec

from nextevent.core.events import ABANDONED, ADDED, REMOVED, RETRACTED, Refusal
from nextevent.io.feeds.envelopes import DELETE, SNAPSHOT, UPDATE, Row
from nextevent.io.feeds.fields import left_out
from nextevent.io.feeds.mapping.reader import MappingReader, Parts
from nextevent.io.format import Fields

DELETED = left_out("deleted row", "no `on_delete` applies")
_UNCHANGED = left_out("updated row", "nothing that is mapped has changed")
_WHOLE_ROWS = " Have the database log whole rows, as with REPLICA IDENTITY FULL."
_WHICH_BASKET = Refusal("missing-field", "The deleted row names no basket." + _WHOLE_ROWS)
# Also a decimal's zero, and the UUID of zeros.
_FILLER = re.compile(r"[0.-]*")


def ignores_deletes(reader: MappingReader) -> bool:
    return reader.mapping.on_delete is None and reader.mapping.type not in (ADDED, "$op")


def of_partial_row(refusal: Refusal) -> Refusal:
    """A field may be missing only because the database did not log it."""
    is_lacking = refusal.reason == "missing-field"
    return Refusal(refusal.reason, refusal.detail + _WHOLE_ROWS * is_lacking)


def without_fillers(change: Row, row: Fields) -> Fields:
    """Less the columns of a deleted row that may only have been filled in."""
    source = change.source if isinstance(change.source, dict) else {}
    if change.operation != DELETE or source.get("connector", "postgresql") != "postgresql":
        return row
    known = {n: v for n, v in row.items() if n[:1] == "$" or not _FILLER.fullmatch(str(v))}
    return known | {"$before": known}


def events_of_change(reader: MappingReader, change: Row, row: Fields) -> Parts:
    """`row` is the change's fields, with what is beside the value."""
    if change.operation == DELETE:
        return _with_own_ids(_of_delete(reader, change, without_fillers(change, row)), change)
    parts = reader.events_in(row)
    if change.operation == SNAPSHOT:
        return [each | {"backfill": True} if isinstance(each, dict) else each for each in parts]
    if change.operation != UPDATE:
        return parts
    is_cart_line = reader.mapping.type == ADDED
    if change.before and (reader.columns & (change.fields or {}).keys()) <= change.before.keys():
        if reader.wants(old_row := row | change.before):
            parts = _difference(reader.events_in(old_row), parts, is_cart_line)
    else:
        parts = [of_partial_row(each) if isinstance(each, Refusal) else each for each in parts]
        if is_cart_line:
            # The old quantity is unknown, so all of it makes way for the new.
            lines = [each for each in reader.events_in(row, REMOVED) if isinstance(each, dict)]
            parts = [*(line | {"quantity": None} for line in lines), *parts]
    return _with_own_ids(parts, change)


def _of_delete(reader: MappingReader, change: Row, row: Fields) -> Parts:
    mapping = reader.mapping
    as_type = mapping.on_delete or (REMOVED if mapping.type == ADDED else None)
    time = change.source.get("ts_ms") if isinstance(change.source, dict) else None
    parts: Parts = []
    for part in reader.events_in(row, as_type):
        if isinstance(part, Refusal):
            part = of_partial_row(part)
        elif isinstance(part, dict) and _is_of_the_latest_basket(part) and mapping.basket:
            part = _WHICH_BASKET
        elif isinstance(part, dict) and mapping.time and type(time) is int:
            part = part | {"time": time}
        parts.append(part)
    return parts


def _is_of_the_latest_basket(event: Fields) -> bool:
    return event["type"] in (RETRACTED, ABANDONED) and event["basket"] is None


def _difference(before: Parts, after: Parts, is_cart_line: bool) -> Parts:
    """The events that lead from the old row's to the new row's."""
    old, new = ([each for each in side if isinstance(each, dict)] for side in (before, after))
    if not old or any(isinstance(each, Refusal) for each in after):
        return after
    if list(map(_meaning, old)) == list(map(_meaning, new)):
        return [_UNCHANGED]
    if not is_cart_line:
        return after

    # Each line's quantity, less what it was.
    changed: dict[bytes, Fields] = {}
    for sign, lines in ((-1, old), (1, new)):
        for line in lines:
            which = msgspec.json.encode([line[key] for key in ("subject", "basket", "item")])
            so_far = changed[which]["quantity"] if which in changed else 0
            changed[which] = line | {"quantity": so_far + sign * (line["quantity"] or 1)}
    parts: Parts = [
        line | {"type": ADDED if amount > 0 else REMOVED, "quantity": abs(amount)}
        for line in changed.values()
        if (amount := line["quantity"])
    ]
    return parts or [_UNCHANGED]


def _meaning(event: Fields) -> Fields:
    return event | {"time": None, "id": None}


def _with_own_ids(parts: Parts, change: Row) -> Parts:
    """A row keeps its id through its changes, which must not pass for repeats of its insert.

    A change that Debezium sends again has the same source, and so gets the same ids.
    """
    whole = blake2b(msgspec.json.encode(change, enc_hook=int), digest_size=12).hexdigest()
    return [
        part | {"id": f"{whole}:{number}"}
        if isinstance(part, dict) and part.get("id") is not None
        else part
        for number, part in enumerate(parts)
    ]
