"""Who may call what: tokens, origins and host names."""

import hmac
from enum import Enum

from aiohttp import hdrs, web

from nextevent.errors import SettingsError
from nextevent.settings import Settings
from nextevent.settings.loading import read_secret
from nextevent.web.problems import RefusedError
from nextevent.web.server import is_loopback


class Scope(Enum):
    OPEN = "open"
    READ = "read"
    ADMIN = "admin"


class Guard:
    def __init__(self, settings: Settings) -> None:
        secrets = {
            Scope.ADMIN: read_secret("admin_token", settings.server.admin_token_file),
            Scope.READ: read_secret("read_token", settings.server.read_token_file),
        }
        self._tokens = {scope: _bytes(token.strip()) for scope, token in secrets.items() if token}
        self._origins = {origin.rstrip("/").lower() for origin in settings.server.cors_origin}
        self._is_local = is_loopback(settings.server.host) and not settings.server.no_auth
        self._last_good_host = ""
        if not all(self._tokens.values()):
            raise SettingsError("A token is blank. Give it a long random value.")
        if not (self._tokens or self._is_local or settings.server.no_auth):
            raise SettingsError(
                f"--host {settings.server.host} would let other machines in, with no token asked. "
                "Set NEXTEVENT_ADMIN_TOKEN, or pass --no-auth if the network is trusted."
            )

    def admit(self, request: web.Request, scope: Scope) -> None:
        if scope is Scope.OPEN:
            return
        if self._tokens:
            self._check_token(request, scope)
            return
        # With no token to ask for, a browser is all that stands between a web page and this server.
        host, origin = request.headers.get(hdrs.HOST, ""), request.headers.get(hdrs.ORIGIN)
        if self._is_local and host != self._last_good_host:
            if not is_loopback(
                host.rpartition(":")[0] if host[-1:].isdigit() and ":" in host else host
            ):
                cure = "Call it as localhost, or set a token."
                raise RefusedError(403, "forbidden", f"This server has no such name. {cure}")
            self._last_good_host = host
        is_foreign = origin is not None and origin.partition("://")[2] != host
        if is_foreign and (scope is Scope.ADMIN or not self.shares_with(origin)):
            cure = "List it in --cors-origin, and to let it write, set a token."
            raise RefusedError(403, "forbidden", f"The page is from another origin. {cure}")

    def shares_with(self, origin: str | None) -> bool:
        return origin is not None and not self._origins.isdisjoint((origin, "*"))

    def _check_token(self, request: web.Request, scope: Scope) -> None:
        kind, _, given = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
        offered = _bytes(given.strip()) if kind.lower() == "bearer" else b""
        held = [each for each, token in self._tokens.items() if hmac.compare_digest(offered, token)]
        if not held:
            message = "The token is missing or wrong. Send it as Authorization: Bearer TOKEN."
            raise RefusedError(401, "unauthorized", message, WWW_Authenticate="Bearer")
        if scope is Scope.ADMIN and Scope.ADMIN not in held:
            raise RefusedError(403, "forbidden", "This token may only read. Use the admin token.")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
