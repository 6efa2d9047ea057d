"""Errors, in the one shape that every route gives them.

A handler raises `RefusedError`, and app.py makes the response. Programs rely on the codes, so those
stay fixed, while a message may be reworded.
"""

from typing import Any

import msgspec
from aiohttp import hdrs, web
from msgspec import Struct

JSON = "application/json"
encode = msgspec.json.Encoder().encode
_HEADERS: dict[int, dict[str, str]] = {
    401: {hdrs.WWW_AUTHENTICATE: "Bearer"},
    408: {hdrs.CONNECTION: "close"},
    429: {hdrs.RETRY_AFTER: "1"},
    503: {hdrs.RETRY_AFTER: "1"},
}


class Detail(Struct):
    code: str
    message: str


class Problem(Struct):
    """`code` is for programs, and `message` names the cause and the cure."""

    error: Detail


class RefusedError(Exception):
    def __init__(self, status: int, code: str, message: str, cause: str | None = None) -> None:
        self.status = status
        self.code = code
        self.message = message
        self.cause = cause or code
        """What it is counted under, which may say more than the code."""
        self.headers = dict(_HEADERS.get(status, {}))


def as_json(value: Any, status: int = 200) -> web.Response:
    return web.Response(body=encode(value), status=status, content_type=JSON)


def bad_request(message: str) -> RefusedError:
    return RefusedError(400, "bad-request", message)


def not_allowed(cause: str, message: str) -> RefusedError:
    return RefusedError(403, "forbidden", message, cause)


def not_found(message: str) -> RefusedError:
    return RefusedError(404, "not-found", message)


def too_large(cause: str) -> RefusedError:
    return RefusedError(413, "too-large", f"{cause} Send less at once, or raise --max-body-bytes.")


def busy() -> RefusedError:
    return RefusedError(429, "busy", "Too much is waiting. Try again.")


def owner_away() -> RefusedError:
    return unavailable("The worker that holds this subject is away. Try again.")


def unavailable(message: str) -> RefusedError:
    return RefusedError(503, "unavailable", message)
