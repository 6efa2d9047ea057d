"""Takes off the envelopes of Kafka Connect and Debezium, to leave the row that they carry.

Connect's JSON converter writes `{"schema": ..., "payload": ...}`, and only that schema says which
numbers are times and which texts are decimals. Debezium writes a row's change as `op`, `before` and
`after`. Unwrapping never raises: a value that does not fit its schema is left as it is.
"""

from base64 import b64decode, b64encode
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from hashlib import md5
from typing import Any, NamedTuple
from uuid import UUID

from nextevent.io.format import Fields

SNAPSHOT = "r"
UPDATE = "u"
DELETE = "d"
# A truncation and a logical message have no row.
_OPERATIONS = "c", SNAPSHOT, UPDATE, DELETE, "t", "m"

NANOSECONDS_IN = {
    "org.apache.kafka.connect.data.Date": 86_400 * 10**9,
    "org.apache.kafka.connect.data.Timestamp": 10**6,
    "io.debezium.time.Date": 86_400 * 10**9,
    "io.debezium.time.Timestamp": 10**6,
    "io.debezium.time.MicroTimestamp": 1000,
    "io.debezium.time.NanoTimestamp": 1,
}
"""By the name of a type whose values count from 1970: its unit."""
_IN_UTC = "org.apache.kafka.connect.data.Timestamp", "timestamp-"
"""How the names of instants start. The others count a wall clock, in a zone that is not given."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MOST_DECIMAL_BYTES = 128
# What stands for a large value that an update left alone and the database did not log: as text, as
# bytes in JSON, and in arrays of these, of UUIDs and of integers.
_MARK = b"__debezium_unavailable_value"
_MARKS = _MARK.decode(), b64encode(_MARK).decode(), str(UUID(md5(_MARK).hexdigest(), version=3))
_UNAVAILABLE = (*_MARKS, *([each] for each in _MARKS), list(_MARK), {_MARKS[0]: _MARKS[0]})


class Row(NamedTuple):
    """What a record says, outside its envelopes."""

    fields: Fields | None
    """For a delete, the row as it was. None for a tombstone, or a change that has no row."""
    operation: str | None = None
    """Debezium's `op`."""
    before: Fields | None = None
    source: Any = None
    """Debezium's account of where and when the change was made."""


def unwrapped(record: Fields) -> Row:
    """A record with no envelope comes back as the same object."""
    value = payload_of(record)
    if not isinstance(value, dict):
        return Row(None if value is None else record)
    operation = value.get("op")
    if operation in _OPERATIONS and ("after" in value or "before" in value or "source" in value):
        before, after = (_if_object(value.get(side)) for side in ("before", "after"))
        if before or after or operation in ("t", "m", DELETE):
            before = before and _available(before, None)
            row = (before or {}) if operation == DELETE else after and _available(after, before)
            return Row(row, operation, before, value.get("source"))
    # Debezium's ExtractNewRecordState has already unwrapped these, and left its marks.
    value = _available(value, None)
    if value.get("__deleted") in ("true", True):
        return Row(value, DELETE)
    return Row(value, value["__op"] if value.get("__op") in _OPERATIONS else None)


def payload_of(value: Any) -> Any:
    """What is in Connect's envelope, with its times and decimals as text; else the value itself."""
    if isinstance(value, dict) and value.keys() == {"schema", "payload"}:
        schema = value["schema"]
        if schema is None or isinstance(schema, dict):
            return _typed(value["payload"], schema)
    return value


def time_text(count: int, nanoseconds_each: int, name: str = "timestamp-") -> str | int:
    """ISO 8601, or the count itself if no date is so far away, as with PostgreSQL's infinity."""
    try:
        time = _EPOCH + timedelta(microseconds=count * nanoseconds_each // 1000)
    except OverflowError:
        return count
    return (time if name.startswith(_IN_UTC) else time.replace(tzinfo=None)).isoformat()


def decimal_text(unscaled: bytes, scale: int) -> str | None:
    """From big-endian two's complement. None for a size that no id or quantity has."""
    if len(unscaled) > _MOST_DECIMAL_BYTES or abs(scale) > _MOST_DECIMAL_BYTES:
        return None
    return format(Decimal(f"{int.from_bytes(unscaled, signed=True)}e{-scale}"), "f")


def _available(row: Fields, before: Fields | None) -> Fields:
    """A column that was not logged has its old value if that is known, and else is absent."""
    kept = {name: value for name, value in row.items() if value not in _UNAVAILABLE}
    if len(kept) == len(row):
        return row
    return {name: value for name, value in (before or {}).items() if name in row} | kept


def _if_object(value: Any) -> Fields | None:
    return value if isinstance(value, dict) else None


def _typed(value: Any, schema: Any) -> Any:
    # Each of these errors means a schema or a value that Connect would not have written.
    with suppress(AttributeError, KeyError, TypeError, ValueError, OverflowError):
        name = schema.get("name")
        if name in NANOSECONDS_IN and type(value) is int:
            return time_text(value, NANOSECONDS_IN[name], name)
        if name == "org.apache.kafka.connect.data.Decimal":
            return decimal_text(b64decode(value), int(schema["parameters"]["scale"]))
        if name == "io.debezium.data.VariableScaleDecimal":
            return decimal_text(b64decode(value["value"]), int(value["scale"]))
        if isinstance(value, list):
            return [_typed(each, schema["items"]) for each in value]
        if isinstance(value, dict):
            # Kept, since every element of an array needs it.
            if "by_field" not in schema:
                schema["by_field"] = {each["field"]: each for each in schema["fields"]}
            return {key: _typed(each, schema["by_field"].get(key)) for key, each in value.items()}
    return value
