"""What the changes of a database's rows, as Debezium reports them, mean as events.

An insert is what the mapping says, and a snapshot's row is that as backfill. An update counts only
for what it changed. A delete undoes nothing that was learned unless `on_delete` says so, because
shops also delete rows merely to archive them.
"""

from hashlib import blake2b

import msgspec

from nextevent.events import ADDED, REMOVED, Refusal
from nextevent.formats.feeds.envelopes import DELETE, SNAPSHOT, UPDATE, Row
from nextevent.formats.feeds.fields import left_out
from nextevent.formats.feeds.mapping.reader import MappingReader, Parts
from nextevent.formats.format import Fields

DELETED = left_out("deleted row", "no `on_delete` applies")
_UNCHANGED = left_out("updated row", "nothing that is mapped has changed")
_WHOLE_ROWS = " For deletes, have the database log whole rows, as with REPLICA IDENTITY FULL."


def ignores_deletes(reader: MappingReader) -> bool:
    return reader.mapping.on_delete is None and reader.mapping.type not in (ADDED, "$op")


def of_deleted_row(refusal: Refusal) -> Refusal:
    """By default a database logs only the key of a row that it deletes."""
    return Refusal(refusal.reason, refusal.detail + _WHOLE_ROWS)


def events_of_change(reader: MappingReader, change: Row, row: Fields) -> Parts:
    """`row` is the change's fields, with what is beside the value."""
    if change.operation == DELETE:
        return _with_own_ids(_of_delete(reader, change, row), change)
    parts = reader.events_in(row)
    if change.operation == SNAPSHOT:
        return [each | {"backfill": True} if isinstance(each, dict) else each for each in parts]
    if change.operation != UPDATE:
        return parts
    if change.before and reader.wants(old_row := row | change.before):
        parts = _difference(reader.events_in(old_row), parts, reader.mapping.type == ADDED)
    return _with_own_ids(parts, change)


def _of_delete(reader: MappingReader, change: Row, row: Fields) -> Parts:
    mapping = reader.mapping
    as_type = mapping.on_delete or (REMOVED if mapping.type == ADDED else None)
    # The row's own time is when it was written, not when it was deleted.
    time = change.source.get("ts_ms") if isinstance(change.source, dict) else None
    parts: Parts = []
    for part in reader.events_in(row, as_type):
        if isinstance(part, Refusal):
            part = of_deleted_row(part)
        elif isinstance(part, dict) and mapping.time and type(time) is int:
            part = part | {"time": time}
        parts.append(part)
    return parts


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
