"""The tokens that a server accepts, each with its holder's name and what it may do.

A token stands for one name, so that the audit record is never in doubt. A name may have several
tokens, so that one can be replaced without a gap. No error quotes a line of the tokens file.
That file also names the issuers whose signed tokens are trusted, which issuers.py verifies.
"""

import re
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from nextevent.errors import SettingsError
from nextevent.settings import ServerSettings
from nextevent.settings.loading import read_secret, read_secret_file

_LINE = re.compile(r"([\w.@-]{1,64})\s+(read|write|admin)\s+(\S+)")
_ISSUER_LINE = re.compile(r"(\S+)\s+jwt\s+(\S.*?)\s+(https?://\S+)")


class Scope(Enum):
    """What a route asks of its caller. The admin token may do everything."""

    OPEN = "open"
    READ = "read"
    WRITE = "write"
    ADMIN = "admin"


class Token(NamedTuple):
    name: str
    scope: Scope
    secret: bytes


class Issuer(NamedTuple):
    name: str
    """Its tokens' `iss`."""
    keys: Path
    base_url: str
    """Under which it calls this server. A token's `aud` is this and the path."""


def issuers_of(server: ServerSettings) -> list[Issuer]:
    """Raises SettingsError. A file of keys is looked for beside the tokens file."""
    if (path := server.tokens_file) is None:
        return []
    issuers: dict[str, Issuer] = {}
    for place, line in _lines(path):
        if found := _ISSUER_LINE.fullmatch(line):
            name, keys, base_url = found.groups()
            if name in issuers:
                raise SettingsError(f"{place}: It repeats an issuer. Put its keys in one file.")
            issuers[name] = Issuer(name, Path(path).parent / keys, base_url.rstrip("/"))
    return list(issuers.values())


def tokens_of(server: ServerSettings) -> list[Token]:
    """Raises SettingsError. A token that was given without a name is called by its scope."""
    secrets = {
        Scope.ADMIN: read_secret("admin_token", server.admin_token_file),
        Scope.READ: read_secret("read_token", server.read_token_file),
        Scope.WRITE: read_secret("write_token", server.write_token_file),
    }
    tokens = [
        Token(scope.value, scope, as_bytes(secret.strip()))
        for scope, secret in secrets.items()
        if secret
    ]
    if not all(token.secret for token in tokens):
        raise SettingsError("A token is blank. Give it a long random value.")
    if server.tokens_file is not None:
        tokens += _named_tokens(server.tokens_file, tokens)
    return tokens


def _named_tokens(path: str, unnamed: list[Token]) -> list[Token]:
    holders = {token.secret: token.name for token in unnamed}
    tokens = []
    if not (lines := list(_lines(path))):
        raise SettingsError(f"{path}: It holds no token. Check --tokens-file.")
    for place, line in lines:
        if _ISSUER_LINE.fullmatch(line):
            continue
        if not (found := _LINE.fullmatch(line)):
            raise SettingsError(
                f"{place}: It is not NAME SCOPE TOKEN. Write a name of letters, digits and "
                "'.@_-', then read, write or admin, then the token. "
                "For signed tokens, write ISSUER jwt KEYS-FILE BASE-URL."
            )
        token = Token(found[1], Scope(found[2]), as_bytes(found[3]))
        if holders.setdefault(token.secret, token.name) != token.name:
            raise SettingsError(f"{place}: Another name has this token. Give each its own.")
        tokens.append(token)
    return tokens


def _lines(path: str) -> Iterator[tuple[str, str]]:
    """Those that are not blank or comments, each after its place."""
    text = read_secret_file(path, "--tokens-file")
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line and not line.startswith("#"):
            yield f"{path}, line {number}", line


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
