"""Deadlines and a bound for connections, so that stalled clients cannot keep others out.

A connection is in one of three states. It is *working* while the server owes it an answer, and is
then never closed. It is *pending* while the client owes the rest of a request, or has an answer to
read. Otherwise it is *idle*. Past the bound, a new connection closes one that is not working.

Time here is counted in sweeps, so a client is not blamed for time in which the server was busy.
"""

import asyncio
from collections import OrderedDict

from aiohttp import StreamReader, web

from nextevent.settings import ServerSettings, milliseconds
from nextevent.state.open_files import allow_open_files

_SWEEP_SECONDS = 0.5
_STALLED_SECONDS = 1.0
"""A client that is this far behind gives way when there is no room."""
_LEAST_BYTES_A_SECOND = 8192
"""A slower client falls behind, so a trickle does not put off its deadline for ever."""
_NEVER_SECONDS = 10**9
_WORKING_SHARE = 0.9
"""The rest of the connections are kept for probes."""


class Connections:
    """All those of one server. `pending` and `idle` begin with the one that has waited longest."""

    def __init__(self, settings: ServerSettings) -> None:
        self.now = 0.0
        self.working: set[Connection] = set()
        self.pending: OrderedDict[Connection, None] = OrderedDict()
        self.idle: OrderedDict[Connection, None] = OrderedDict()
        self._most = _affordable(settings.max_connections)
        self._most_working = max(1, _WORKING_SHARE * self._most)
        self._most_unsent = settings.max_queued_bytes
        self._client_seconds = milliseconds(settings.client_timeout) / 1000
        self._idle_seconds = milliseconds(settings.idle_timeout) / 1000

    @property
    def are_busy(self) -> bool:
        """Whether one more working connection would be too many."""
        return len(self.working) + 1 > self._most_working

    def make_room(self) -> None:
        """For one more. An idle connection goes before one that has only just begun a request."""
        if len(self.working) + len(self.pending) + len(self.idle) < self._most:
            return
        oldest = next(iter(self.pending), None)
        if self.idle and not (oldest and oldest.is_stalled):
            oldest = next(iter(self.idle))
        if oldest:
            oldest.drop()

    def forget(self, connection: "Connection") -> None:
        self.working.discard(connection)
        self.pending.pop(connection, None)
        self.idle.pop(connection, None)

    async def keep_sweeping(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            self.now += _SWEEP_SECONDS
            self._sweep()

    def _sweep(self) -> None:
        for connection in list(self.idle):
            if connection.unsent_bytes:
                connection.await_client()
            elif connection.seconds_behind > self._idle_seconds:
                connection.drop()
        unsent = sum(connection.unsent_bytes for connection in self.pending)
        for connection in list(self.pending):
            held = connection.unsent_bytes
            is_in_the_way = held and unsent > self._most_unsent and connection.is_stalled
            # One answer alone may be of any size.
            if connection.seconds_behind > self._client_seconds or (
                is_in_the_way and held < unsent
            ):
                unsent -= held
                connection.expire()
            elif connection.is_answered and not held:
                connection.end_work()


class Connection(web.RequestHandler):
    """aiohttp's protocol for one connection, which also tells `Connections` of its state."""

    def __init__(self, server: web.Server, connections: Connections) -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            # No access log, because paths can name subjects.
            access_log=None,  # type: ignore[arg-type]
            keepalive_timeout=_NEVER_SECONDS,  # `Connections` closes the idle ones.
            auto_decompress=False,  # It would inflate even the body of a refused request.
        )
        self.connections = connections
        self.is_answered = False
        """Whether nothing has arrived since the last answer was made."""
        self.has_expired = False
        self.answer_bytes = 0
        """Of a long answer, those that the transport has not been given yet."""
        self._since = connections.now
        self._body: StreamReader | None = None
        # aiohttp lets go of its transport on closing, though that waits for the client to read.
        self._open_transport: asyncio.Transport | None = None

    @staticmethod
    def of(request: web.Request) -> "Connection":
        assert isinstance(request.protocol, Connection)
        return request.protocol

    @property
    def seconds_behind(self) -> float:
        return self.connections.now - self._since

    @property
    def is_stalled(self) -> bool:
        return self.seconds_behind > _STALLED_SECONDS

    @property
    def unsent_bytes(self) -> int:
        transport = self._open_transport
        return self.answer_bytes + transport.get_write_buffer_size() if transport else 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._open_transport = self.transport
        self.connections.make_room()
        self.await_client()

    def connection_lost(self, exc: BaseException | None) -> None:
        self._open_transport = None
        self.connections.forget(self)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if data:
            self.is_answered = False
            if self in self.connections.idle:
                self.await_client()
        super().data_received(data)

    def begin_work(self) -> None:
        self.is_answered = False
        if self._leave_state():
            self.connections.working.add(self)

    def end_work(self) -> None:
        self.is_answered = True
        if self._leave_state():
            self.connections.idle[self] = None

    def await_client(self, body: StreamReader | None = None) -> None:
        """Start the client's deadline. If it passes, `body` ends early and `has_expired` is set."""
        if self._leave_state():
            self.connections.pending[self] = None
            self._body = body

    def note_progress(self, size: int) -> None:
        """The client has sent or read so many more bytes."""
        self._since = min(self.connections.now, self._since + size / _LEAST_BYTES_A_SECOND)
        if self in self.connections.pending and not self.is_stalled:
            self.connections.pending.move_to_end(self)

    def expire(self) -> None:
        """Stop waiting for the client, and tell it why if a handler is there to do so."""
        if self._body is None:
            self.drop()
        else:
            self.has_expired = True
            self.close()  # Takes no more input, but lets the handler answer.
            self._body.feed_eof()
            self._body = None

    def drop(self) -> None:
        self.connections.forget(self)
        if self._open_transport:
            self._open_transport.abort()
            self._open_transport = None

    def _leave_state(self) -> bool:
        """Returns whether the connection is still open."""
        self.connections.forget(self)
        self._since = self.connections.now
        self._body = None
        return self._open_transport is not None


def _affordable(wanted: int) -> int:
    """Connections get half of the open files at most. RocksDB, Kafka and peers need the rest."""
    return allow_open_files(2 * wanted) // 2
