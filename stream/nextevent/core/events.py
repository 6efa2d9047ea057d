"""Events, in the one checked form that the pipeline reads, whatever their source.

`Event` has the fields that every domain's events share, and a domain's subclass adds its own. A
field that senders may give says so with `Given`. The JSON decoder, its checks and the published
schemas all follow from that, so a new field is one line.

A record that cannot be used becomes a `Refusal` and keeps its place in the `Batch`, so that bad
input never stops the stream.
"""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, ClassVar, Final, Literal, NamedTuple, Self, TypeAlias

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

EventType = Literal[
    "item-added",
    "item-removed",
    "basket-closed",
    "basket-abandoned",
    "basket-retracted",
    "subjects-merged",
    "subject-erased",
    "list-shown",
    "subject-described",
    "item-viewed",
    "item-dismissed",
    "campaign-set",
    "campaign-deleted",
]
ADDED: Final = "item-added"
REMOVED: Final = "item-removed"
CLOSED: Final = "basket-closed"
ABANDONED: Final = "basket-abandoned"
RETRACTED: Final = "basket-retracted"
MERGED: Final = "subjects-merged"
ERASED: Final = "subject-erased"
SHOWN: Final = "list-shown"
DESCRIBED: Final = "subject-described"
VIEWED: Final = "item-viewed"
DISMISSED: Final = "item-dismissed"
CAMPAIGN_SET: Final = "campaign-set"
CAMPAIGN_DELETED: Final = "campaign-deleted"
ABOUT_CAMPAIGNS: Final = frozenset((CAMPAIGN_SET, CAMPAIGN_DELETED))
"""The types whose `subject` is a campaign's id."""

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
    "unknown-schema",
    "invalid-encoding",
    "basket-full",
    "forbidden",
]

Identifier = Annotated[
    Annotated[str, Meta(min_length=1)] | int,
    Meta(description="Text of 1 to 256 bytes. An integer is read as its decimal text."),
]
Quantity = Annotated[float, Meta(gt=0, le=1e15)]
YEAR_10000 = 253_402_300_800_000
Time = Annotated[
    datetime | Annotated[float, Meta(gt=-YEAR_10000, lt=YEAR_10000)],
    Meta(description="RFC 3339 text, or milliseconds or seconds since the epoch."),
]


_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
# The years 1989 to 2286. As milliseconds, these numbers would all be in the first months of 1970.
_SECONDS = range(600_000_000, 10_000_000_000)
MOST_CHARACTERS_A_BYTE = 1.5
"""Composing shrinks text no further than this: u and two accents make the two bytes of U+01D6."""


def tidy(identifier: str, max_bytes: int | None = None) -> str:
    """Without the spaces around it, and with accents composed, so that twins are one.

    Composing takes time in the square of a run of accents. So text that could not come within
    `max_bytes` is only trimmed, and is still too long afterwards.
    """
    trimmed = identifier.replace("\xa0", " ").strip(" ")
    if max_bytes is not None and len(trimmed) > MOST_CHARACTERS_A_BYTE * max_bytes:
        return trimmed
    return unicodedata.normalize("NFC", trimmed)


def epoch_milliseconds(time: datetime | float) -> int:
    """A time without an offset is taken as UTC, and a number as milliseconds or seconds.

    >>> epoch_milliseconds(1772359200.5) == epoch_milliseconds(1772359200500)
    True
    """
    if not isinstance(time, datetime):
        return round(1000 * time) if int(time) in _SECONDS else int(time)
    return ((time if time.tzinfo else time.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND


class Given(NamedTuple):
    """Marks a field of an event as one that senders may give, and says how."""

    written_as: Any
    """Its type in JSON."""
    convert: Callable[[Any], Any] | None = None
    """From that type to the field's own."""
    needed_in: tuple[str, ...] = ()
    optional_in: tuple[str, ...] = ()
    """The types of event that have it. If neither names any, it is optional in all."""
    is_identifier: bool = False
    """Whether it is one identifier or several, which are tidied and held to --max-id-bytes."""


def identifier(needed_in: tuple[str, ...] = (), optional_in: tuple[str, ...] = ()) -> Given:
    return Given(Identifier, str, needed_in, optional_in, is_identifier=True)


def identifiers(optional_in: tuple[str, ...]) -> Given:
    return Given(list[Identifier], lambda given: tuple(map(str, given)), (), optional_in, True)


def described(written_as: Any, description: str) -> Any:
    """The type, with a description for the schemas."""
    return Annotated[written_as, Meta(description=description)]


class Event(Struct, frozen=True, omit_defaults=True, gc=False):
    """What the events of all domains have.

    An add with `items` is a bundle: it stands for one plain add of each, and costs far less.
    Any other can be written `as_json`.
    """

    meanings: ClassVar[dict[str, str]] = {
        ADDED: "Scores the list that was standing, and emits a new one.",
        REMOVED: "Takes an item out again, and emits a new list.",
        CLOSED: "Learns the basket, or `items` if given, and emits its accuracy.",
        ABANDONED: "Drops the open basket unlearned.",
        RETRACTED: "Unlearns a closed basket, by default the latest.",
        MERGED: "Moves all that the subject has to another, as when a guest logs in.",
        ERASED: "Removes everything stored about the subject.",
        SHOWN: "Records an impression of a list. With `items`, only those were seen.",
        DESCRIBED: "States facts about the subject. What it leaves out stays.",
        VIEWED: "The subject looked at an item. That shapes its next lists, and is no purchase.",
        DISMISSED: "The subject is not offered the item again, unless it buys it.",
        CAMPAIGN_SET: "Sets the campaign whose id is `subject`.",
        CAMPAIGN_DELETED: "Deletes the campaign whose id is `subject`.",
    }
    """By type. A domain counts an event as ignored if it has no use for its type."""

    type: str
    subject: Annotated[str, identifier()]
    basket: Annotated[str | None, identifier()] = None
    item: Annotated[str | None, identifier(needed_in=(ADDED, REMOVED, VIEWED, DISMISSED))] = None
    time: Annotated[int | None, Given(Time, epoch_milliseconds)] = None
    id: Annotated[str | None, identifier()] = None
    items: Annotated[tuple[str, ...] | None, identifiers(optional_in=(CLOSED,))] = None
    into: Annotated[str | None, identifier(needed_in=(MERGED,))] = None
    backfill: Annotated[bool, Given(described(bool, "Learn it, but list and score nothing."))] = (
        False
    )
    rank: str | None = None
    """From a feed that has one: its order among the events of its time, when a file is sorted."""
    is_live: bool = False
    is_stamped: bool = False
    """Whether `time` is only that of its arrival. `arrival.as_live` sets these two."""

    @property
    def states(self) -> tuple[str | None, int | None]:
        """The source record that it is a version of, and that version, where domains have them."""
        return None, None

    @property
    def own_time(self) -> int | None:
        return None if self.is_stamped else self.time

    def as_json(self) -> bytes:
        """An incoming event that is read as this one was, before its arrival."""
        sent = self
        if self.is_live:
            sent = replace(self, time=self.own_time, is_live=False, is_stamped=False)
        if sent.time is None or sent.time not in _SECONDS:
            return msgspec.json.encode(sent)
        time = _EPOCH + sent.time * _MILLISECOND
        return msgspec.json.encode(msgspec.to_builtins(sent) | {"time": time})

    def singles(self) -> list[Self]:
        if self.type != ADDED or self.items is None:
            return [self]
        return [replace(self, item=item, items=None) for item in self.items]


MOST_ATTRIBUTES = 100
"""In one update, or one row of a file."""
LONGEST_ATTRIBUTE_NAME = 100
_Text = Annotated[str, Meta(max_length=1000)]
_Number = Annotated[float, Meta(ge=-1e18, le=1e18)]
Attribute: TypeAlias = (
    bool | _Number | _Text | Annotated[tuple[_Number | _Text, ...], Meta(max_length=250)]
)
AttributeName = Annotated[str, Meta(min_length=1, max_length=LONGEST_ATTRIBUTE_NAME)]


class Listing(Struct, frozen=True, omit_defaults=True, gc=False):
    """A checked `GivenListing`."""

    item: Annotated[str, Meta(min_length=1)]
    name: Annotated[str, Meta(max_length=1000)] | None = None
    category: Annotated[str, Meta(max_length=1000)] | None = None
    price: Annotated[float, Meta(ge=0, le=1e15)] | None = None
    available: bool | None = None
    store: Annotated[str, Meta(min_length=1)] | None = None
    """If given, its `price` and `available` hold for that store alone."""
    group: _Text | None = None
    """Shared by the sizes and variants of one product. An empty text is none."""
    replaces: _Text | None = None
    """The item that this one has taken the place of. An empty text is none."""
    attributes: dict[AttributeName, Attribute | None] | None = None
    """What requests can filter on. Each is set apart from the others, and null takes one away."""

    @property
    def key(self) -> str:
        """What it is about: the item, and after a NUL the store, if there is one."""
        return self.item if self.store is None else f"{self.item}\0{self.store}"

    def overlaid(self, newer: "Listing") -> "Listing":
        """This listing, with every field and attribute that the newer one gives."""
        given = {name: value for name, value in asdict(newer).items() if value is not None}
        if self.attributes and newer.attributes is not None:
            # Filters know no letter case, so the old spelling must not stay beside the new.
            said = {name.casefold() for name in newer.attributes}
            kept = {n: each for n, each in self.attributes.items() if n.casefold() not in said}
            given["attributes"] = kept | newer.attributes
        return replace(self, **given)


class GivenListing(Listing, frozen=True):
    """What the catalogue says of an item. One that is not `available` is never recommended."""

    item: Identifier  # type: ignore[assignment]
    store: Identifier | None = None  # type: ignore[assignment]
    group: _Text | int | None = None  # type: ignore[assignment]
    replaces: _Text | int | None = None  # type: ignore[assignment]


class Refusal(Struct, frozen=True):
    """Why a record cannot be used."""

    reason: Reason
    detail: str
    is_native: bool = True
    """False for a part of a feed's record."""
    parts: int = 1
    """How many bad parts of a feed's record it stands for."""


def basket_full(most_items: int) -> Refusal:
    return Refusal(
        "basket-full",
        f"A basket holds at most {most_items} distinct items. "
        "Close it sooner, or raise --max-basket-items.",
    )


class Skipped(Struct, frozen=True):
    """A sound record that says nothing about baskets, such as a page view."""

    reason: Literal["other-event"]
    what: str | None = None
    """Its type and why it is of no use, as "Observation: not flagged". Never the user's text."""


NEW_BASKET = ""
"""As the basket of a close: learn `items` apart from any open basket. No outside id is empty."""

Decoded: TypeAlias = Event | Refusal | Skipped


class Original(NamedTuple):
    """A record as it arrived. `data` may be only the start of a long one."""

    origin: str
    data: bytes
    length: int
    arrival: int | None = None
    """The timestamp of a Kafka record, in milliseconds."""


class Batch(NamedTuple):
    """Events in order, and the way back from an index to the record behind it."""

    events: Sequence[Decoded]
    original: Callable[[int], Original]
    has_whole_times: bool = False
    """Whether the events are in time order, and none of their times goes on in the next batch."""

    @classmethod
    def of(cls, events: Sequence[Decoded]) -> "Batch":
        """Events that came from no record."""
        return cls(events, lambda index: Original(f"event:{index}", b"", 0))

    def pieces(self, size: int) -> Iterator["Batch"]:
        return (self.piece(start, size) for start in range(0, len(self.events), size))

    def piece(self, start: int, size: int) -> "Batch":
        return Batch(self.events[start : start + size], lambda index: self.original(start + index))

    def only(self, indexes: Sequence[int]) -> "Batch":
        return Batch([self.events[n] for n in indexes], lambda n: self.original(indexes[n]))

    def as_backfill(self) -> "Batch":
        marked = [replace(e, backfill=True) if isinstance(e, Event) else e for e in self.events]
        return self._replace(events=marked)

    def unbundled(self, start: int = 0) -> "Batch":
        """The same events with no bundles, less the first `start`."""
        singles: list[Decoded] = []
        sources: list[int] = []
        for index, event in enumerate(self.events):
            singles += event.singles() if isinstance(event, Event) else [event]
            sources += [index] * (len(singles) - len(sources))
        return Batch(
            singles[start:], lambda n: self.original(sources[start + n]), self.has_whole_times
        )

    def unbundled_length(self) -> int:
        events = (each for each in self.events if isinstance(each, Event))
        bundles = [each.items for each in events if each.items and each.type == ADDED]
        return len(self.events) - len(bundles) + sum(map(len, bundles))
