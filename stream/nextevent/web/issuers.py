"""Verifies the signed JWTs with which an EHR calls, as CDS Hooks' security section has them.

Keys come only from files that the operator names. A token's `jku`, `jwk` and `x5u` are never read,
so no request can choose its own key or make the server call an address. Each token is taken once.
"""

import heapq
import json
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jwt

from nextevent.errors import SettingsError
from nextevent.text import read_text
from nextevent.web.problems import RefusedError
from nextevent.web.tokens import Issuer

# With a symmetric one, the public key could serve as the secret.
_ALGORITHMS = {
    "RSA": ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"],
    "EC": ["ES256", "ES384", "ES512"],
    "OKP": ["EdDSA"],
}
_CLOCK_SKEW_SECONDS = 60
_LONGEST_LIFE_SECONDS = 3600
"""This bounds the memory of the tokens that have been used."""
# What a malformed token, or a key that does not fit its algorithm, may raise.
_INVALID = jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError
_Keys = dict[str, tuple[Any, list[str]]]
"""By key id: the public key, and the algorithms that it may sign with."""


class Issuers:
    def __init__(self, trusted: Iterable[Issuer]) -> None:
        """Raises SettingsError if a file of keys cannot be used."""
        self._trusted = {each.name: each for each in trusted}
        self._keys = {each.keys: _keys_in(each.keys) for each in self._trusted.values()}
        self._read_at: dict[Path, int] = {}
        self._used: set[tuple[str, str]] = set()
        self._expiries: list[tuple[int, tuple[str, str]]] = []
        """A heap, by which `_used` is emptied."""

    def verify(self, token: str, path: str) -> str:
        """The issuer of a token that is for this path. Raises `RefusedError`."""
        try:
            stated = jwt.decode_complete(token, options={"verify_signature": False})
            issuer = self._trusted.get(stated["payload"].get("iss"))
            found = issuer and self._keys_of(issuer).get(stated["header"].get("kid"))
            if not (issuer and found):
                raise _refusal("Its iss or its kid is not known here. Check --tokens-file.")
            claims = jwt.decode(
                token,
                found[0],
                found[1],
                options={"require": ["iss", "aud", "exp", "iat", "jti"]},
                audience=issuer.base_url + path,
                issuer=issuer.name,
                leeway=_CLOCK_SKEW_SECONDS,
            )
        except _INVALID as error:
            cure = "Sign a new one, whose aud is the URL that is called."
            raise _refusal(f"{str(error)[:100].rstrip('.')}. {cure}") from None
        self._use((issuer.name, claims["jti"]), int(claims["exp"]) + _CLOCK_SKEW_SECONDS)
        return issuer.name

    def _use(self, nonce: tuple[str, str], valid_until: int) -> None:
        now = time.time()
        if valid_until > now + _LONGEST_LIFE_SECONDS + 2 * _CLOCK_SKEW_SECONDS:
            raise _refusal("Its exp is over an hour away. Sign one that expires sooner.")
        while self._expiries and self._expiries[0][0] < now - _CLOCK_SKEW_SECONDS:
            self._used.remove(heapq.heappop(self._expiries)[1])
        if nonce in self._used:
            raise _refusal("Its jti has been used. Sign a new one for each call.")
        self._used.add(nonce)
        heapq.heappush(self._expiries, (valid_until, nonce))

    def _keys_of(self, issuer: Issuer) -> _Keys:
        """Read again when the file changes, since an EHR replaces its keys on its own schedule."""
        path = issuer.keys
        try:
            if self._read_at.get(path) != (changed_at := path.stat().st_mtime_ns):
                self._keys[path] = _keys_in(path)
                self._read_at[path] = changed_at
        except (OSError, SettingsError):
            # The old keys may be the very ones that were to be withdrawn.
            raise _refusal("Its issuer's keys cannot be read here. Check --tokens-file.") from None
        return self._keys[path]


def _keys_in(path: Path) -> _Keys:
    cure = "Give the EHR's JWK Set, with public keys that each have a kid."
    try:
        given = [each for each in json.loads(read_text(path))["keys"] if each.get("use") != "enc"]
        if not given or any("d" in each or each["kty"] not in _ALGORITHMS for each in given):
            raise SettingsError(f"{path}: It has no key, or one that is a secret. {cure}")
        return {each["kid"]: (jwt.PyJWK(each).key, _algorithms_of(each)) for each in given}
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}. Check --tokens-file.") from None
    except (*_INVALID, KeyError, AttributeError):
        raise SettingsError(f"{path}: It is not a sound JWK Set. {cure}") from None


def _algorithms_of(key: dict[str, Any]) -> list[str]:
    return [each for each in _ALGORITHMS[key["kty"]] if key.get("alg", each) == each]


def _refusal(cause: str) -> RefusedError:
    return RefusedError(401, "unauthorized", f"The JWT is refused. {cause}", "wrong-token")
