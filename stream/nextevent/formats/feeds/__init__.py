"""One decoder for the records of files, Kafka and HTTP, whichever tool wrote them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from nextevent.decoding import EventDecoder, explain
from nextevent.events import Decoded, Event, Original, Refusal
from nextevent.formats.feeds import cloudevents, fhir, ga4, segment, standard_rows
from nextevent.formats.feeds.fields import Fields, Translation
from nextevent.settings import Settings

Headers = Iterable[tuple[str, bytes | None]]

_ADAPTERS: dict[str, tuple[Callable[[Fields], bool], Callable[[Fields, Settings], Translation]]] = {
    "cloudevents": (cloudevents.recognises, cloudevents.translate),
    "fhir": (fhir.recognises, fhir.translate),
    "segment": (segment.recognises, segment.translate),
    "ga4": (ga4.recognises, ga4.translate),
    "omop": (standard_rows.is_omop, standard_rows.translate),
    "sdtm": (standard_rows.is_sdtm, standard_rows.translate),
}
_CONFLUENT_BYTES = 5
_BINARY = Refusal(
    "unsupported-format",
    "The record has Confluent's framing around Avro or Protobuf. Send JSON, or JSON Schema.",
)
_read_object = msgspec.json.Decoder(dict[str, Any]).decode


class FeedDecoder:
    """Native events are always understood, since `publish` and the API write them to any topic."""

    def __init__(self, settings: Settings) -> None:
        self.formats: set[str] = set()
        """Those that it has met, native events aside."""
        self.longest = max(settings.records.max_event_bytes, settings.records.max_bundle_bytes)
        self._settings = settings
        self._native = EventDecoder(settings)
        self._adapters = {
            n: each for n, each in _ADAPTERS.items() if settings.records.format in ("auto", n)
        }

    def decode(self, data: bytes | None, headers: Headers = ()) -> Event | list[Decoded]:
        """A plain native event comes alone, so that the usual case makes no list."""
        if headers and (attributes := cloudevents.attributes_in(headers)):
            return self._adapted(data or b"{}", attributes)
        event = self._native.decode(data)
        # A CloudEvent can pass for a native event that lacks its data.
        if type(event) is Event and b'"specversion"' not in (data or b""):
            return event
        return (data and self._adapted(data, {})) or [event]

    def decode_record(self, record: Original) -> Event | list[Decoded]:
        if record.length > len(record.data):
            return [self._native.too_large(record.length)]
        return self.decode(record.data)

    def _adapted(self, data: bytes, attributes: Mapping[str, str]) -> list[Decoded]:
        """Empty if no adapter knows the record."""
        if data[0] == 0 and len(data) > _CONFLUENT_BYTES:
            if not (data := data[_CONFLUENT_BYTES:].lstrip()).startswith(b"{"):
                return [_BINARY]
            if not attributes:
                return [found] if isinstance(found := self.decode(data), Event) else found
        is_bundle = b'"Bundle"' in data and len(data) <= self.longest
        if refusal := self._native.check_envelope(data, any_size=is_bundle):
            return [refusal]
        try:
            fields = _read_object(data.removeprefix(b"\xef\xbb\xbf"))
        except (msgspec.DecodeError, RecursionError) as error:
            return [explain(error, data)] if attributes else []
        if attributes:
            return self._translated("cloudevents", {**attributes, "data": fields})
        for name, (recognises, _) in self._adapters.items():
            if recognises(fields) or self._settings.records.format == name:
                return self._translated(name, fields)
        return []

    def _translated(self, name: str, fields: Fields) -> list[Decoded]:
        self.formats.add(name)
        try:
            made = list(_ADAPTERS[name][1](fields, self._settings))
        except msgspec.ValidationError as error:
            made = [Refusal("invalid-field", f"{str(error)[:200]}. Send a {name} record.")]
        # What an adapter makes is held to the same rules as a native event.
        checked = [self._native.convert(each) if isinstance(each, dict) else each for each in made]
        return [replace(e, is_native=False) if isinstance(e, Refusal) else e for e in checked]
