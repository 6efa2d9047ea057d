"""One decoder for the records of files, Kafka and HTTP, whichever tool wrote them.

Each feed is a `Format`, which the decoder knows only through settings/registry.py. It reads those
that the domain's `Sources` name. The others are only recognised, so that a refusal can name the
cure. Native events are always understood, since `publish` and the API write them to any topic.
Decoding never raises: every record gives at least one event, refusal or skip.
"""

from collections.abc import Sequence
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

import msgspec

from nextevent.core.decoding import EventDecoder
from nextevent.core.domain import domain_of
from nextevent.core.events import Decoded, Event, Original, Refusal
from nextevent.io.feeds.cloudevents import attributes_in, structured
from nextevent.io.feeds.envelopes import DELETE, SNAPSHOT, Row, unwrapped
from nextevent.io.feeds.fields import Unset, isolated, left_out, with_native_time, without_unset
from nextevent.io.feeds.mapping import Mappings
from nextevent.io.feeds.mapping.changes import DELETED
from nextevent.io.feeds.opening import Carrier, Opener
from nextevent.io.feeds.parts import checked, original_of_part, with_originals
from nextevent.io.feeds.serialised import Schemas
from nextevent.io.feeds.serialised.framing import framed, id_header
from nextevent.io.format import Fields, Format, Headers, JsonFormat, TextFormat, Translation
from nextevent.settings import InputSettings
from nextevent.settings.registry import COMMON_FEEDS, FEEDS, FEEDS_BY_PROFILE

__all__ = ["FeedDecoder", "Headers", "original_of_part", "with_originals"]

_TOMBSTONE = left_out("tombstone", "it has no row")
_OTHER_TOPICS = Refusal(
    "missing-field",
    "The record is no event, and every mapping is for other topics. "
    "Add a [[mapping]] for this topic; or, for files and requests, one without `topics`.",
)


class FeedDecoder:
    """Tries a record as a native event, and then offers it to the mappings and to each format.

    `topic` chooses among the mappings. With `schemas`, fetch a record's before decoding it.
    """

    def __init__(
        self, settings: InputSettings, topic: str | None = None, schemas: Schemas | None = None
    ) -> None:
        sources = domain_of(settings.subjects).sources()
        event_class = sources.event_class
        self._native = EventDecoder(settings.records, event_class)
        self._native_fields = frozenset(event_class.__struct_encode_fields__)
        self._max_id_bytes = settings.records.max_id_bytes
        self._chosen = settings.records.format
        own = {**COMMON_FEEDS, **sources.feeds}
        self._other_profiles = {
            name: profile
            for profile, feeds in FEEDS_BY_PROFILE.items()
            for name in feeds.keys() - own
        }
        paths = own | FEEDS  # In this order, since a record may pass for two.
        formats: dict[str, Format] = {n: resolve_name(path)(settings) for n, path in paths.items()}
        self._formats = {n: each for n, each in formats.items() if isinstance(each, JsonFormat)}
        self._text_formats = {
            name: each
            for name, each in formats.items()
            if isinstance(each, TextFormat) and self._chosen in ("auto", name)
        }
        self._markers = [each.marker for each in self._formats.values() if each.marker]
        self.opener = Opener(self._native, schemas, self._may_be_large)
        self.mappings = Mappings(settings, topic)
        if self.mappings.readers:
            # A company's record may pass for a native event too. Every record has this marker.
            self._markers = [b""]
        self.seen: dict[str, Format] = {}
        """The formats of the records so far, by name."""
        self.max_bytes = max(each.max_bytes for each in formats.values())
        """No format accepts a larger record."""

    def decode(
        self, data: bytes | None, headers: Headers = (), carrier: Carrier | None = None
    ) -> Event | list[Decoded]:
        """A plain native event comes alone, so that the usual case makes no list."""
        if headers:
            headers = tuple(headers)  # They are read more than once.
            if attributes_in(headers) or id_header(headers, "value"):
                return self._decode_foreign(data or b"{}", headers, carrier, None)
        event = self._native.decode(data)
        if not data:
            return [_TOMBSTONE if data is None and self.mappings.readers else event]
        if isinstance(event, Event):
            # `any` and `in` would each cost more than the search, for every event.
            for marker in self._markers:
                if data.find(marker) >= 0:
                    break
            else:
                return event
        return self._decode_foreign(data, headers, carrier, event)

    def decode_record(self, record: Original) -> Event | list[Decoded]:
        """As `decode`, for a record of which only the start may have been kept."""
        if record.length > len(record.data):
            return [self._native.too_large(record.length)]
        return self.decode(record.data)

    def checked(self, parts: Translation, cure: str = "") -> list[Decoded]:
        """Hold what a format made of one record to the rules of native events."""
        return checked(isolated(parts, cure), self._native, self._max_id_bytes)

    def doubt_about(self, header: Sequence[str]) -> str | None:
        """What to say of a table with this header, if it is one that another profile reads."""
        for name, each in self._formats.items():
            is_foreign = each.has_tables and name in self._other_profiles
            if is_foreign and each.recognises(dict.fromkeys(header)):
                return f"it looks like {name}. Pass --profile {self._other_profiles[name]} for that"
        return None

    def text_format_of(self, start: bytes) -> TextFormat | None:
        """The format of a file that starts so, if it is one with a syntax of its own."""
        return next((each for each in self._text_formats.values() if each.recognises(start)), None)

    def survey(self, record: Original) -> None:
        """Show a record to the formats before any is decoded. Its faults come out later."""
        data = record.data
        wanting = [each for each in self._formats.values() if each.may_explain_others(data)]
        if not wanting or isinstance(fields := self.opener.value(data), Refusal):
            return
        with suppress(msgspec.DecodeError, RecursionError):
            for each in wanting:
                if each.recognises(fields):
                    each.survey(fields)

    def _decode_foreign(
        self, data: bytes, headers: Headers, carrier: Carrier | None, as_is: Event | Refusal | None
    ) -> list[Decoded]:
        """`as_is` is the native decoder's verdict on the bytes, or None if headers overrule it."""
        # 1. Formats with a syntax of their own.
        for name, text_format in self._text_formats.items():
            if as_is and text_format.recognises(data):
                if len(data) > text_format.max_bytes:
                    return [self._native.too_large(len(data))]
                return self._translated(name, data)

        # 2. Parse it, and take off its envelopes.
        is_bare = as_is is not None and framed(data, ()) is None
        record = self.opener.value(data, headers)
        if isinstance(record, Refusal):
            return [as_is if as_is and is_bare else record]
        row = Row(record) if isinstance(as_is, Event) else unwrapped(record)
        if (fields := row.fields) is None:
            return [_TOMBSTONE]
        native = as_is if as_is and is_bare and fields is record else self._as_native(row)

        # 3. The company's mappings. What `publish` and the API write is never theirs.
        is_plain = fields.keys() <= self._native_fields and not row.operation
        is_ours = isinstance(native, Event) and is_plain
        misfit = None
        if self.mappings.readers and not is_ours and not self._native.is_too_large(data):
            if isinstance(beside := self._beside(headers, carrier), Refusal):
                return [beside]
            if isinstance(mapped := self.mappings.events_in(row, beside), list):
                self.seen["mapped"] = self.mappings
                return self.checked(iter(mapped))
            misfit = msgspec.structs.replace(mapped, is_native=False)
        if row.operation == DELETE:
            return [misfit or DELETED]

        # 4. Other tools' formats.
        if not is_bare:
            fields = without_unset(fields)
        if headers and (attributes := attributes_in(headers)):
            return self._translated("cloudevents", structured(attributes, fields))
        for name, each in self._formats.items():
            if isinstance(native, Event) and not (each.marker and each.recognises(fields)):
                continue
            if self._chosen == name or (self._chosen == "auto" and each.recognises(fields)):
                return self._translated(name, fields)

        # 5. Nobody's. Unless it was meant as a native event, a mapping says best what it lacks.
        if isinstance(native, Event) or native.reason == "too-large" or "subject" in fields:
            return [native]
        return [misfit or (_OTHER_TOPICS if self.mappings.settings.records.mapping else native)]

    def _as_native(self, row: Row) -> Event | Refusal:
        """A schema gives every field, where JSON would have left out those that say nothing."""
        fields = {
            name: value
            for name, value in (row.fields or {}).items()
            if value is not None and not (isinstance(value, Unset) and name in ("time", "quantity"))
        }
        if row.operation == SNAPSHOT:
            fields["backfill"] = True
        return self._native.convert(with_native_time(without_unset(fields)))

    def _beside(self, headers: Headers, carrier: Carrier | None) -> Fields | Refusal:
        """What a mapping can name outside the value."""
        texts = {name: (value or b"").decode(errors="replace") for name, value in headers}
        if carrier is None:
            return {"$headers": texts}
        key = self.opener.key(carrier.key, headers) if self.mappings.needs_key else None
        if isinstance(key, Refusal):
            return key
        return {"$headers": texts, "$key": key, "$timestamp": carrier.timestamp}

    def _may_be_large(self, data: bytes) -> bool:
        return any(
            len(data) <= each.max_bytes and each.may_be_large(data)
            for each in self._formats.values()
        )

    def _translated(self, name: str, record: Any) -> list[Decoded]:
        feed = self.seen[name] = self._formats.get(name) or self._text_formats[name]
        if profile := self._other_profiles.get(name):
            detail = f"This is a {name} record. Pass --profile {profile} to read it."
            return [Refusal("unsupported-format", detail, is_native=False)]
        return self.checked(feed.events_in(record), f"Send a {name} record.")
