"""One decoder for the records of files, Kafka and HTTP, whichever tool wrote them.

Each feed is a `Format` in a file of this folder, and the decoder knows them only through the
registry. Native events are always understood, since `publish` and the API write them to any topic.
Decoding never raises: every record gives at least one event, refusal or skip.
"""

import codecs
from contextlib import suppress
from pathlib import Path

import msgspec

from nextevent.decoding import EventDecoder, explain
from nextevent.events import Decoded, Event, Original, Refusal
from nextevent.formats.feeds.parts import checked, original_of_part, with_originals
from nextevent.formats.format import Fields, Format, Headers, JsonFormat, TextFormat, Translation
from nextevent.formats.registry import FORMATS, format_class
from nextevent.settings import InputSettings

__all__ = ["FeedDecoder", "Headers", "original_of_part", "with_originals"]

# Confluent's serialisers put a zero byte and a four-byte schema id before the value.
_FRAMING_BYTES = 5
_BINARY = Refusal(
    "unsupported-format",
    "The record has Confluent's framing around Avro or Protobuf. Send JSON, or JSON Schema.",
)
_read_object = msgspec.json.Decoder(Fields).decode


class FeedDecoder:
    """Tries a record as a native event, and then offers it to each format in turn."""

    def __init__(self, settings: InputSettings) -> None:
        self._native = EventDecoder(settings.records)
        self._max_id_bytes = settings.records.max_id_bytes
        self._chosen = settings.records.format
        formats: dict[str, Format] = {name: format_class(name)(settings) for name in FORMATS}
        self._formats = {n: each for n, each in formats.items() if isinstance(each, JsonFormat)}
        self._text_formats = {
            name: each
            for name, each in formats.items()
            if isinstance(each, TextFormat) and self._chosen in ("auto", name)
        }
        self._markers = [each.marker for each in self._formats.values() if each.marker]
        self.seen: dict[str, Format] = {}
        """The formats of the records so far, by name."""
        self.max_bytes = max(each.max_bytes for each in formats.values())
        """No format accepts a larger record."""

    def decode(self, data: bytes | None, headers: Headers = ()) -> Event | list[Decoded]:
        """A plain native event comes alone, so that the usual case makes no list."""
        if headers:
            headers = tuple(headers)  # Each format reads them.
            for name, each in self._formats.items():
                if header_fields := each.fields_in_headers(headers):
                    return self._decode_body(name, header_fields, data or b"{}")
        event = self._native.decode(data)
        if not data:
            return [event]
        if type(event) is Event:
            # `any` and `in` would each cost more than the search, for every event.
            for marker in self._markers:
                if data.find(marker) >= 0:
                    break
            else:
                return event
        return self._decode_foreign(data) or [event]

    def decode_record(self, record: Original) -> Event | list[Decoded]:
        """As `decode`, for a record of which only the start may have been kept."""
        if record.length > len(record.data):
            return [self._native.too_large(record.length)]
        return self.decode(record.data)

    def checked(self, parts: Translation) -> list[Decoded]:
        """Hold what a format made of one record to the rules of native events."""
        return checked(parts, self._native, self._max_id_bytes)

    def catalogue_beside(self, path: Path) -> Path | None:
        """The file next to this one that names its items, by any format's convention."""
        found = (each.catalogue_beside(path) for each in self._formats.values())
        return next(filter(None, found), None)

    def text_format_of(self, start: bytes) -> TextFormat | None:
        """The format of a file that starts so, if it is one with a syntax of its own."""
        return next((each for each in self._text_formats.values() if each.recognises(start)), None)

    def survey(self, record: Original) -> None:
        """Show a record to the formats before any is decoded. Its faults come out later."""
        data = record.data
        wanting = [each for each in self._formats.values() if each.may_explain_others(data)]
        if not wanting or self._check_envelope(data):
            return
        with suppress(msgspec.DecodeError, RecursionError):
            fields = _read_object(data.removeprefix(codecs.BOM_UTF8))
            for each in wanting:
                if each.recognises(fields):
                    each.survey(fields)

    def _decode_foreign(self, data: bytes) -> list[Decoded]:
        """Empty if no format claims the record, so that the native decoder's verdict stands."""
        if _is_framed(data):
            if (value := _unframed(data)) is None:
                return [_BINARY]
            found = self.decode(value)
            return [found] if isinstance(found, Event) else found
        for name, text_format in self._text_formats.items():
            if text_format.recognises(data):
                self.seen[name] = text_format
                if len(data) > text_format.max_bytes:
                    return [self._native.too_large(len(data))]
                return self.checked(text_format.events_in(data))
        if refusal := self._check_envelope(data):
            return [refusal]
        try:
            record = _read_object(data.removeprefix(codecs.BOM_UTF8))
        except (msgspec.DecodeError, RecursionError):
            return []
        for name, each in self._formats.items():
            if self._chosen == name or (self._chosen == "auto" and each.recognises(record)):
                return self._translate(name, record)
        return []

    def _decode_body(self, name: str, header_fields: Fields, data: bytes) -> list[Decoded]:
        """Decode a record that a format has claimed by its headers."""
        value = _unframed(data) if _is_framed(data) else data
        if value is None:
            return [_BINARY]
        if refusal := self._check_envelope(value):
            return [refusal]
        try:
            body = _read_object(value.removeprefix(codecs.BOM_UTF8))
        except (msgspec.DecodeError, RecursionError) as error:
            return [explain(error, value)]
        return self._translate(name, self._formats[name].with_body(header_fields, body))

    def _check_envelope(self, data: bytes) -> Refusal | None:
        any_size = self._native.is_too_large(data) and any(
            len(data) <= each.max_bytes and each.may_be_large(data)
            for each in self._formats.values()
        )
        return self._native.check_envelope(data, any_size=any_size)

    def _translate(self, name: str, record: Fields) -> list[Decoded]:
        self.seen[name] = self._formats[name]
        try:
            return self.checked(self._formats[name].events_in(record))
        except msgspec.ValidationError as error:
            detail = f"{str(error)[:200]}. Send a {name} record."
            return [Refusal("invalid-field", detail, is_native=False)]


def _is_framed(data: bytes) -> bool:
    return data[0] == 0 and len(data) > _FRAMING_BYTES


def _unframed(data: bytes) -> bytes | None:
    """The JSON object inside Confluent's framing, or None if something else is there."""
    value = data[_FRAMING_BYTES:].lstrip()
    return value if value.startswith(b"{") else None
