"""Answers and errors in FHIR's shape. An error keeps the status and the words that it had."""

from collections.abc import Iterable
from typing import Any

from aiohttp import web

from nextevent.web.problems import RefusedError, encode

FHIR_JSON = "application/fhir+json"
# From FHIR's IssueType.
_ISSUE_TYPES = {
    400: "invalid",
    401: "login",
    403: "forbidden",
    404: "not-found",
    405: "not-supported",
    408: "timeout",
    412: "required",
    413: "too-long",
    415: "not-supported",
    429: "throttled",
    503: "transient",
}


def as_fhir(resource: dict[str, Any], status: int = 200) -> web.Response:
    return web.Response(
        body=encode(resource), status=status, content_type=FHIR_JSON, charset="utf-8"
    )


def outcome(severity: str, code: str, messages: Iterable[str]) -> dict[str, Any]:
    issues = [{"severity": severity, "code": code, "diagnostics": each} for each in messages]
    return {"resourceType": "OperationOutcome", "issue": issues}


def restate(refusal: RefusedError) -> web.Response:
    """As an OperationOutcome."""
    code = _ISSUE_TYPES.get(refusal.status, "exception")
    return as_fhir(outcome("error", code, [refusal.message]), refusal.status)
