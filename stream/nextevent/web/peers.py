"""Relays a request about a subject to the worker that owns the subject's partition.

A request is relayed once at most, so workers that disagree on the owner cannot pass it round. A
peer that fails or is slow gives None, and the caller decides what to answer instead.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from aiohttp import ClientError, ClientSession, ClientTimeout, DummyCookieJar, hdrs, web
from yarl import URL

from nextevent.web.guard import ISSUER

RELAYED = "Nextevent-Relayed"
"""Holds the pipeline's prefix. A request that has it is never passed on again."""
RELAYED_FOR = "Nextevent-Relayed-For"
"""Holds the caller's address, for the owner's audit record."""
AUDITED = "Nextevent-Audited"
"""On the answer to a relayed request: the owner has recorded it."""
MISDIRECTED = 421
_KEPT = hdrs.CONTENT_TYPE, hdrs.WWW_AUTHENTICATE, AUDITED
_FINAL = 200, 404, 412
"""The statuses that the owner alone can decide. After any other, the asker does what it can."""
_MOVE_SECONDS = 3
_RETRY_SECONDS = 0.1


async def while_moving() -> AsyncIterator[None]:
    """Yields for each try of a request, for as long as a standby may need to take over."""
    deadline = time.monotonic() + _MOVE_SECONDS
    while time.monotonic() < deadline:
        yield
        await asyncio.sleep(_RETRY_SECONDS)


class Peers:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        # One session serves every caller, so it must keep no cookies.
        self.session = ClientSession(cookie_jar=DummyCookieJar())

    async def ask(
        self, owner: str | None, request: web.Request, body: bytes, seconds: float
    ) -> web.Response | None:
        """The owner's answer, or None if it does not give one in time."""
        if owner is None:
            return None
        headers = {RELAYED: self._prefix, RELAYED_FOR: request.remote or ""}
        if token := request.headers.get(hdrs.AUTHORIZATION):
            headers[hdrs.AUTHORIZATION] = token
        # The owner may know that a JWT has been used before.
        final = (*_FINAL, 401) if ISSUER in request else _FINAL
        with suppress(ClientError, TimeoutError, ValueError):
            async with self.session.request(
                request.method,
                URL(owner + request.raw_path, encoded=True),
                data=body or None,
                headers=headers,
                allow_redirects=False,
                timeout=ClientTimeout(seconds),
            ) as answer:
                # Another program may have taken the owner's port, and its 404 says nothing.
                if answer.status in final and answer.content_type.endswith("json"):
                    kept = {name: answer.headers[name] for name in _KEPT if name in answer.headers}
                    body = await answer.read()
                    return web.Response(body=body, status=answer.status, headers=kept)
        return None
