"""Reads Avro with fastavro, by the writer's schema, so no version of it can hide a field.

A renamed field also appears under its aliases, which keeps a mapping right across the change.
fastavro has no limits of its own, so the two kinds of schema that let a few bytes cost without
bound are dealt with here: arrays of things that take no bytes, and types that contain themselves.
"""

import json
from contextlib import suppress
from io import BytesIO
from typing import Any
from uuid import UUID

import fastavro
from fastavro import _read_py
from fastavro.read import LOGICAL_READERS

from nextevent.io.feeds.envelopes import NANOSECONDS_IN, decimal_text, time_text
from nextevent.io.feeds.serialised.schema import SchemaText, bytes_as_text

_OURS = "nextevent"
_NANOSECONDS_IN = NANOSECONDS_IN | {
    f"{local}timestamp-{name}": nanoseconds
    for local in ("", "local-")
    for name, nanoseconds in (("millis", 10**6), ("micros", 1000), ("nanos", 1))
}
_NANOSECONDS_IN["date"] = NANOSECONDS_IN["io.debezium.time.Date"]


def _read_logical(value: Any, schema: Any, _reader_schema: Any) -> Any:
    """Never raises. fastavro's own readers fail a whole record for one value that is odd."""
    name = schema[_OURS]
    if isinstance(value, int) and name in _NANOSECONDS_IN:
        return time_text(value, _NANOSECONDS_IN[name], name)
    if isinstance(value, bytes) and name == "decimal":
        return decimal_text(value, scale) if type(scale := schema.get("scale", 0)) is int else None
    with suppress(ValueError):
        return str(UUID(value)) if isinstance(value, str) and name == "uuid" else value
    return value


for _kind in ("int", "long", "bytes", "fixed", "string"):
    LOGICAL_READERS[f"{_kind}-{_OURS}"] = _read_logical


class AvroReader:
    """Creating one raises ValueError for a schema that cannot be used."""

    def __init__(self, schema: SchemaText, max_depth: int) -> None:
        self._max_depth = max_depth
        self._aliases: dict[tuple[str, ...], dict[str, str]] = {}
        """By the field names of a record type: the field behind each alias."""
        self._named: dict[str, Any] = {}
        self._is_empty: dict[str, bool] = {}
        self._is_recursive = False
        try:
            for text in (*schema.references.values(), schema.text):
                own: dict[str, Any] = dict(self._named)
                parsed = fastavro.parse_schema(json.loads(text, object_hook=_lenient), own)
                self._named |= own
            self._survey(parsed, ())
        except Exception as error:  # fastavro's errors have no common root.
            raise ValueError(str(error)) from None
        if self._is_recursive:  # An alias would double the record at every level.
            self._aliases = {}
        # Only a record carries the named types that it was parsed with.
        wrapper = {"type": "record", "name": "_", "fields": [{"name": "value", "type": parsed}]}
        self._schema = wrapper | {"__fastavro_parsed": True, "__named_schemas": self._named}

    def __call__(self, body: bytes) -> Any:
        # The compiled reader would overflow the C stack, where this one raises RecursionError.
        read: Any = (_read_py if self._is_recursive else fastavro).schemaless_reader
        stream = BytesIO(body)
        try:
            value = read(stream, self._schema, handle_unicode_errors="backslashreplace")["value"]
        except RecursionError:
            raise
        except Exception as error:
            raise ValueError(type(error).__name__) from None
        if stream.read(1):
            raise ValueError("bytes are left over")
        return self._plain(value, self._max_depth)

    def _survey(self, schema: Any, within: tuple[str, ...]) -> bool:
        """Notes aliases and recursion. Returns whether the type's values take no bytes."""
        if isinstance(schema, list):
            for branch in schema:
                self._survey(branch, within)
            return False
        if isinstance(schema, str):
            if schema in within:
                self._is_recursive = True
                return False
            if schema in self._is_empty or schema not in self._named:
                return self._is_empty.get(schema, schema == "null")
            return self._survey(self._named[schema], within)
        kind = schema["type"]
        if kind in ("record", "error"):
            name, fields = schema["name"], schema["fields"]
            aliases = {old: each["name"] for each in fields for old in each.get("aliases", ())}
            if aliases:
                self._aliases[tuple(each["name"] for each in fields)] = aliases
            empties = [self._survey(each["type"], (*within, name)) for each in fields]
            self._is_empty[name] = all(empties)
            return all(empties)
        if kind == "array" and self._survey(schema["items"], within):
            raise ValueError("it has an array whose elements hold nothing")
        if kind == "map":
            self._survey(schema["values"], within)
        return bool(kind == "null" or (kind == "fixed" and not schema["size"]))

    def _plain(self, value: Any, depth_left: int) -> Any:
        if isinstance(value, dict | list):
            if not depth_left:
                raise RecursionError
            if isinstance(value, list):
                return [self._plain(each, depth_left - 1) for each in value]
            # Debezium's VariableScaleDecimal.
            if type(value.get("scale")) is int and type(value.get("value")) is bytes:
                return decimal_text(value["value"], value["scale"])
            fields = {name: self._plain(each, depth_left - 1) for name, each in value.items()}
            if self._aliases and (aliases := self._aliases.get(tuple(fields))):
                return {old: fields[name] for old, name in aliases.items()} | fields
            return fields
        return bytes_as_text(value) if isinstance(value, bytes) else value


def _lenient(node: dict[str, Any]) -> dict[str, Any]:
    """A part of a schema, less what fastavro would judge although no byte depends on it."""
    node.pop("default", None)
    if name := node.get("logicalType") or node.get("connect.name"):
        return node | {"logicalType": _OURS, _OURS: str(name)}
    return node
