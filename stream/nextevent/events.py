"""Events: their JSON form, and the one checked form that every stage reads.

Nothing here raises on bad input. It becomes a `Refusal`, which keeps its place in the batch.
"""

import codecs
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import accumulate
from typing import Annotated, Any, ClassVar, Final, Literal, NamedTuple, TypeAlias, get_args

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from nextevent.errors import InputError
from nextevent.settings import Settings

Kind = Literal[
    "item-added",
    "item-removed",
    "basket-closed",
    "basket-abandoned",
    "basket-retracted",
    "subjects-merged",
    "subject-erased",
]
ADDED: Final = "item-added"
REMOVED: Final = "item-removed"
CLOSED: Final = "basket-closed"
ABANDONED: Final = "basket-abandoned"
RETRACTED: Final = "basket-retracted"
MERGED: Final = "subjects-merged"
ERASED: Final = "subject-erased"

Reason = Literal[
    "null-record",
    "too-large",
    "too-deep",
    "invalid-utf8",
    "invalid-json",
    "unknown-type",
    "missing-field",
    "invalid-field",
    "invalid-row",
    "unsupported-format",
    "basket-full",
]

Identifier = Annotated[
    Annotated[str, Meta(min_length=1)] | int,
    Meta(description="Text of 1 to 256 bytes. An integer is read as its decimal text."),
]
Quantity = Annotated[float, Meta(gt=0, le=1e15)]
# Anything may stand here, since only the clinical profile reads it, and only if it is text.
Description = Annotated[
    Any, Meta(description="Clinical profile: used where the catalogue is silent.")
]
_YEAR_10000 = 253_402_300_800_000
Time = Annotated[
    datetime | Annotated[float, Meta(gt=-_YEAR_10000, lt=_YEAR_10000)],
    Meta(description="RFC 3339 text, or milliseconds since the epoch."),
]


class _Incoming(Struct, tag_field="type", kw_only=True, frozen=True):
    kind: ClassVar[Kind]
    subject: Identifier
    basket: Identifier | None = None
    id: Identifier | None = None
    time: Time | None = None
    record: Annotated[
        Identifier | None, Meta(description="On a timeline: the source record that this states.")
    ] = None
    backfill: Annotated[bool, Meta(description="Learn it, but list and score nothing.")] = False


class ItemAdded(_Incoming, tag=ADDED, frozen=True):
    """Scores the list that was standing, and emits a new one."""

    kind = ADDED
    item: Identifier
    quantity: Quantity | None = None
    name: Description = None
    category: Description = None


class ItemRemoved(_Incoming, tag=REMOVED, frozen=True):
    """Takes a quantity out, by default all of it, and emits a new list."""

    kind = REMOVED
    item: Identifier
    quantity: Quantity | None = None


class BasketClosed(_Incoming, tag=CLOSED, frozen=True):
    """Learns the basket, or `items` if given, and emits its accuracy."""

    kind = CLOSED
    items: list[Identifier] | None = None


class BasketAbandoned(_Incoming, tag=ABANDONED, frozen=True):
    """Drops the open basket unlearned."""

    kind = ABANDONED


class BasketRetracted(_Incoming, tag=RETRACTED, frozen=True):
    """Unlearns a closed basket, by default the latest."""

    kind = RETRACTED


class SubjectsMerged(_Incoming, tag=MERGED, frozen=True):
    """Moves the subject's open baskets and history to another, as when a guest logs in."""

    kind = MERGED
    into: Identifier


class SubjectErased(_Incoming, tag=ERASED, frozen=True):
    """Removes everything stored about the subject."""

    kind = ERASED


Incoming = (
    ItemAdded
    | ItemRemoved
    | BasketClosed
    | BasketAbandoned
    | BasketRetracted
    | SubjectsMerged
    | SubjectErased
)


class Event(Struct, frozen=True, omit_defaults=True, gc=False):
    """A checked event, whatever its source.

    An add with `items` is a bundle: it stands for one plain add of each, and costs far less.
    The JSON of any other is a valid incoming event.
    """

    type: Kind
    subject: str
    basket: str | None = None
    item: str | None = None
    time: int | None = None
    id: str | None = None
    quantity: float | None = None
    items: tuple[str, ...] | None = None
    into: str | None = None
    record: str | None = None
    backfill: bool = False
    name: str | None = None
    category: str | None = None

    def singles(self) -> list["Event"]:
        if self.type != ADDED or self.items is None:
            return [self]
        return [replace(self, item=item, items=None) for item in self.items]


class Listing(Struct, frozen=True, omit_defaults=True, gc=False):
    """A checked `GivenListing`."""

    item: Annotated[str, Meta(min_length=1)]
    name: Annotated[str, Meta(max_length=1000)] | None = None
    category: Annotated[str, Meta(max_length=1000)] | None = None
    price: Annotated[float, Meta(ge=0, le=1e15)] | None = None
    available: bool | None = None

    def overlaid(self, newer: "Listing") -> "Listing":
        """This listing, with every field that the newer one gives."""
        return replace(self, **msgspec.to_builtins(newer))


class GivenListing(Listing, frozen=True):
    """What the catalogue says of an item. One that is not `available` is never recommended."""

    item: Identifier  # type: ignore[assignment]


class Refusal(Struct, frozen=True):
    """Why a record cannot be used."""

    reason: Reason
    detail: str
    is_native: bool = True
    """False for a part of a feed's record."""


class Skipped(Struct, frozen=True):
    """A sound record that says nothing about baskets, such as a page view."""

    reason: Literal["other-event"]


Decoded: TypeAlias = Event | Refusal | Skipped


class Original(NamedTuple):
    """A record as it arrived. `data` may be only the start of a long one."""

    origin: str
    data: bytes
    length: int


class Batch(NamedTuple):
    """Events in order, and the way back from an index to the record behind it."""

    events: Sequence[Decoded]
    original: Callable[[int], Original]
    has_whole_times: bool = False
    """Whether the events are in time order, and none of their times goes on in the next batch."""

    @classmethod
    def of(cls, events: Sequence[Event]) -> "Batch":
        """Events that came from no record."""
        return cls(events, lambda index: Original(f"event:{index}", b"", 0))

    def pieces(self, size: int) -> Iterator["Batch"]:
        for start in range(0, len(self.events), size):
            original = partial(lambda start, index: self.original(start + index), start)
            yield Batch(self.events[start : start + size], original)

    def only(self, indexes: Sequence[int]) -> "Batch":
        return Batch([self.events[n] for n in indexes], lambda n: self.original(indexes[n]))

    def as_backfill(self) -> "Batch":
        marked = [replace(e, backfill=True) if isinstance(e, Event) else e for e in self.events]
        return self._replace(events=marked)

    def unbundled(self, start: int = 0) -> "Batch":
        """The same events with no bundles, less the first `start`."""
        pairs = [
            (index, single)
            for index, event in enumerate(self.events)
            for single in (event.singles() if isinstance(event, Event) else [event])
        ][start:]
        singles = [event for _, event in pairs]
        return Batch(singles, lambda index: self.original(pairs[index][0]), self.has_whole_times)

    def unbundled_length(self) -> int:
        bundles = [e.items for e in self.events if type(e) is Event and e.items and e.type == ADDED]
        return len(self.events) - len(bundles) + sum(map(len, bundles))


_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_STRINGS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
# An escape, or a space at the start or the end of a string.
_UNTIDY = re.compile(rb'"(?: |(?<= ")\s*[,}\]])|\\u').search
_NESTING = dict.fromkeys(b"[{", 1) | dict.fromkeys(b"]}", -1)
_NOT_BRACKETS = bytes(set(range(256)) - _NESTING.keys())


def tidy(identifier: str) -> str:
    """Without the spaces around it, and with accents composed, so that twins are one."""
    return unicodedata.normalize("NFC", identifier.replace("\xa0", " ").strip(" "))


def epoch_milliseconds(time: datetime | float) -> int:
    """A time without an offset is taken as UTC."""
    if not isinstance(time, datetime):
        return int(time)
    return ((time if time.tzinfo else time.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND


class EventDecoder:
    """Reads JSON events and holds every source of events to the same limits."""

    def __init__(self, settings: Settings) -> None:
        self._max_bytes = settings.max_event_bytes
        self._max_depth = settings.max_event_depth
        self._max_id_bytes = settings.max_id_bytes
        self._decode = msgspec.json.Decoder(Incoming).decode

    def decode(self, data: bytes | None) -> Event | Refusal:
        if not data:
            return Refusal("null-record", "The record is empty. Send one JSON object.")
        if refusal := self.check_envelope(data):
            return refusal
        try:
            event = _flatten(self._decode(data))
        except msgspec.DecodeError as error:
            if data.startswith(codecs.BOM_UTF8):
                return self.decode(data.lstrip(codecs.BOM_UTF8))
            return explain(error, data)
        except RecursionError:
            return self._too_deep()
        # No identifier can be longer than the record that holds it.
        is_plain = len(data) <= self._max_id_bytes and data.isascii() and not _UNTIDY(data)
        return event if is_plain else self.check(event)

    def convert(self, fields: Mapping[str, object]) -> Event | Refusal:
        try:
            return self.check(_flatten(msgspec.convert(fields, Incoming)))
        except msgspec.ValidationError as error:
            return explain(error, b"")

    def check(self, event: Event) -> Event | Refusal:
        """Tidy the identifiers, and refuse an event that has one of the wrong length."""
        for field in ("subject", "basket", "item", "id", "items", "into", "record"):
            if (value := getattr(event, field)) is None:
                continue
            tidied = tidy(value) if isinstance(value, str) else tuple(map(tidy, value))
            if tidied != value:
                event = replace(event, **{field: tidied})
            for text in (tidied,) if isinstance(tidied, str) else tidied:
                if not 0 < (size := len(text.encode())) <= self._max_id_bytes:
                    return Refusal(
                        "invalid-field",
                        f"`{field}` has {size} bytes. Send 1 to {self._max_id_bytes}, "
                        "or raise --max-id-bytes.",
                    )
        return event

    def decode_listings(self, data: bytes) -> list[Listing]:
        """One JSON listing or an array of them. Unlike an event, a bad one raises."""
        try:
            given = msgspec.json.decode(data, type=GivenListing | list[GivenListing])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(f"{str(error)[:200]}. See schemas/catalogue.json.") from None
        listings = [
            Listing(tidy(str(each.item)), *msgspec.structs.astuple(each)[1:])
            for each in (given if isinstance(given, list) else [given])
        ]
        names = tuple(listing.item for listing in listings)
        if isinstance(refusal := self.check(Event(CLOSED, "-", items=names)), Refusal):
            raise InputError(refusal.detail)
        return listings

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
        if len(data) > self._max_bytes and not any_size:
            return self.too_large(len(data))
        if not data.isascii():
            try:
                data.decode()
            except UnicodeDecodeError as error:
                return Refusal("invalid-utf8", f"Byte {error.start} is not UTF-8. Send UTF-8.")
        if len(data.translate(None, _NOT_BRACKETS)) > self._max_depth:
            brackets = _STRINGS.sub(b"", data).translate(None, _NOT_BRACKETS)
            if max(accumulate(map(_NESTING.__getitem__, brackets), initial=0)) > self._max_depth:
                return self._too_deep()
        return None


def _flatten(incoming: Incoming) -> Event:
    subject = str(incoming.subject)
    basket = None if incoming.basket is None else str(incoming.basket)
    event_id = None if incoming.id is None else str(incoming.id)
    time = None if incoming.time is None else epoch_milliseconds(incoming.time)
    if type(incoming) is ItemAdded or type(incoming) is ItemRemoved:
        event = Event(
            incoming.kind, subject, basket, str(incoming.item), time, event_id, incoming.quantity
        )
    elif type(incoming) is BasketClosed and incoming.items is not None:
        items = tuple(map(str, incoming.items))
        event = Event(CLOSED, subject, basket, None, time, event_id, None, items)
    else:
        into = str(incoming.into) if type(incoming) is SubjectsMerged else None
        event = Event(incoming.kind, subject, basket, None, time, event_id, into=into)
    if type(incoming) is ItemAdded and (incoming.name or incoming.category):
        given = incoming.name, incoming.category
        name, category = (text[:1000] if isinstance(text, str) else None for text in given)
        event = replace(event, name=name, category=category)
    if incoming.backfill or incoming.record is not None:
        record = None if incoming.record is None else str(incoming.record)
        event = replace(event, backfill=incoming.backfill, record=record)
    return event


def explain(error: Exception, data: bytes) -> Refusal:
    # The message can quote the input, which may be long.
    message = str(error)[:200]
    if data.strip() == b"null":
        return Refusal("null-record", "The record is null. Send one JSON object.")
    if not isinstance(error, msgspec.ValidationError):
        return Refusal("invalid-json", f"{message}. Send one JSON object.")
    if message.startswith("Object missing required field"):
        return Refusal("missing-field", f"{message}. Add it.")
    if message.startswith("Invalid value") and str(error).endswith("`$.type`"):
        return Refusal("unknown-type", f"{message}. Use one of {', '.join(get_args(Kind))}.")
    return Refusal("invalid-field", f"{message}. See schemas/event.json.")
