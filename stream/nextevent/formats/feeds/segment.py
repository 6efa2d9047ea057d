"""Segment's e-commerce events.

`cart_id` is not used. Order Completed has none, and shops often keep one after its order, so every
event goes to the subject's current basket.
"""

from typing import Any

import msgspec
from msgspec import Struct

from nextevent.events import ADDED, CLOSED, MERGED, REMOVED, Refusal, Skipped
from nextevent.formats.feeds.fields import OTHER_EVENT, Id, first_given, lacking, malformed
from nextevent.formats.format import Fields, JsonFormat, Translation

_TYPES = {"product added": ADDED, "product removed": REMOVED, "order completed": CLOSED}


class _Product(Struct):
    product_id: Id = None
    sku: Id = None
    name: Id = None
    quantity: float | None = None

    @property
    def item(self) -> Id:
        return first_given(self.product_id, self.sku, self.name)


class _Properties(_Product):
    order_id: Id = None
    products: list[_Product] | None = None


class _Message(Struct, rename="camel"):
    type: str = "track"
    event: str | None = None
    user_id: Id = None
    anonymous_id: Id = None
    previous_id: Id = None
    message_id: Id = None
    timestamp: str | float | None = None
    original_timestamp: str | float | None = None
    properties: Fields | None = None


class Segment(JsonFormat):
    is_unordered = True

    def recognises(self, record: Fields) -> bool:
        has_user = "userId" in record or "anonymousId" in record
        is_call = record.get("type") in ("track", "identify", "page", "screen", "group", "alias")
        return (has_user and (is_call or "event" in record)) or isinstance(
            record.get("batch"), list
        )

    def events_in(self, record: Fields) -> Translation:
        messages = msgspec.convert(record.get("batch", [record]), list[Any])
        if not messages:
            yield OTHER_EVENT
        for message in messages:
            try:
                yield _event(msgspec.convert(message, _Message, strict=False))
            except msgspec.ValidationError as error:
                yield malformed(error, "Send a segment record.")


def _event(message: _Message) -> Fields | Refusal | Skipped:
    """The one native event that a Segment message stands for."""
    subject = first_given(message.user_id, message.anonymous_id)
    event = {"subject": subject, "id": first_given(message.message_id)}
    timed = event | {"time": message.timestamp or message.original_timestamp}
    event_type = _TYPES.get((message.event or "").lower()) if message.type == "track" else None
    if subject is None:
        return lacking("userId or anonymousId")
    if message.type == "alias" or (
        message.type == "identify" and message.user_id and message.anonymous_id
    ):
        previous = first_given(message.previous_id, message.anonymous_id)
        return timed | {"type": MERGED, "subject": previous, "into": subject}
    if event_type is None:
        return OTHER_EVENT
    properties = msgspec.convert(message.properties or {}, _Properties, strict=False)
    if event_type != CLOSED:
        if properties.item is None:
            return lacking("product_id, sku or name")
        return timed | {
            "type": event_type,
            "item": properties.item,
            "quantity": properties.quantity,
        }
    # A confirmation page that is reloaded sends its order again, as a new message.
    order = (
        {} if first_given(properties.order_id) is None else {"id": f"order:{properties.order_id}"}
    )
    items = [product.item for product in properties.products or () if product.item is not None]
    return timed | order | {"type": CLOSED, "items": items or None}
