"""From a record's bytes to the object in them, whether they are JSON or name a registry's schema.

The limits on size and depth hold for both. Nothing here raises or blocks.
"""

from collections.abc import Callable
from typing import Any, Protocol

import msgspec

from nextevent.core.decoding import EventDecoder, explain
from nextevent.core.events import Refusal
from nextevent.io.feeds.envelopes import payload_of
from nextevent.io.feeds.serialised import Schemas
from nextevent.io.feeds.serialised.framing import Side, framed
from nextevent.io.format import Fields, Headers
from nextevent.text import without_mark

_NO_REGISTRY = Refusal(
    "unsupported-format",
    "The record has Confluent's framing around Avro or Protobuf. "
    "Send it to a topic of a worker that has --schema-registry, or send JSON.",
)
_NO_OBJECT = Refusal("invalid-field", "The record is a single value or a list. Send one object.")
_BINARY_KEY = Refusal("invalid-utf8", "The key is not text. Send UTF-8, or map a field instead.")
_read_object = msgspec.json.Decoder(Fields).decode


class Carrier(Protocol):
    """The Kafka record that a value came in."""

    key: bytes | None
    timestamp: int | None


class Opener:
    """`may_be_large` says whether a format allows this JSON more than the usual size."""

    def __init__(
        self, native: EventDecoder, schemas: Schemas | None, may_be_large: Callable[[bytes], bool]
    ) -> None:
        self._native = native
        self._schemas = schemas
        self.has_registry = schemas is not None
        self._may_be_large = may_be_large

    def value(self, data: bytes, headers: Headers = ()) -> Fields | Refusal:
        inside = self._unframed(data, headers, "value")
        if not isinstance(inside, bytes):
            return inside if isinstance(inside, dict | Refusal) else _NO_OBJECT
        any_size = self._native.is_too_large(inside) and self._may_be_large(inside)
        if refusal := self._native.check_envelope(inside, any_size=any_size):
            return refusal
        try:
            return _read_object(without_mark(inside))
        except (msgspec.DecodeError, RecursionError) as error:
            return explain(error, inside)

    def key(self, data: bytes | None, headers: Headers) -> Any:
        """Text, what JSON or a schema makes of it, None, or a `Refusal`."""
        inside = self._unframed(data, headers, "key") if data else None
        if not isinstance(inside, bytes):
            return inside
        if refusal := self._native.check_envelope(inside):
            return _BINARY_KEY if refusal.reason == "invalid-utf8" else refusal
        try:
            is_json = inside.startswith((b"{", b'"'))
            return payload_of(msgspec.json.decode(inside)) if is_json else inside.decode()
        except (msgspec.DecodeError, RecursionError):
            return inside.decode()

    def _unframed(self, data: bytes, headers: Headers, side: Side) -> Any:
        if (record := framed(data, headers, side)) is None:
            return data
        if self._schemas is None:
            return record.body if record.body.lstrip().startswith(b"{") else _NO_REGISTRY
        is_json = record.body.startswith(b"{")
        if self._native.is_too_large(record.body) and not (is_json and self._may_be_large(data)):
            return self._native.too_large(len(data))
        return self._schemas.read(record)
