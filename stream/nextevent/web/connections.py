"""Deadlines and a bound for connections, so that stalled clients cannot keep others out.

aiohttp closes connections that are unused, but it has no limit on their number, and none on how
long a client takes to send a request or to read an answer. This module adds those.

A connection is in one of three states. It is *working* while the server owes it an answer, and is
then never closed. It is *pending* while the client owes the rest of a request, or has an answer to
read. Otherwise it is *idle*. Past the bound, a new connection closes one that is not working.

Time here is counted in sweeps, so a client is not blamed for time in which the server was busy.
"""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import cast

from aiohttp import hdrs, web

from nextevent.settings import ServerSettings, milliseconds
from nextevent.state.open_files import allow_open_files
from nextevent.web.pacing import paced

_SWEEP_SECONDS = 0.5
_STALLED_SECONDS = 1.0
"""A client that is this far behind gives way when there is no room."""
_LEAST_BYTES_A_SECOND = 8192
"""A slower client falls behind, so a trickle does not put off its deadline for ever."""
_WORKING_SHARE = 0.9
"""The rest of the connections are kept for probes."""
_BLOCK_BYTES = 2**16
_State = OrderedDict["Connection", None]
"""The connections in one state, beginning with the one that has waited longest."""


class Connections:
    """All those of one server."""

    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        self.now = 0.0
        self.working = _State()
        self.pending = _State()
        self.idle = _State()
        # Connections get half of the open files at most. RocksDB, Kafka and peers need the rest.
        self._most = allow_open_files(2 * settings.max_connections) // 2

    @property
    def are_busy(self) -> bool:
        """Whether too many are working."""
        return len(self.working) > max(1, _WORKING_SHARE * self._most)

    def make_room(self) -> None:
        """For one more. An idle connection goes before one that has only just begun a request."""
        if len(self.working) + len(self.pending) + len(self.idle) < self._most:
            return
        oldest = next(iter(self.pending), None)
        if self.idle and not (oldest and oldest.is_stalled):
            oldest = next(iter(self.idle))
        if oldest:
            oldest.drop()

    async def keep_sweeping(self) -> None:
        """Cut off clients that are too far behind, or whose unread answers hold too much memory."""
        patience = milliseconds(self.settings.client_timeout) / 1000
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            self.now += _SWEEP_SECONDS
            unread = sum(connection.answer_bytes for connection in self.pending)
            for connection in list(self.pending):
                # One answer alone may be of any size.
                is_one_of_several = 0 < connection.answer_bytes < unread
                is_in_the_way = is_one_of_several and unread > self.settings.max_queued_bytes
                if connection.seconds_behind > (_STALLED_SECONDS if is_in_the_way else patience):
                    unread -= connection.answer_bytes
                    connection.expire()


class Connection(web.RequestHandler):
    """aiohttp's protocol for one connection. It overrides only callbacks of `asyncio.Protocol`."""

    def __init__(self, server: web.Server, connections: Connections) -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            # No access log, because paths can name subjects.
            access_log=None,  # type: ignore[arg-type]
            keepalive_timeout=milliseconds(connections.settings.idle_timeout) / 1000,
            auto_decompress=False,  # It would inflate even the body of a refused request.
        )
        self.connections = connections
        self.answer_bytes = 0
        """The size of the answer that is being sent, which is held until all of it has gone."""
        self.upload: asyncio.Timeout | None = None
        """While a handler is receiving a body: the means to interrupt it."""
        self._state = _State()
        self._since = connections.now

    @staticmethod
    def of(request: web.Request) -> "Connection":
        return cast(Connection, request.protocol)

    @property
    def seconds_behind(self) -> float:
        return self.connections.now - self._since

    @property
    def is_stalled(self) -> bool:
        return self.seconds_behind > _STALLED_SECONDS

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        # With no buffer allowed, `send` returns only when the kernel has the whole answer.
        cast(asyncio.Transport, transport).set_write_buffer_limits(0)
        self.connections.make_room()
        self.enter(self.connections.pending)

    def data_received(self, data: bytes) -> None:
        if data and self._state is self.connections.idle:
            self.enter(self.connections.pending)
        super().data_received(data)

    def connection_lost(self, exc: BaseException | None) -> None:
        self._state.pop(self, None)
        super().connection_lost(exc)

    def enter(self, state: _State) -> None:
        """Change state, and restart the client's clock. A closed connection stays in none."""
        self._state.pop(self, None)
        self._since = self.connections.now
        if self.transport:
            self._state = state
            state[self] = None

    def note_progress(self, size: int) -> None:
        """The client has sent or read so many more bytes."""
        self._since = min(self.connections.now, self._since + size / _LEAST_BYTES_A_SECOND)
        if self in self._state and not self.is_stalled:
            self._state.move_to_end(self)

    async def send(self, request: web.Request, response: web.Response) -> None:
        """Returns when the client has taken the response, has gone, or has been cut off."""
        self.enter(self.connections.pending)
        self.answer_bytes = response.content_length or 0
        if self.answer_bytes > _BLOCK_BYTES:
            response.headers[hdrs.CONTENT_LENGTH] = str(self.answer_bytes)
            response.body = self._in_blocks(cast(bytes, response.body))
        with suppress(ConnectionError):
            await response.prepare(request)
            await response.write_eof()
        self.answer_bytes = 0
        self.enter(self.connections.idle)
        if response.status == web.HTTPRequestTimeout.status_code:
            self.drop()  # aiohttp would wait for the rest of the body first.

    async def _in_blocks(self, body: bytes) -> AsyncIterator[bytes]:
        """aiohttp asks for the next block only when the client has made room for it."""
        async for start in paced(range(0, len(body), _BLOCK_BYTES)):
            yield body[start : start + _BLOCK_BYTES]
            self.note_progress(_BLOCK_BYTES)

    def expire(self) -> None:
        """Stop waiting for the client. If it is uploading, its handler tells it why."""
        if self.upload is None:
            self.drop()
        elif not self.upload.expired():
            self.upload.reschedule(0)

    def drop(self) -> None:
        self._state.pop(self, None)
        if self.transport:
            self.transport.abort()
