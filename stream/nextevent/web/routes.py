"""The API's routes, and the OpenAPI document that follows from them.

The server and the document are both built from `ROUTES`, so neither can have a path or a scope that
the other lacks.
"""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import msgspec
from aiohttp import web

from nextevent.baskets.events import ShopEvent
from nextevent.core.events import GivenListing, Listing
from nextevent.core.incoming import incoming
from nextevent.core.questions import Question
from nextevent.core.records import Answer, SubjectExport, Summary
from nextevent.web.audit import Access
from nextevent.web.messages import Deleted, EventReceipt, Health, Updated
from nextevent.web.problems import JSON, Problem
from nextevent.web.tokens import Scope

Incoming = incoming(ShopEvent).structs
_SUBJECT = "/v1/subjects/{id}"
_LISTING = "/v1/catalogue/{id}"
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
Attempt = Callable[[web.Request], Access]
"""What a request is after, as far as its URL tells. The routes that have one are audited."""


def reads(request: web.Request) -> Access:
    return Access("read", request.match_info.get("id"))


def erases(request: web.Request) -> Access:
    return Access("erase", request.match_info["id"])


def writes(_: web.Request) -> Access:
    return Access("write", None)


class Endpoint(NamedTuple):
    """A route as the server mounts it."""

    method: str
    path: str
    scope: Scope
    handler: Handler
    attempt: Attempt | None = None


class Route(NamedTuple):
    method: str
    path: str
    scope: Scope
    handler: str
    """The name of a method of `Api`, and the operation's id."""
    summary: str
    answer: Any
    body: Any = None
    attempt: Attempt | None = None


RECOMMEND = Route(
    "POST",
    "/v1/recommend",
    Scope.READ,
    handler="recommend",
    summary="A list for a placement. Changes nothing.",
    answer=Answer,
    body=Question,
    attempt=reads,
)
ROUTES = [
    RECOMMEND,
    Route(
        "POST",
        "/v1/events",
        Scope.WRITE,
        handler="post_events",
        summary="Take one event or an array, and answer once they are durable.",
        answer=EventReceipt,
        body=Incoming | list[Incoming],  # type: ignore[valid-type]
        attempt=writes,
    ),
    Route(
        "GET",
        _SUBJECT,
        Scope.ADMIN,
        handler="export_subject",
        summary="Export a subject.",
        answer=SubjectExport,
        attempt=reads,
    ),
    Route(
        "DELETE",
        _SUBJECT,
        Scope.ADMIN,
        handler="erase_subject",
        summary="Erase a subject.",
        answer=EventReceipt,
        attempt=erases,
    ),
    Route(
        "GET",
        "/v1/accuracy",
        Scope.READ,
        handler="accuracy",
        summary="The running totals.",
        answer=Summary,
    ),
    Route(
        "POST",
        "/v1/catalogue",
        Scope.ADMIN,
        handler="update_catalogue",
        summary="Set the given fields of one item or several.",
        answer=Updated,
        body=GivenListing | list[GivenListing],
    ),
    Route(
        "GET",
        _LISTING,
        Scope.READ,
        handler="read_listing",
        summary="An item's listing, or one store's.",
        answer=Listing,
    ),
    Route(
        "DELETE",
        _LISTING,
        Scope.ADMIN,
        handler="delete_listing",
        summary="Take an item out of the catalogue, or delete one store's listing.",
        answer=Deleted,
    ),
    Route(
        "GET",
        "/healthz",
        Scope.OPEN,
        handler="health",
        summary="Whether it is making progress.",
        answer=Health,
    ),
    Route(
        "GET",
        "/readyz",
        Scope.OPEN,
        handler="readiness",
        summary="Whether it holds all its state.",
        answer=Health,
    ),
]


def openapi() -> dict[str, Any]:
    types = [Problem, *(each for route in ROUTES for each in (route.answer, route.body) if each)]
    schemas, components = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    content = {
        each: {JSON: {"schema": schema}} for each, schema in zip(types, schemas, strict=True)
    }
    paths: dict[str, dict[str, Any]] = {}
    for route in ROUTES:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, content)
    return {
        "openapi": "3.1.0",
        "info": {"title": "nextevent", "version": "1"},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Route, content: dict[Any, Any]) -> dict[str, Any]:
    """`content` describes each type of body."""
    operation: dict[str, Any] = {
        "operationId": route.handler,
        "summary": route.summary,
        # The empty alternative is for a server that has no token set.
        "security": [] if route.scope is Scope.OPEN else [{"token": [route.scope.value]}, {}],
        "responses": {
            "200": {"description": "Done.", "content": content[route.answer]},
            "default": {"description": "Refused, or failed.", "content": content[Problem]},
        },
    }
    if route.body:
        operation["requestBody"] = {
            "required": route.body is not Question,
            "content": content[route.body],
        }
    schema = {"type": "string", "minLength": 1}
    if route.path in (_SUBJECT, _LISTING):
        operation["parameters"] = [{"name": "id", "in": "path", "required": True, "schema": schema}]
    if route.path == _LISTING:
        operation["parameters"].append({"name": "store", "in": "query", "schema": schema})
    return operation
