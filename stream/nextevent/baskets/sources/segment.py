"""Segment's e-commerce events, in every spelling that Segment's own destinations accept.

`cart_id` is not used. Order Completed has none, and shops often keep one after its order, so every
event goes to the subject's current basket.
"""

import re
from typing import Any

import msgspec
from msgspec import Struct

from nextevent.core.events import ADDED, CLOSED, ERASED, MERGED, REMOVED, VIEWED
from nextevent.io.feeds.fields import OTHER_EVENT, Id, first_given, isolated, lacking, malformed
from nextevent.io.feeds.mapping.times import from_count
from nextevent.io.feeds.parts import order_lines
from nextevent.io.format import Fields, JsonFormat, Translation
from nextevent.settings import InputSettings, RecordSettings

# The first version of the spec put the verb first.
_TYPES = {
    **dict.fromkeys(("productadded", "addedproduct"), ADDED),
    **dict.fromkeys(("productremoved", "removedproduct"), REMOVED),
    **dict.fromkeys(("productviewed", "viewedproduct"), VIEWED),
    **dict.fromkeys(("ordercompleted", "completedorder"), CLOSED),
}
_CALLS = "track", "identify", "page", "screen", "group", "alias"
_FIELDS_OF_A_DELETE = {
    *("type", "userId", "anonymousId", "messageId", "projectId", "writeKey", "channel", "version"),
    *("timestamp", "originalTimestamp", "sentAt", "receivedAt"),
    *("context", "integrations", "properties", "traits", "replay", "_metadata"),
}
# Older libraries write the first four, and warehouses the rest.
_OTHER_NAMES = {
    "action": "type",
    "sessionId": "anonymousId",
    "from": "previousId",
    "to": "userId",
    "user_id": "userId",
    "anonymous_id": "anonymousId",
    "previous_id": "previousId",
    "message_id": "messageId",
    "original_timestamp": "originalTimestamp",
}
_BATCH_BYTES = 500 * 1024
_SEPARATORS = re.compile(r"[ _-]")


class _Product(Struct):
    """Its fields are named as `_folded` leaves them."""

    productid: Id = None
    sku: Id = None
    id: Any = None
    name: Id = None

    @property
    def item(self) -> Id:
        old_id = self.id if type(self.id) in (str, int) else None
        return first_given(self.productid, self.sku, old_id, self.name)


class _Line(_Product):
    quantity: float | None = None


class _Order(Struct):
    orderid: Id = None
    products: list[Any] | None = None


class _Message(Struct, rename="camel"):
    type: str = "track"
    event: str | None = None
    user_id: Id = None
    anonymous_id: Id = None
    previous_id: Id = None
    message_id: Id = None
    timestamp: str | float | None = None
    original_timestamp: str | float | None = None
    received_at: Any = None
    properties: Fields | None = None


class Segment(JsonFormat):
    is_unordered = True

    def __init__(self, settings: InputSettings) -> None:
        super().__init__(settings)
        # Whoever has lowered the limit means it for batches too.
        if self.max_bytes >= RecordSettings().max_event_bytes:
            self.max_bytes = max(self.max_bytes, _BATCH_BYTES)

    def recognises(self, record: Fields) -> bool:
        if isinstance(record.get("batch"), list):
            return True
        call = record.get("type", record.get("action"))
        # Anybody's records may say `delete` or `user_id`, so those need more to show.
        if call == "delete":
            is_stamped = "messageId" in record and "receivedAt" in record
            return "userId" in record and (is_stamped or record.keys() <= _FIELDS_OF_A_DELETE)
        if "userId" in record or "anonymousId" in record:
            return record.get("type") in _CALLS or "event" in record or call == "alias"
        has_user = any(name in record for name in ("user_id", "anonymous_id", "sessionId", "to"))
        is_track = "event" in record and isinstance(record.get("properties"), dict)
        return has_user and (is_track or call in ("identify", "alias"))

    def may_be_large(self, data: bytes) -> bool:
        return b'"batch"' in data

    def events_in(self, record: Fields) -> Translation:
        messages = msgspec.convert(record.get("batch", [record]), list[Any])
        if not messages:
            yield OTHER_EVENT
        for message in messages:
            yield from isolated(_events(message), "Send a segment record.")


def _events(sent: object) -> Translation:
    given = msgspec.convert(sent, Fields)
    renamed = {new: given[old] for old, new in _OTHER_NAMES.items() if old in given}
    message = msgspec.convert(renamed | given, _Message, strict=False)
    subject = first_given(message.user_id, message.anonymous_id)
    time = message.timestamp or message.original_timestamp
    if isinstance(time, float):
        time = from_count(time) or time
    event = {"subject": subject, "id": first_given(message.message_id), "time": time}
    name = _SEPARATORS.sub("", (message.event or "").lower())
    event_type = _TYPES.get(name) if message.type == "track" else None
    if subject is None:
        raise lacking("userId or anonymousId")
    if message.type == "delete":
        # Without a time it would be sorted first in a file, and erase nothing.
        yield event | {"type": ERASED, "time": time or message.received_at}
    elif message.type == "alias" or (
        message.type == "identify" and message.user_id and message.anonymous_id
    ):
        previous = first_given(message.previous_id, message.anonymous_id)
        yield event | {"type": MERGED, "subject": previous, "into": subject}
    elif event_type is None:
        yield OTHER_EVENT
    elif event_type == CLOSED:
        # An identify under the write token may later merge this order away only if it is a guest's.
        is_guest = first_given(message.user_id) is None
        yield from _of_order(event | {"guest": is_guest}, _folded(message.properties or {}))
    elif event_type == VIEWED:
        # Pages send views with whatever they have, so one without a product is no fault.
        product = msgspec.convert(_folded(message.properties or {}), _Product, strict=False)
        yield (
            OTHER_EVENT if product.item is None else event | {"type": VIEWED, "item": product.item}
        )
    else:
        line = msgspec.convert(_folded(message.properties or {}), _Line, strict=False)
        if line.item is None:
            raise lacking("product_id, sku or name")
        yield event | {"type": event_type, "item": line.item, "quantity": line.quantity}


def _of_order(event: Fields, properties: Fields) -> Translation:
    """A bad product is refused alone, and the order stands."""
    order = msgspec.convert(properties, _Order, strict=False)
    lines = []
    for product in order.products or ():
        try:
            fields = _folded(msgspec.convert(product, Fields))
            lines.append((msgspec.convert(fields, _Product).item, fields.get("quantity")))
        except msgspec.ValidationError as error:
            yield malformed(error, "Correct this product of the order.")
    # A confirmation page that is reloaded sends its order again, as a new message.
    if first_given(order.orderid) is not None:
        event = event | {"id": f"order:{order.orderid}"}
    yield event | {"type": CLOSED} | order_lines(lines)


def _folded(properties: Fields) -> Fields:
    """Segment finds a property whatever its case and separators. The spec's own spelling wins."""
    given = sorted(properties.items(), key=lambda each: (each[1] is not None, each[0].islower()))
    folded = {_SEPARATORS.sub("", name.lower()): value for name, value in given}
    # A `sku` as the spec spells it outranks a product id that is spelled otherwise.
    if properties.get("product_id") in (None, "") and properties.get("sku") not in (None, ""):
        folded.pop("productid", None)
    return folded
