"""CloudEvents whose type ends in a native one, and whose data holds that event's fields."""

import re
from collections.abc import Iterable
from hashlib import blake2b
from typing import get_args
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from nextevent.events import Kind, Refusal
from nextevent.formats.feeds.fields import OTHER_EVENT, Fields, Translation
from nextevent.settings import Settings


class _Envelope(Struct):
    id: str
    source: str
    type: str
    subject: str | None = None
    time: str | None = None
    data: Fields | str | None = None
    data_base64: bytes | None = None


def attributes_in(headers: Iterable[tuple[str, bytes | None]]) -> dict[str, str]:
    """Those of a binary-mode event. Kafka's start with ce_, and HTTP's, which are quoted, ce-."""
    texts = ((name.lower(), (value or b"").decode(errors="replace")) for name, value in headers)
    return {
        name[3:]: unquote(text) if name[2] == "-" else text
        for name, text in texts
        if name.startswith(("ce_", "ce-"))
    }


def recognises(record: Fields) -> bool:
    return "specversion" in record


def translate(record: Fields, _: Settings) -> Translation:
    envelope = msgspec.convert(record, _Envelope)
    data = envelope.data_base64 or envelope.data or {}
    try:
        fields = data if isinstance(data, dict) else msgspec.json.decode(data, type=Fields)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        yield Refusal("invalid-json", "The CloudEvent's data is no JSON object. Send one.")
        return
    letters = re.sub(r"[\W_]|v\d+$", "", envelope.type.lower())
    kinds = (kind for kind in get_args(Kind) if letters.endswith(kind.replace("-", "")))
    if not (kind := next(kinds, fields.get("type"))):
        yield OTHER_EVENT
        return
    # An id is unique only within its source, and the two together can be long.
    identity = blake2b(msgspec.json.encode((envelope.source, envelope.id)), digest_size=12)
    outer = {"subject": envelope.subject, "time": envelope.time}
    yield outer | fields | {"type": kind, "id": identity.hexdigest()}
