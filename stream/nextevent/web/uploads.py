"""Receives request bodies, within a budget of memory that many requests share.

aiohttp's own limit is on one body, so a thousand uploads could each hold that much. Here a request
is charged for the bytes that have arrived, not for those that it announces, until its handler is
done with them. When the budget is spent, uploads that have stalled give way first. One request
alone always fits, and a small one is never refused because of unfinished uploads.
"""

import asyncio
import gzip
import io
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import hdrs, web

from nextevent.settings import ServerSettings
from nextevent.text import without_mark
from nextevent.web.connections import Connection
from nextevent.web.problems import RefusedError, bad_request, busy, too_large

_REQUEST_BYTES = 1024
"""Charged besides the body, so that requests with none are bounded too."""
_SMALL_BYTES = 2**14
_ZLIB_METHOD = 8
"""The low four bits of a zlib header. Some clients send `deflate` without the header."""


class Uploads:
    def __init__(self, settings: ServerSettings, refuses_small: bool) -> None:
        """Unless it `refuses_small`, a small body is let in however much the others hold."""
        self._max_body = settings.max_body_bytes
        self._budget = settings.max_queued_bytes
        self._refuses_small = refuses_small
        # A connection handles one request at a time.
        self._charges: dict[Connection, int] = {}

    @asynccontextmanager
    async def body_of(self, request: web.Request) -> AsyncIterator[bytes]:
        """The body as plain bytes. It is charged while the block runs. Raises `RefusedError`."""
        connection = Connection.of(request)
        try:
            body = await self._receive(request, connection)
            encoding = request.headers.get(hdrs.CONTENT_ENCODING, "").lower()
            if body and encoding in ("gzip", "deflate"):
                body = await asyncio.to_thread(_inflated, body, encoding, self._max_body + 1)
            elif encoding in ("br", "zstd"):
                raise bad_request(f"The body is in {encoding}. Send it plain, or in gzip.")
            self._charge(connection, len(body))
            yield without_mark(body)
        finally:
            self._charges.pop(connection, None)

    async def _receive(self, request: web.Request, connection: Connection) -> bytes:
        self._check_size(request.content_length or 0)
        if request.content.is_eof():  # As a rule, it came with its headers.
            return await request.content.read()
        body = bytearray()
        connection.enter(connection.connections.pending)
        try:
            async with asyncio.timeout(None) as connection.upload:
                async for chunk in request.content.iter_any():
                    body += chunk
                    connection.note_progress(len(chunk))
                    self._charge(connection, len(body))
        except TimeoutError:
            raise RefusedError(
                408, "too-slow", "The body stopped arriving. Send it again."
            ) from None
        finally:
            connection.upload = None
            connection.enter(connection.connections.working)
        return bytes(body)

    def _check_size(self, size: int) -> None:
        if size > self._max_body:
            raise too_large(f"The body is over {self._max_body} bytes.")

    def _charge(self, connection: Connection, size: int) -> None:
        """Charge it for a body of this size, in place of its last charge. May refuse it."""
        self._check_size(size)
        own = self._charges[connection] = size + _REQUEST_BYTES
        is_small = own <= _SMALL_BYTES
        if sum(self._charges.values()) <= self._budget or (is_small and not self._refuses_small):
            return
        others = 0
        for other, charge in self._charges.items():
            if other.upload and other.is_stalled and other is not connection:
                other.expire()
            elif other is not connection and not (other.upload and is_small):
                others += charge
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
