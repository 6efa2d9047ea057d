"""How Confluent's serialisers say which schema a key or a value was written with.

Usually a zero byte and a four-byte id come before the data. Newer ones can instead write a one and
a 16-byte GUID, and can put either form in a header, leaving the data bare.
"""

from typing import Literal, NamedTuple
from uuid import UUID

from nextevent.io.format import Headers

Side = Literal["key", "value"]
SchemaId = int | UUID


class Framed(NamedTuple):
    schema_id: SchemaId
    body: bytes
    """For Protobuf it starts with the indexes of the message's type."""


def id_header(headers: Headers, side: Side) -> bytes | None:
    """The last one. A record that is read and written again gains one, and keeps the old."""
    return dict(headers).get(f"__{side}_schema_id")


def framed(data: bytes, headers: Headers, side: Side = "value") -> Framed | None:
    """None if the data names no schema."""
    if headers:
        data = (id_header(headers, side) or b"") + data
    if data[:1] == b"\0" and len(data) >= 5:
        return Framed(int.from_bytes(data[1:5]), data[5:])
    if data[:1] == b"\1" and len(data) >= 17:
        return Framed(UUID(bytes=data[1:17]), data[17:])
    return None
