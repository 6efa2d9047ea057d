"""Google Analytics 4: rows of its BigQuery export, and Measurement Protocol requests."""

import msgspec
from msgspec import Struct, field

from nextevent.events import ADDED, CLOSED, MERGED, REMOVED
from nextevent.formats.feeds.fields import (
    OTHER_EVENT,
    Fields,
    Id,
    Translation,
    first_given,
    lacking,
)
from nextevent.settings import Settings

_TYPES = {"add_to_cart": ADDED, "remove_from_cart": REMOVED, "purchase": CLOSED}
_SIGN_INS = "login", "sign_up"


class _Item(Struct):
    item_id: Id = None
    item_name: Id = None
    quantity: float | None = None


class _Details(Struct):
    items: list[_Item] | None = None
    transaction_id: Id = None


class _Event(Struct):
    name: str
    params: Fields = {}
    timestamp_micros: int | None = None


class _Record(Struct):
    user_id: Id = None
    user_pseudo_id: Id = None
    client_id: Id = None
    app_instance_id: Id = None
    timestamp_micros: int | None = None
    events: list[_Event] = field(default_factory=list)
    event_name: str | None = None
    event_timestamp: int | None = None
    ecommerce: Fields | None = None


def recognises(record: Fields) -> bool:
    has_user = not record.keys().isdisjoint(
        ("user_id", "user_pseudo_id", "client_id", "app_instance_id")
    )
    return has_user and ("event_name" in record or "events" in record)


def translate(fields: Fields, _: Settings) -> Translation:
    record = msgspec.convert(fields, _Record, strict=False)
    device = first_given(record.user_pseudo_id, record.client_id, record.app_instance_id)
    subject = first_given(record.user_id, device)
    events = record.events
    if record.event_name:
        given = {name: value for name, value in (record.ecommerce or {}).items() if value}
        events = [_Event(record.event_name, fields | given, record.event_timestamp)]
    if not events:
        yield lacking("event_name or events")
    for event in events:
        microseconds = event.timestamp_micros or record.timestamp_micros
        common = {"subject": subject, "time": microseconds and microseconds // 1000}
        if event.name in _SIGN_INS and device not in (None, subject):
            yield common | {"type": MERGED, "subject": device, "into": subject}
        else:
            yield from _events(event, common)


def _events(event: _Event, common: Fields) -> Translation:
    if not (kind := _TYPES.get(event.name)):
        yield OTHER_EVENT
        return
    details = msgspec.convert(event.params, _Details, strict=False)
    items = [
        (first_given(each.item_id, each.item_name), each.quantity) for each in details.items or ()
    ]
    if common["subject"] is None:
        yield lacking("user_id, user_pseudo_id or client_id")
    elif kind == CLOSED:
        # Orders without an id are not repeats of each other.
        order = first_given(details.transaction_id)
        bought = [item for item, _ in items if item is not None]
        yield common | {"type": kind, "items": bought or None, "id": order and f"order:{order}"}
    else:
        for item, quantity in items or [(None, None)]:
            made = common | {"type": kind, "item": item, "quantity": quantity}
            yield lacking("item_id or item_name in items") if item is None else made
