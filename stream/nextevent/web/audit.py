"""The audit record: who read or erased which subject, or changed which campaign, and when.

It has one JSON object a line. Handlers `note` what a request touches. Its lines are on the disk
before an answer goes out and before anything is erased, and a request whose lines cannot be written
is refused.

A relayed request is recorded by the worker that answers it, which sees the caller's own token. It
says so in its answer, and only then does the relaying worker write nothing. No header of a request
can turn the record off.
"""

import asyncio
import json
import logging
import os
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from aiohttp import web
from msgspec import Struct

from nextevent.errors import SettingsError
from nextevent.web.guard import ISSUER, Guard
from nextevent.web.peers import AUDITED, MISDIRECTED, RELAYED, RELAYED_FOR
from nextevent.web.problems import RefusedError, unavailable

log = logging.getLogger(__name__)
Action = Literal["read", "erase", "merge", "write", "set-campaign", "delete-campaign"]
_MOST_CHARACTERS = 1024
_NOT_ADMITTED = (401, 403)


class Access(NamedTuple):
    action: Action
    subject: str | None
    into: str | None = None
    """Of a merge: the subject that receives the history."""
    user: str | None = None
    """The person on whose behalf the caller says that it asks."""
    campaign: str | None = None


class Caller(NamedTuple):
    name: str | None
    """That of its token, or its JWT's issuer."""
    address: str | None
    route: str
    relayed_for: str | None = None


class _Notes(Struct):
    """What one request has touched so far."""

    unwritten: dict[Access, None] = {}
    permitted: list[Access] = []
    """Written ahead of being done."""


class _Lines(Struct):
    """Those of all the requests that share one write to the disk."""

    text: bytearray = bytearray()
    are_written: bool = False


_NOTES = web.RequestKey("audit", _Notes)


class Audit:
    """With no path it records nothing."""

    def __init__(self, path: str | None, guard: Guard) -> None:
        """Raises SettingsError if the file cannot be written."""
        self.is_on = path is not None
        self._path = path or ""
        self._guard = guard
        self._waiting = _Lines()
        self._lock = asyncio.Lock()
        if self.is_on:
            try:
                _append(self._path, b"")
            except OSError as error:
                raise SettingsError(f"{path}: {error.strerror}. Check --audit-file.") from None

    def note(self, request: web.Request, *accesses: Access) -> None:
        if self.is_on:
            request.setdefault(_NOTES, _Notes()).unwritten |= dict.fromkeys(accesses)

    async def write_ahead(self, request: web.Request) -> None:
        """Record what has been noted as allowed, before it is done. Raises `RefusedError`."""
        if (notes := request.get(_NOTES)) and notes.unwritten:
            accesses = list(notes.unwritten)
            await self._write(request, accesses, "allowed")
            notes.permitted += accesses
            notes.unwritten = {}

    async def record_forbidden(self, request: web.Request, accesses: Iterable[Access]) -> None:
        """Attempts that are refused while the rest of their request goes on. May raise too."""
        if self.is_on:
            await self._write(request, list(dict.fromkeys(accesses)), "forbidden")

    async def record_answer(self, request: web.Request, response: web.StreamResponse) -> None:
        """Raises `RefusedError`, which must then be sent in place of the answer."""
        if response.headers.pop(AUDITED, None):
            return
        if notes := request.get(_NOTES):
            await self._write(request, list(notes.unwritten), "allowed")
        if RELAYED in request.headers:
            response.headers[AUDITED] = "true"

    async def record_refusal(
        self, request: web.Request, refusal: RefusedError, attempt: Access
    ) -> None:
        """`attempt` is what the URL tells, for a request that was not let in. May raise too."""
        if refusal.status == MISDIRECTED:  # The relaying worker records what comes of it.
            return
        notes = request.get(_NOTES) or _Notes()
        accesses = [*notes.permitted, *notes.unwritten]
        if not accesses and refusal.status in _NOT_ADMITTED:
            accesses = [attempt]
        await self._write(request, accesses, refusal.code)
        if RELAYED in request.headers:
            refusal.headers[AUDITED] = "true"

    async def _write(self, request: web.Request, accesses: list[Access], outcome: str) -> None:
        if accesses:
            resource = request.match_info.route.resource
            name = request.get(ISSUER) or self._guard.name_of(request.headers)
            route = f"{request.method} {resource.canonical if resource else ''}"
            caller = Caller(name, request.remote, route, request.headers.get(RELAYED_FOR))
            await self.record(caller, accesses, outcome)

    async def record(self, caller: Caller, accesses: list[Access], outcome: str) -> None:
        """Returns once the lines are on the disk. Raises `RefusedError`."""
        if not (self.is_on and accesses):
            return
        lines = self._waiting
        lines.text += _lines(caller, accesses, outcome)
        # Whoever holds the lock writes for all who are waiting, so they share one sync.
        async with self._lock:
            if lines is self._waiting:
                self._waiting = _Lines()
                try:
                    await asyncio.to_thread(_append, self._path, bytes(lines.text))
                    lines.are_written = True
                except OSError as error:
                    log.error("the audit record cannot be written", extra={"cause": error.strerror})
        if not lines.are_written:
            raise unavailable("The audit record cannot be written. The server's log says why.")


def _lines(caller: Caller, accesses: list[Access], outcome: str) -> bytes:
    common = {
        "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "caller": caller.name,
        "address": caller.address,
        "route": caller.route,
        "outcome": outcome,
    }
    lines = []
    for access in accesses:
        given = access._asdict() | {"relayed_for": caller.relayed_for}
        texts = {name: text[:_MOST_CHARACTERS] for name, text in given.items() if text}
        # All but printable ASCII is escaped, so no id can end a line for any reader.
        lines.append(json.dumps(common | texts, ensure_ascii=True) + "\n")
    return "".join(lines).encode()


def _append(path: str, lines: bytes) -> None:
    """The file is opened each time, so it can be rotated by renaming it."""
    with open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        size = os.fstat(file.fileno()).st_size
        file.seek(max(0, size - 1))
        # A crash or a full disk may have left half a line, which must not spoil the next.
        is_torn = size > 0 and file.read(1) != b"\n"
        file.write(b"\n" + lines if is_torn else lines)
        file.flush()
        os.fsync(file.fileno())
