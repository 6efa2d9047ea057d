"""Who may call what: tokens, origins and host names.

With a token or an issuer set, the token alone decides. With none, the server must listen on
loopback, unless --no-auth is given, and the Host and Origin headers keep other sites' pages from
using it through a browser.
"""

import hmac
from collections.abc import Mapping

from aiohttp import hdrs, web

from nextevent.errors import SettingsError
from nextevent.settings import ServerSettings
from nextevent.web.problems import RefusedError, not_allowed
from nextevent.web.server import is_loopback
from nextevent.web.tokens import Scope, Token, as_bytes, issuers_of, tokens_of

ISSUER = web.RequestKey("issuer", str)
"""Of the JWT by which a request was let in."""


class Guard:
    def __init__(self, server: ServerSettings) -> None:
        self._tokens = tokens_of(server)
        self._issuers = None
        if trusted := issuers_of(server):
            from nextevent.web.issuers import Issuers  # Its cryptography is slow to import.

            self._issuers = Issuers(trusted)
        self._asks_for_token = bool(self._tokens or trusted)
        self._origins = {origin.rstrip("/").lower() for origin in server.cors_origin}
        self._is_local = is_loopback(server.host) and not server.no_auth
        if not (self._asks_for_token or self._is_local or server.no_auth):
            raise SettingsError(
                f"--host {server.host} would let other machines in, with no token asked. "
                "Set NEXTEVENT_ADMIN_TOKEN, or pass --no-auth if the network is trusted."
            )

    def admit(self, headers: Mapping[str, str], scope: Scope) -> None:
        """Raise `RefusedError` unless these headers may use a route of this scope."""
        if self._asks_for_token:
            self._check_token(headers, scope)
            return
        # With no token to ask for, a browser is all that stands between a web page and this server.
        host = headers.get(hdrs.HOST, "")
        if self._is_local:
            self._check_host(host)
        self._check_origin(headers.get(hdrs.ORIGIN), host, scope)

    def admits_jwt(self, request: web.Request) -> bool:
        """False if the request has none, and is left to `admit`. Raises `RefusedError`."""
        token = _bearer(request.headers)
        if not self._issuers or token.count(".") != 2 or self._matching(request.headers):
            return False
        request[ISSUER] = self._issuers.verify(token, request.path)
        return True

    def is_admin(self, headers: Mapping[str, str]) -> bool:
        """For a request that has been admitted: whether it may do everything."""
        return not self._asks_for_token or Scope.ADMIN in self._scopes_of(headers)

    def _check_host(self, host: str) -> None:
        """A site can point its own name at 127.0.0.1, but its pages still send that name."""
        has_port = host[-1:].isdigit() and ":" in host
        if not is_loopback(host.rpartition(":")[0] if has_port else host):
            cure = "Call it as localhost, or set a token."
            raise not_allowed("wrong-host", f"This server has no such name. {cure}")

    def _check_origin(self, origin: str | None, host: str, scope: Scope) -> None:
        if origin is None or origin.partition("://")[2] == host:
            return
        if scope is not Scope.READ or not self.shares_with(origin):
            cure = "List it in --cors-origin, and to let it write, set a token."
            raise not_allowed("wrong-origin", f"The page is from another origin. {cure}")

    def shares_with(self, origin: str) -> bool:
        """Whether pages of this origin may read answers."""
        return bool(origin) and not self._origins.isdisjoint((origin, "*"))

    def name_of(self, headers: Mapping[str, str]) -> str | None:
        """Whose token these headers hold, if it is one that the server knows."""
        return next((token.name for token in self._matching(headers)), None)

    def _scopes_of(self, headers: Mapping[str, str]) -> set[Scope]:
        return {token.scope for token in self._matching(headers)}

    def _matching(self, headers: Mapping[str, str]) -> list[Token]:
        offered = as_bytes(_bearer(headers))
        return [token for token in self._tokens if hmac.compare_digest(offered, token.secret)]

    def _check_token(self, headers: Mapping[str, str], scope: Scope) -> None:
        held = self._scopes_of(headers)
        if not held:
            cause = "wrong-token" if hdrs.AUTHORIZATION in headers else "no-token"
            message = "The token is missing or wrong. Send it as Authorization: Bearer TOKEN."
            raise RefusedError(401, "unauthorized", message, cause)
        if scope not in held and Scope.ADMIN not in held:
            may = "read" if Scope.READ in held else "post events"
            raise not_allowed(
                "wrong-scope", f"This token may only {may}. Use the {scope.value} token."
            )


def _bearer(headers: Mapping[str, str]) -> str:
    scheme, _, given = headers.get(hdrs.AUTHORIZATION, "").partition(" ")
    return given.strip() if scheme.lower() == "bearer" else ""
