"""Answers an ordinary question as soon as it is parsed, without a task, a router or a `Response`.

Those three cost more than ranking a list. The shortcut is only ever a quicker way to a 200 that the
route would have given, byte for byte. Any other request is left untouched for the route, which thus
makes every refusal. This module is why aiohttp's version is bounded.
"""

import asyncio
from collections.abc import Callable, Mapping
from typing import NamedTuple

from aiohttp import StreamReader, hdrs, web
from aiohttp.helpers import rfc822_formatted_time
from aiohttp.http import SERVER_SOFTWARE, HttpVersion11, RawRequestMessage

from nextevent.web.connections import Connection, Connections
from nextevent.web.problems import JSON

_MOST_BODY_BYTES = 2**14
_HEAD = (
    f"HTTP/1.1 200 OK\r\nContent-Type: {JSON}\r\nContent-Length: %d\r\n"
    f"Date: %b\r\nServer: {SERVER_SOFTWARE}\r\n\r\n"
).encode()


class Shortcut(NamedTuple):
    method: str
    path: str
    answer: Callable[[Mapping[str, str], bytes], bytes | None]
    """The JSON for these headers and this body, or None. It must change nothing, and may raise."""


SHORTCUT = web.AppKey("shortcut", Shortcut)


class ShortcutConnection(Connection):
    def __init__(self, server: web.Server, connections: Connections, shortcut: Shortcut) -> None:
        super().__init__(server, connections)
        self._shortcut = shortcut

    def data_received(self, data: bytes) -> None:
        # aiohttp's task waits on this once it has answered every request. Parse without waking it.
        waiter = self._waiter
        self._waiter = None
        try:
            super().data_received(data)
        finally:
            self._waiter = waiter
        if waiter and self._messages:
            # Under load, parsing many and then answering them keeps each step in the CPU's caches.
            self._loop.call_soon(self._answer_or_hand_over, waiter)

    def _answer_or_hand_over(self, waiter: asyncio.Future[None]) -> None:
        if waiter.done() or not self._messages:
            return
        if len(self._messages) == 1 and (answer := self._answer_to(*self._messages[0])):
            self._send(answer)
        else:
            waiter.set_result(None)

    def _answer_to(self, message: object, body: StreamReader) -> bytes | None:
        if not (
            isinstance(message, RawRequestMessage)
            and message.path == self._shortcut.path
            and message.method == self._shortcut.method
            and _needs_only_a_body(message)
            and body.is_eof()
            and 0 < body.total_bytes <= _MOST_BODY_BYTES
        ):
            return None
        # The route makes a client that does not read wait, and tells of a server that is busy.
        if self.unsent_bytes or self.connections.are_busy:
            return None
        try:
            # Reading the body would take it from the route.
            return self._shortcut.answer(message.headers, b"".join(body._buffer))
        except Exception:
            return None  # The route meets the same error, and reports it.

    def _send(self, answer: bytes) -> None:
        assert self._parser and self.transport
        self._messages.clear()
        self._parser.message_consumed()
        self.transport.write(_HEAD % (len(answer), rfc822_formatted_time().encode()) + answer)
        self.end_work()


def _needs_only_a_body(message: RawRequestMessage) -> bool:
    """Whether a request asks nothing of HTTP but an answer, on a connection that stays open."""
    headers = message.headers
    return message.version == HttpVersion11 and not (
        message.should_close
        or message.upgrade
        or hdrs.EXPECT in headers
        or hdrs.CONTENT_ENCODING in headers
        or hdrs.ORIGIN in headers
    )
