"""The API's routes, and the OpenAPI document that follows from them."""

from typing import Any, NamedTuple

import msgspec

from nextevent.events import GivenListing, Incoming
from nextevent.records import SubjectExport, Summary
from nextevent.web.guard import Scope
from nextevent.web.messages import Answer, EventReceipt, Health, Question, Updated
from nextevent.web.problems import JSON, Problem

_SUBJECT = "/v1/subjects/{id}"


class Route(NamedTuple):
    method: str
    path: str
    scope: Scope
    handler: str
    summary: str
    answer: Any
    body: Any = None


ROUTES = [
    Route(
        "POST",
        "/v1/recommend",
        Scope.READ,
        "recommend",
        "Recommend for a basket. Changes nothing.",
        Answer,
        Question,
    ),
    Route(
        "POST",
        "/v1/events",
        Scope.ADMIN,
        "post_events",
        "Take one event or an array, and answer once they are durable.",
        EventReceipt,
        Incoming | list[Incoming],
    ),
    Route("GET", _SUBJECT, Scope.ADMIN, "export_subject", "Export a subject.", SubjectExport),
    Route("DELETE", _SUBJECT, Scope.ADMIN, "erase_subject", "Erase a subject.", EventReceipt),
    Route("GET", "/v1/accuracy", Scope.READ, "accuracy", "The running totals.", Summary),
    Route(
        "POST",
        "/v1/catalogue",
        Scope.ADMIN,
        "update_catalogue",
        "Set the given fields of one item or several.",
        Updated,
        GivenListing | list[GivenListing],
    ),
    Route("GET", "/healthz", Scope.OPEN, "health", "Whether it is making progress.", Health),
    Route("GET", "/readyz", Scope.OPEN, "readiness", "Whether it holds all its state.", Health),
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
        operation = paths.setdefault(route.path, {})[route.method.lower()] = {
            "operationId": route.handler,
            "summary": route.summary,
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
        if route.path == _SUBJECT:
            schema = {"type": "string", "minLength": 1}
            operation["parameters"] = [
                {"name": "id", "in": "path", "required": True, "schema": schema}
            ]
    return {
        "openapi": "3.1.0",
        "info": {"title": "nextevent", "version": "1"},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
