"""HL7 v2 over MLLP: who may connect, and the frames of a connection.

A connection's messages are stored one at a time, in order, and each is acknowledged only then. If
storing fails, the connection is closed with no reply. Every sender sends again after that, whereas
many take a negative acknowledgement as final.

MLLP has no tokens, so senders are known by their addresses alone. The frames are cut by asyncio:
`hl7.mllp` drops the header of a long message, which its reply needs, and cannot tell a sender
that is idle from one that has stalled.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address, ip_network

from nextevent.errors import SettingsError
from nextevent.runtime.service import UnavailableError
from nextevent.settings import milliseconds
from nextevent.timelines.routes.mllp_intake import Sender, replies_to
from nextevent.web.api import Api
from nextevent.web.problems import RefusedError
from nextevent.web.server import is_loopback

log = logging.getLogger(__name__)
_START = b"\x0b"
_END = b"\x1c"
"""A carriage return follows it, which is passed over with the other blanks between frames."""
_MOST_BLANKS = 64
# Each may hold two messages in memory. A hospital has a few, one for each feed.
_MOST_CONNECTIONS = 64
_STOPPING_SECONDS = 2


@asynccontextmanager
async def listening(api: Api) -> AsyncIterator[None]:
    """Take messages while the block runs. Raises SettingsError."""
    listener = _Listener(api)
    settings = api.settings.server
    host = settings.host if settings.mllp_allow else "127.0.0.1"
    longest = api.settings.records.max_event_bytes
    try:
        server = await asyncio.start_server(listener.serve, host, settings.mllp_port, limit=longest)
    except OSError as error:
        cause = f"Cannot listen on {host}:{settings.mllp_port}: {error.strerror}."
        raise SettingsError(f"{cause} Choose another --mllp-port.") from None
    log.info("listening for MLLP", extra={"port": server.sockets[0].getsockname()[1]})
    try:
        yield
    finally:
        server.close()
        await listener.stop()


class _Listener:
    def __init__(self, api: Api) -> None:
        self._api = api
        settings = api.settings.server
        try:
            self._networks = [ip_network(each) for each in settings.mllp_allow]
        except ValueError as error:
            cure = "Give an address such as 10.0.0.8, or a network such as 10.0.0.0/28."
            raise SettingsError(f"--mllp-allow: {error}. {cure}") from None
        if is_loopback(settings.host) and not all(each.is_loopback for each in self._networks):
            raise SettingsError(
                f"--mllp-allow names machines that cannot reach {settings.host}. Set --host."
            )
        self._patience = milliseconds(settings.client_timeout) / 1000
        self._most = min(settings.max_connections, _MOST_CONNECTIONS)
        self._open: dict[asyncio.StreamWriter, asyncio.Event] = {}
        """Each with what is set once it has ended."""
        self._idle: dict[asyncio.StreamWriter, None] = {}
        """Those between messages, longest first. They stay, since a feed may be quiet for days."""
        self._is_stopping = False

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        address = (writer.get_extra_info("peername") or ("0.0.0.0",))[0]
        if cause := self._why_refused(address):
            log.warning("refused an MLLP connection", extra={"address": address, "cause": cause})
            writer.close()
            return
        # Where tokens are set, being on this machine is no licence to move a patient's history.
        sender = Sender(address, may_merge=bool(self._networks) or self._api.guard.is_admin({}))
        ended = self._open[writer] = asyncio.Event()
        try:
            while not self._is_stopping and await self._next_frame_begins(reader, writer):
                await self._take_frame(reader, writer, sender)
        except (UnavailableError, RefusedError, OSError, EOFError) as error:
            cause = type(error).__name__
            log.warning("cut off an MLLP sender", extra={"address": address, "cause": cause})
        except Exception:  # asyncio would log its text, which may quote a message.
            log.exception("an MLLP message failed")
        finally:
            writer.close()
            if writer.transport.get_write_buffer_size():  # It would wait for ever to send that.
                writer.transport.abort()
            self._open.pop(writer, None)
            ended.set()

    async def stop(self) -> None:
        """A message that is being stored still gets its reply."""
        self._is_stopping = True
        for writer in self._idle:
            writer.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(_STOPPING_SECONDS):
                for ended in list(self._open.values()):
                    await ended.wait()
        for writer in self._open:
            writer.transport.abort()

    def _why_refused(self, address: str) -> str | None:
        """It makes room for the connection if it can."""
        if self._networks and not any(ip_address(address) in each for each in self._networks):
            return "not in --mllp-allow"
        if len(self._open) < self._most:
            return None
        # A sender that has restarted leaves its old connection behind, which looks idle.
        if oldest := next(iter(self._idle), None):
            del self._idle[oldest], self._open[oldest]
            oldest.close()
            return None
        return "too many connections"

    async def _next_frame_begins(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> bool:
        """Anything but blanks before it ends the connection, so a web page cannot post a frame."""
        self._idle[writer] = None
        try:
            for _ in range(_MOST_BLANKS):
                if (byte := await reader.read(1)) not in (b"\r", b"\n", b" ", b"\0"):
                    break
        finally:
            self._idle.pop(writer, None)
        if byte not in (_START, b""):
            raise _NotMllpError
        return byte == _START and not writer.is_closing()

    async def _take_frame(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, sender: Sender
    ) -> None:
        async with asyncio.timeout(self._patience):
            start, length = await _frame_from(reader)
        async for reply in replies_to(self._api, sender, start, length):
            writer.write(_START + reply + _END + b"\r")
            async with asyncio.timeout(self._patience):
                await writer.drain()


class _NotMllpError(OSError):
    """There are bytes outside a frame."""


async def _frame_from(reader: asyncio.StreamReader) -> tuple[bytes, int]:
    """Its content and its length. Of one past the reader's limit, only the start is kept."""
    start, length = b"", 0
    while True:
        try:
            rest = (await reader.readuntil(_END))[:-1]
            return start or rest, length + len(rest)
        except asyncio.LimitOverrunError as overrun:
            passed = await reader.readexactly(overrun.consumed)
            start, length = start or passed, length + len(passed)
