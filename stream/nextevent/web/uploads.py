"""Receives request bodies, within a budget of memory that many requests share.

A request is charged for the bytes that have arrived, not for those that it announces, until its
handler is done with them. When the budget is spent, uploads that have stalled give way first.
One request alone always fits, and a small one is never refused because of unfinished uploads.
"""

import asyncio
import gzip
import io
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import hdrs, web

from nextevent.settings import ServerSettings
from nextevent.web.connections import Connection
from nextevent.web.problems import bad_request, busy, too_large, too_slow

_REQUEST_BYTES = 1024
"""Charged besides the body, so that requests with none are bounded too."""
_SMALL_BYTES = 2**14
_COMPRESSIONS = "gzip", "deflate"
_ZLIB_METHOD = 8
"""The low four bits of a zlib header. Some clients send `deflate` without the header."""


class Uploads:
    def __init__(self, settings: ServerSettings) -> None:
        self._max_body = settings.max_body_bytes
        self._budget = settings.max_queued_bytes
        self._total = 0
        # A connection handles one request at a time.
        self._charges: dict[Connection, int] = {}
        self._arriving: set[Connection] = set()

    def whole_body(self, request: web.Request) -> bytes | None:
        """The body, free of charge, if it has all arrived and needs no inflating."""
        if not request.content.is_eof() or hdrs.CONTENT_ENCODING in request.headers:
            return None
        body = request.content.read_nowait()
        self.check_size(len(body))
        return body

    @asynccontextmanager
    async def body_of(self, request: web.Request) -> AsyncIterator[bytes]:
        """The body, inflated. It is charged while the block runs. Raises `RefusedError`."""
        connection = Connection.of(request)
        self._charges[connection] = 0
        try:
            body = await self._receive(request, connection)
            self._charge(connection, _REQUEST_BYTES)
            encoding = request.headers.get(hdrs.CONTENT_ENCODING, "").lower()
            if body and encoding in _COMPRESSIONS:
                body = await asyncio.to_thread(_inflated, body, encoding, self._max_body + 1)
                self.check_size(len(body))
                self._charge(connection, len(body))
            elif encoding in ("br", "zstd"):
                raise bad_request(f"The body is in {encoding}. Send it plain, or in gzip.")
            yield body
        finally:
            self._total -= self._charges.pop(connection, 0)

    async def _receive(self, request: web.Request, connection: Connection) -> bytes:
        self.check_size(request.content_length or 0)
        body = bytearray()
        self._arriving.add(connection)
        connection.await_client(request.content)
        try:
            while chunk := await request.content.readany():
                self.check_size(len(body) + len(chunk))
                connection.note_progress(len(chunk))
                self._charge(connection, len(chunk))
                body += chunk
        finally:
            self._arriving.discard(connection)
            connection.begin_work()
        return bytes(body)

    def check_size(self, size: int) -> None:
        if size > self._max_body:
            raise too_large(f"The body is over {self._max_body} bytes.")

    def _charge(self, connection: Connection, size: int) -> None:
        # Every body is charged once more after its end, so one that was cut short stops here.
        if connection.has_expired:
            raise too_slow()
        if self._total + size > self._budget:
            self._make_room(connection, size)
        self._charges[connection] += size
        self._total += size

    def _make_room(self, connection: Connection, size: int) -> None:
        """Raises `RefusedError` if there is none to be had."""
        for stalled in [each for each in self._arriving - {connection} if each.is_stalled]:
            self._arriving.remove(stalled)
            self._total -= self._charges.pop(stalled)
            stalled.expire()
        own = self._charges[connection] + size
        others = self._total - self._charges[connection]
        if own <= _SMALL_BYTES:
            others -= sum(self._charges[each] for each in self._arriving - {connection})
        if others and others + own > self._budget:
            raise busy()


def _inflated(data: bytes, encoding: str, most: int) -> bytes:
    """No more than the first `most` bytes are ever made."""
    try:
        if encoding == "gzip":
            return gzip.GzipFile(fileobj=io.BytesIO(data)).read(most)
        has_header = data[0] & 0xF == _ZLIB_METHOD
        inflater = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
        inflated = inflater.decompress(data, most)
        if inflater.eof or len(inflated) == most:
            return inflated
    except (OSError, EOFError, zlib.error):
        pass
    raise bad_request(f"The body is cut short, or is not {encoding}. Send it again.")
