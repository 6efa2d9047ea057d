"""Bearer tokens for SASL/OAUTHBEARER: from a token endpoint, from a file, or signed for Amazon MSK.

A token is asked for whenever a connection opens. A broker closes a connection whose session has
expired, and the client opens another, so renewing the token is all that a long life takes.
No token or secret appears in a message.
"""

import asyncio
import base64
import logging
import re
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from http.client import HTTPException
from typing import Annotated, NamedTuple
from urllib.parse import quote_plus, urlencode, urlsplit

import msgspec
from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaConnectionError

from nextevent.errors import NexteventError, SettingsError, import_extra
from nextevent.settings.loading import read_secret_file

log = logging.getLogger(__name__)

_REQUEST_SECONDS = 4
_MOST_ANSWER_BYTES = 2**20
# Clients try to connect ten times a second, and a token endpoint limits its callers.
_SECONDS_BETWEEN_FETCHES = 1
_BEARER = re.compile(r"[\w.~+/-]+=*", re.ASCII)
"""The syntax of RFC 6750. Anything else could end the SASL message early."""


class Token(NamedTuple):
    value: str
    seconds: float
    """How long it lasts from now."""


class NoTokenError(KafkaConnectionError):  # type: ignore[misc]
    """To a client this is a connection that failed, so it tries again."""


class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """Shares one token among all clients and threads, and renews it halfway through its life.

    While `fetch` raises NexteventError, the last token serves until it expires.
    """

    def __init__(
        self,
        fetch: Callable[[], Token],
        extensions: Mapping[str, str],
        clock: Callable[[], float] = time.time,  # Unlike `monotonic`, it counts a machine's sleep.
    ) -> None:
        self._fetch = fetch
        self._extensions = extensions
        self._clock = clock
        self._lock = threading.Lock()
        self._value = ""
        self._failure = ""
        self._expires_at = 0.0
        self._renew_at = 0.0
        self._quiet_until = 0.0

    async def token(self) -> str:
        """Raises NoTokenError, whose one argument gives the cause and the cure."""
        return await asyncio.to_thread(self._current)

    def extensions(self) -> Mapping[str, str]:
        return self._extensions

    def note_refusal(self) -> None:
        """A token may be revoked, or its key retired, long before it expires."""
        self._renew_at = 0.0

    def _current(self) -> str:
        with self._lock:
            if self._clock() >= max(self._renew_at, self._quiet_until):
                self._renew()
            if self._failure and self._clock() >= self._expires_at:
                raise NoTokenError(self._failure)
            return self._value

    def _renew(self) -> None:
        asked_at = self._clock()
        try:
            token = self._fetch()
        except NexteventError as error:
            if str(error) != self._failure:
                log.warning("could not get a token", extra={"cause": str(error)})
            self._failure = str(error)
        else:
            self._failure = ""
            self._value = token.value
            self._expires_at = asked_at + token.seconds
            self._renew_at = asked_at + token.seconds / 2
        self._quiet_until = self._clock() + _SECONDS_BETWEEN_FETCHES


def from_file(path: str) -> Token:
    """Something else renews the file, so its token is not kept."""
    value = read_secret_file(path, "--oauth-token-file").strip()
    if not _BEARER.fullmatch(value):
        raise SettingsError(f"{path} must hold a token and nothing else. Check --oauth-token-file.")
    return Token(value, 0)


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 60


class _Denial(msgspec.Struct):
    error: Annotated[str, msgspec.Meta(pattern=r"^\w{1,64}$")]
    """A code. The description beside it is left out, since it may quote the secret."""


def from_endpoint(
    url: str, client_id: str, secret: str, scope: str | None, tls: ssl.SSLContext
) -> Token:
    """The client credentials grant of RFC 6749, section 4.4. Blocks for a few seconds at most."""
    from urllib import request

    form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
    login = base64.b64encode(f"{quote_plus(client_id)}:{quote_plus(secret)}".encode()).decode()
    headers = {"Authorization": f"Basic {login}", "Accept": "application/json"}
    # Without the usual handler of redirects, which would take the secret to another host.
    opener = request.OpenerDirector()
    for handler in request.ProxyHandler(), request.HTTPHandler(), request.HTTPSHandler(context=tls):
        opener.add_handler(handler)
    place = "The token endpoint"
    try:
        place += f" at {urlsplit(url).netloc}"
        asked = request.Request(url, urlencode(form).encode(), headers)
        with opener.open(asked, timeout=_REQUEST_SECONDS) as answer:
            status = answer.status
            body = answer.read(_MOST_ANSWER_BYTES)
    except (OSError, HTTPException, ValueError) as error:
        cause = error.reason if isinstance(error, request.URLError) else type(error).__name__  # type: ignore[attr-defined]
        raise SettingsError(
            f"{place} cannot be reached ({cause}). Check --oauth-token-url, and for a private "
            "authority --tls-ca and --tls-lenient."
        ) from None
    if status != 200:
        raise SettingsError(
            f"{place} answered {status}{_reason_in(body)} to the client {client_id!r}. Check "
            "--oauth-token-url, --sasl-username, the password and --oauth-scope."
        )
    try:
        grant = msgspec.json.decode(body, type=_Grant, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError):
        grant = _Grant("")
    if not _BEARER.fullmatch(grant.access_token):
        raise SettingsError(f"{place} answered with no access token. Check --oauth-token-url.")
    return Token(grant.access_token, grant.expires_in)


def _reason_in(body: bytes) -> str:
    try:
        return f" ({msgspec.json.decode(body, type=_Denial).error})"
    except (msgspec.DecodeError, UnicodeDecodeError):
        return ""


def from_aws(region: str) -> Token:
    """Signed with the credentials that any AWS tool would find here."""
    signer = import_extra("aws_msk_iam_sasl_signer.MSKAuthTokenProvider", "aws", "AWS_MSK_IAM")
    try:
        value, expires_at_ms = signer.generate_auth_token(region)
    except Exception as error:  # With no credentials, the signer raises AttributeError.
        raise SettingsError(
            f"No AWS credentials could sign for MSK ({type(error).__name__}). Give this process a "
            "role, or set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        ) from None
    # A role's credentials may end before the token does, so it is not kept for long.
    return Token(value, min(120, expires_at_ms / 1000 - time.time()))
