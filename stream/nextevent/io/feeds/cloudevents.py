"""CloudEvents whose type ends in a native one, and whose data holds that event's fields.

In structured mode the record is the whole envelope. In binary mode the envelope's attributes are
headers, and the record is the data. Both give the same event. A structured event may repeat its
attributes as headers, so headers alone do not show the mode.
"""

import re
from hashlib import blake2b
from typing import get_args
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from nextevent.core.events import EventType
from nextevent.io.feeds.fields import OTHER_EVENT, UnusableError, with_native_time
from nextevent.io.format import Fields, Headers, JsonFormat, Translation


class _Envelope(Struct):
    id: str
    source: str
    type: str
    subject: str | None = None
    time: str | None = None
    data: Fields | str | None = None
    data_base64: bytes | None = None


class CloudEvents(JsonFormat):
    # With its `type` and `subject`, an envelope can pass for a native event that lacks its data.
    marker = b'"specversion"'

    def recognises(self, record: Fields) -> bool:
        return "specversion" in record

    def events_in(self, record: Fields) -> Translation:
        envelope = msgspec.convert(record, _Envelope)
        data = envelope.data_base64 or envelope.data or {}
        try:
            fields = data if isinstance(data, dict) else msgspec.json.decode(data, type=Fields)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            detail = "The CloudEvent's data is no JSON object. Send one."
            raise UnusableError(detail, "invalid-json") from None
        # So com.shop.BasketClosed.v1 and basket-closed end alike.
        letters = re.sub(r"[\W_]|v\d+$", "", envelope.type.lower())
        matching = (each for each in get_args(EventType) if letters.endswith(each.replace("-", "")))
        if not (event_type := next(matching, fields.get("type"))):
            yield OTHER_EVENT
            return
        # An id is unique only within its source, and the two together can be long.
        identity = blake2b(msgspec.json.encode((envelope.source, envelope.id)), digest_size=12)
        outer = {"subject": envelope.subject, "time": envelope.time}
        yield outer | with_native_time(fields) | {"type": event_type, "id": identity.hexdigest()}


def attributes_in(headers: Headers) -> Fields:
    """Those of binary mode. Kafka's headers start with ce_, and HTTP's, which are quoted, ce-."""
    texts = [(name.lower(), (value or b"").decode(errors="replace")) for name, value in headers]
    if dict(texts).get("content-type", "").lower().startswith("application/cloudevents"):
        return {}
    return {
        name[3:]: unquote(text) if name[2] == "-" else text
        for name, text in texts
        if name.startswith(("ce_", "ce-"))
    }


def structured(attributes: Fields, body: Fields) -> Fields:
    """The envelope of a record that has attributes in its headers."""
    # It is one already if only its content type was lost or left out.
    if "specversion" in body and body.get("id") == attributes.get("id", body.get("id")):
        return body
    return attributes | {"data": body}
