"""Google Analytics 4: rows of its BigQuery export, and Measurement Protocol requests.

The subject is the user if one is known, and otherwise the device. Signing in merges the device into
the user, so that a guest's cart is kept.
"""

from typing import Any

import msgspec
from msgspec import Struct, field

from nextevent.core.events import ADDED, CLOSED, MERGED, REMOVED, VIEWED
from nextevent.io.feeds.fields import OTHER_EVENT, Id, first_given, isolated, lacking
from nextevent.io.feeds.mapping.times import from_count
from nextevent.io.feeds.parts import order_lines
from nextevent.io.format import Fields, JsonFormat, Translation

_TYPES = {
    "add_to_cart": ADDED,
    "remove_from_cart": REMOVED,
    "purchase": CLOSED,
    "view_item": VIEWED,
}
_SIGN_INS = "login", "sign_up"
_CURE = "Send a ga4 record."


class _Item(Struct):
    item_id: Id = None
    item_name: Id = None
    quantity: float | None = None

    @property
    def item(self) -> Id:
        return first_given(self.item_id, self.item_name)


class _Bought(_Item):
    quantity: Any = None
    """An odd one is no reason to lose the order."""


class _Details(Struct):
    items: list[Any] | None = None
    transaction_id: Id = None


class _Event(Struct):
    name: str
    params: Fields = {}
    timestamp_micros: int | None = None


class _Record(Struct):
    """The fields of both shapes: a request has `events`, and a row has `event_name`."""

    user_id: Id = None
    user_pseudo_id: Id = None
    client_id: Id = None
    app_instance_id: Id = None
    timestamp_micros: int | None = None
    events: list[Any] = field(default_factory=list)
    event_name: str | None = None
    event_timestamp: int | None = None
    ecommerce: Fields | None = None
    batch_page_id: int | None = None
    batch_ordering_id: int | None = None
    batch_event_index: int | None = None

    def rank_at(self, microseconds: int) -> str | None:
        """Events that were sent together share a timestamp, and only these fields order them."""
        in_batch = self.batch_page_id, self.batch_ordering_id, self.batch_event_index
        if in_batch == (None, None, None) and not microseconds % 1000:
            return None
        return "".join(f"{each or 0:016}" for each in (microseconds % 1000, *in_batch))


class Ga4(JsonFormat):
    is_unordered = True

    def recognises(self, record: Fields) -> bool:
        has_user = not record.keys().isdisjoint(
            ("user_id", "user_pseudo_id", "client_id", "app_instance_id")
        )
        return has_user and ("event_name" in record or "events" in record)

    def events_in(self, record: Fields) -> Translation:
        parsed = msgspec.convert(record, _Record, strict=False)
        events = parsed.events
        if parsed.event_name:
            given = {name: value for name, value in (parsed.ecommerce or {}).items() if value}
            events = [_Event(parsed.event_name, record | given, parsed.event_timestamp)]
        if not events:
            raise lacking("event_name or events")
        for each in events:
            yield from isolated(_events(each, parsed), _CURE)


def _events(given: object, record: _Record) -> Translation:
    """One event for an order or a sign-in, or one for each item viewed, added or removed."""
    event = msgspec.convert(given, _Event, strict=False)
    user = first_given(record.user_id)
    device = first_given(record.user_pseudo_id, record.client_id, record.app_instance_id)
    subject = first_given(user, device)
    # Whatever the field's name says, senders also put milliseconds and seconds in it.
    count = event.timestamp_micros or record.timestamp_micros
    common: Fields = {"time": count and (from_count(count) or count // 1000)}
    common["rank"] = record.rank_at(count or 0)
    if event.name in _SIGN_INS and device not in (None, subject):
        yield common | {"type": MERGED, "subject": device, "into": subject}
        return
    if event.name not in _TYPES:
        yield OTHER_EVENT
        return
    details = msgspec.convert(event.params, _Details, strict=False)
    if subject is None:
        raise lacking("user_id, user_pseudo_id or client_id")
    common |= {"type": _TYPES[event.name], "subject": subject, "guest": user is None}
    if common["type"] == CLOSED:
        # Orders without an id are not repeats of each other.
        order = first_given(details.transaction_id)
        lines = [msgspec.convert(each, _Bought, strict=False) for each in details.items or ()]
        bought = order_lines([(line.item, line.quantity) for line in lines])
        yield common | bought | {"id": order and f"order:{order}"}
    elif common["type"] == VIEWED:
        # Pages send views with whatever they have, so one without a product is no fault.
        for each in details.items or [{}]:
            item = msgspec.convert(each, _Bought, strict=False).item
            yield OTHER_EVENT if item is None else common | {"item": item}
    else:
        for each in details.items or [{}]:
            yield from isolated(_cart_change(each, common), _CURE)


def _cart_change(given: object, common: Fields) -> Translation:
    line = msgspec.convert(given, _Item, strict=False)
    if line.item is None:
        raise lacking("item_id or item_name in items")
    yield common | {"item": line.item, "quantity": line.quantity}
