"""Relays a request about a subject to the worker that owns the subject's partition.

A request is relayed once at most, so workers that disagree on the owner cannot pass it round. A
peer that fails or is slow gives None, and the caller decides what to answer instead.
"""

from aiohttp import ClientError, ClientSession, ClientTimeout, DummyCookieJar, hdrs, web
from yarl import URL

RELAYED = "Nextevent-Relayed"
"""Holds the pipeline's prefix. A request that has it is never passed on again."""
RELAYED_FOR = "Nextevent-Relayed-For"
"""Holds the caller's address, for the owner's audit record."""
AUDITED = "Nextevent-Audited"
"""On the answer to a relayed request: the owner has recorded it."""
MISDIRECTED = 421
_KEPT = hdrs.CONTENT_TYPE, AUDITED
_FINAL = 200, 404, 412
"""The statuses that the owner alone can decide. After any other, the asker does what it can."""


class Peers:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._session: ClientSession | None = None

    async def ask(
        self, owner: str | None, request: web.Request, body: bytes, seconds: float
    ) -> web.Response | None:
        """The owner's answer, or None if it does not give one in time."""
        if owner is None:
            return None
        # One session serves every caller, so it must keep no cookies.
        self._session = self._session or ClientSession(cookie_jar=DummyCookieJar())
        headers = {RELAYED: self._prefix, RELAYED_FOR: request.remote or ""}
        if token := request.headers.get(hdrs.AUTHORIZATION):
            headers[hdrs.AUTHORIZATION] = token
        try:
            async with self._session.request(
                request.method,
                URL(owner + request.raw_path, encoded=True),
                data=body or None,
                headers=headers,
                allow_redirects=False,
                timeout=ClientTimeout(seconds),
            ) as answer:
                # Another program may have taken the owner's port, and its 404 says nothing.
                if answer.status in _FINAL and answer.content_type.endswith("json"):
                    kept = {name: answer.headers[name] for name in _KEPT if name in answer.headers}
                    return web.Response(
                        body=await answer.read(), status=answer.status, headers=kept
                    )
        except (ClientError, TimeoutError, ValueError):
            pass
        return None

    async def close(self) -> None:
        if self._session:
            await self._session.close()
