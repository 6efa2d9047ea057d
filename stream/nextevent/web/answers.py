"""Long answers, which are encoded and sent in pieces, so that other requests run in between.

The pieces are never joined, and each is let go once it is sent.
"""

from collections import Counter, deque
from collections.abc import AsyncIterator, Iterable, Sequence

from aiohttp import hdrs, web
from msgspec.structs import asdict

from nextevent.core.records import SubjectExport
from nextevent.runtime.service import Receipt
from nextevent.web.connections import Connection
from nextevent.web.pacing import paced
from nextevent.web.problems import JSON, encode

_SENT_AT_ONCE = 2**16
_ENCODED_AT_ONCE = 16


class _Array:
    """A JSON array that grows."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def __bool__(self) -> bool:
        return bool(self._pieces)

    async def extend(self, values: Sequence[object]) -> None:
        async for start in paced(range(0, len(values), _ENCODED_AT_ONCE)):
            elements = encode(values[start : start + _ENCODED_AT_ONCE])[1:-1]
            self._pieces.append(b"," + elements if self._pieces else elements)

    def pieces(self) -> list[bytes]:
        return [b"[", *self._pieces, b"]"]


def _object_of(fields: dict[str, list[bytes]]) -> list[bytes]:
    pieces: list[bytes] = []
    for name, value in fields.items():
        pieces += [b"," if pieces else b"{", encode(name), b":", *value]
    return [*pieces, b"}"]


class Receipts:
    """Joins the receipts for the parts of one request into the JSON of one `Receipt`."""

    def __init__(self) -> None:
        self._accepted = 0
        self._rejected = _Array()
        self._has_lists = False
        self._lists = _Array()
        self._flags = _Array()
        self._ignored: Counter[str] = Counter()

    async def add(self, receipt: Receipt) -> None:
        self._accepted += receipt.accepted
        self._ignored.update(receipt.ignored)
        self._has_lists = receipt.recommendations is not None
        await self._rejected.extend(receipt.rejected)
        await self._lists.extend(receipt.recommendations or ())
        await self._flags.extend(receipt.flags)

    def pieces(self) -> list[bytes]:
        fields = {"accepted": [encode(self._accepted)], "rejected": self._rejected.pieces()}
        if self._ignored:
            fields["ignored"] = [encode(self._ignored)]
        if self._has_lists:
            fields["recommendations"] = self._lists.pieces()
        if self._flags:
            fields["flags"] = self._flags.pieces()
        return _object_of(fields)


async def export_pieces(exported: SubjectExport) -> list[bytes]:
    long: dict[str, Sequence[object]] = {"baskets": exported.baskets, "timeline": exported.timeline}
    # The rest is encoded before any pause, because open baskets are changed in place.
    fields = {
        name: [] if name in long else [encode(value)] for name, value in asdict(exported).items()
    }
    for name, values in long.items():
        array = _Array()
        await array.extend(values)
        fields[name] = array.pieces()
    for name in ("timeline", "lists_shown"):
        if not getattr(exported, name):
            del fields[name]
    return _object_of(fields)


def answer_in_pieces(request: web.Request, pieces: list[bytes], status: int = 200) -> web.Response:
    length = sum(map(len, pieces))
    if length <= _SENT_AT_ONCE:
        return web.Response(body=b"".join(pieces), status=status, content_type=JSON)
    return web.Response(
        body=_sending(deque(pieces), length, Connection.of(request)),
        status=status,
        content_type=JSON,
        headers={hdrs.CONTENT_LENGTH: str(length)},
    )


async def _sending(
    pieces: deque[bytes], length: int, connection: Connection
) -> AsyncIterator[bytes]:
    """aiohttp asks for the next block only when the client has made room for it."""
    connection.answer_bytes = length
    connection.await_client()
    async for block in paced(_blocks(pieces)):
        connection.answer_bytes -= len(block)
        yield block
        connection.note_progress(len(block))


def _blocks(pieces: deque[bytes]) -> Iterable[bytes]:
    """Uses up the pieces, and joins the small ones, since each block costs a system call."""
    block = bytearray()
    while pieces:
        block += pieces.popleft()
        if len(block) >= _SENT_AT_ONCE or not pieces:
            yield bytes(block)
            block.clear()
