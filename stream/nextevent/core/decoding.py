"""From native JSON to checked events.

Bad input never raises: it becomes a `Refusal`, which keeps its place in a batch. Size, encoding and
depth are checked before parsing, so no record costs more than its size warrants. The events that
feed formats make pass the same checks, through `convert`.
"""

import re
from collections.abc import Mapping
from itertools import accumulate

import msgspec
from msgspec.structs import replace

from nextevent.core.events import CLOSED, Event, GivenListing, Listing, Refusal, tidy
from nextevent.core.incoming import incoming
from nextevent.errors import UNREADABLE, InputError
from nextevent.settings import RecordSettings
from nextevent.text import without_mark

_STRINGS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
# A space at the start or the end of a string. A pattern that starts with a fixed byte is quickest.
_PADDED = re.compile(rb'"(?: |(?<= ")\s*[,}\]])').search
# Looking for one byte is many times quicker than that search, which most records can skip.
_SPACE = ord(" ")
_BACKSLASH = ord("\\")
_LONGEST_STORE = 256
_OPEN_ARRAY = ord("[")
# Parsing builds every object and array in one call, during which no other thread runs. Even a FHIR
# resource with only a subject and a code has more bytes than this for each.
_FEW_CONTAINERS = 2**17
_LEAST_CONTAINER_BYTES = 12
_NESTING = dict.fromkeys(b"[{", 1) | dict.fromkeys(b"]}", -1)
_NOT_BRACKETS = bytes(set(range(256)) - _NESTING.keys())


class EventDecoder:
    """Reads JSON events, and holds those of every feed to the same limits."""

    def __init__(self, settings: RecordSettings, event_class: type[Event] = Event) -> None:
        """`event_class` is the domain's. Listings can be read without one."""
        self._max_bytes = settings.max_event_bytes
        self._max_depth = settings.max_event_depth
        self._max_id_bytes = settings.max_id_bytes
        self._event_class = event_class
        self._incoming = incoming(event_class)
        self._decode = msgspec.json.Decoder(self._incoming.structs).decode

    def decode(self, data: bytes | None) -> Event | Refusal:
        if not data:
            return Refusal("null-record", "The record is empty. Send one JSON object.")
        if refusal := self.check_envelope(data):
            return refusal
        try:
            event = self._incoming.event_of(self._decode(data))
        except msgspec.DecodeError as error:
            if (bare := without_mark(data)) != data:
                return self.decode(bare)
            return explain(error, data)
        except RecursionError:
            return self._too_deep()
        # No identifier can be longer than the record that holds it.
        if len(data) > self._max_id_bytes or not data.isascii():
            return self.check(event)
        is_untidy = (_BACKSLASH in data and b"\\u" in data) or (_SPACE in data and _PADDED(data))
        return self.check(event) if is_untidy else event

    def convert(self, fields: Mapping[str, object]) -> Event | Refusal:
        """As `decode`, for fields that are already parsed.

        A `time` that is an `int` is in milliseconds: its format has worked that out.
        """
        try:
            event = self._incoming.event_of(msgspec.convert(fields, self._incoming.structs))
        except msgspec.ValidationError as error:
            return explain(error, b"")
        if type(time := fields.get("time")) is int and time != event.time:
            event = replace(event, time=time)
        return self.check(event)

    def check(self, event: Event) -> Event | Refusal:
        """Tidy the identifiers, and refuse an event that has one of the wrong length."""
        for field, name in self._incoming.identifiers:
            if (value := getattr(event, field)) is None:
                continue
            texts = []
            for given in (value,) if isinstance(value, str) else value:
                text = tidy(given, self._max_id_bytes)
                if not 0 < (size := len(text.encode())) <= self._max_id_bytes:
                    return Refusal(
                        "invalid-field",
                        f"`{name}` has {size} bytes. Send 1 to {self._max_id_bytes}, "
                        "or raise --max-id-bytes.",
                    )
                texts.append(text)
            tidied = texts[0] if isinstance(value, str) else tuple(texts)
            if tidied != value:
                event = replace(event, **{field: tidied})
        return event

    def decode_listings(self, data: bytes) -> list[Listing]:
        """One JSON listing or an array of them. Unlike an event, a bad one raises."""
        try:
            given = msgspec.json.decode(data, type=GivenListing | list[GivenListing])
        except UNREADABLE as error:
            raise InputError(f"{str(error)[:200]}. See schemas/catalogue.json.") from None
        listings = given if isinstance(given, list) else [given]
        items = tuple(str(each.item) for each in listings)
        checked = self.check(self._event_class(CLOSED, "-", items=items))
        if isinstance(checked, Refusal):
            raise InputError(checked.detail)
        return [
            Listing(
                item,
                each.name,
                each.category,
                each.price,
                each.available,
                _store_of(each),
                _tidied(each.group),
                _tidied(each.replaces),
                each.attributes or None,
            )
            for item, each in zip(checked.items or (), listings, strict=True)
        ]

    def is_too_large(self, data: bytes) -> bool:
        return len(data) > self._max_bytes

    def too_large(self, length: int) -> Refusal:
        return Refusal(
            "too-large",
            f"The record has {length} bytes. Send at most {self._max_bytes}, "
            "or raise --max-event-bytes.",
        )

    def _too_deep(self) -> Refusal:
        return Refusal(
            "too-deep",
            f"The JSON nests more than {self._max_depth} deep. "
            "Flatten it, or raise --max-event-depth.",
        )

    def check_envelope(self, data: bytes, any_size: bool = False) -> Refusal | None:
        """Refuse a record that is too large, not UTF-8 or too deep, without parsing it."""
        if len(data) > self._max_bytes and not any_size:
            return self.too_large(len(data))
        if not data.isascii():
            try:
                data.decode()
            except UnicodeDecodeError as error:
                return Refusal("invalid-utf8", f"Byte {error.start} is not UTF-8. Send UTF-8.")
        arrays = data.count(b"[") if _OPEN_ARRAY in data else 0
        containers = data.count(b"{") + arrays
        if containers > self._max_depth:
            if containers > _FEW_CONTAINERS and containers * _LEAST_CONTAINER_BYTES > len(data):
                return Refusal(
                    "too-large",
                    f"The record holds {containers:,} objects and arrays, with next to nothing in "
                    "them. Leave out the empty ones, or split it.",
                )
            brackets = _STRINGS.sub(b"", data).translate(None, _NOT_BRACKETS)
            if max(accumulate(map(_NESTING.__getitem__, brackets), initial=0)) > self._max_depth:
                return self._too_deep()
        return None


def _tidied(identifier: str | int | None) -> str | None:
    return None if identifier is None else tidy(str(identifier))[:1000]


def _store_of(listing: GivenListing) -> str | None:
    if listing.store is None:
        return None
    if not (store := tidy(str(listing.store)[:_LONGEST_STORE])):
        raise InputError("`store` is blank. Name the store, or leave it out to mean all of them.")
    return store


def explain(error: Exception, data: bytes) -> Refusal:
    """A parser's error as a refusal, with its reason and a cure."""
    # The message can quote the input, which may be long.
    message = str(error)[:200]
    if data.strip() == b"null":
        return Refusal("null-record", "The record is null. Send one JSON object.")
    if not isinstance(error, msgspec.ValidationError):
        return Refusal("invalid-json", f"{message}. Send one JSON object.")
    if message.startswith("Object missing required field"):
        return Refusal("missing-field", f"{message}. Add it.")
    if message.startswith("Invalid value") and str(error).endswith("`$.type`"):
        return Refusal("unknown-type", f"{message}. Use one of {', '.join(Event.meanings)}.")
    return Refusal("invalid-field", f"{message}. See schemas/event.json.")
