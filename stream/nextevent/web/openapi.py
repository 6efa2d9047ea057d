"""The OpenAPI document of the API, with the events and records of one domain.

The server and the document are both built from `ROUTES`, so neither can have a path or a scope that
the other lacks.
"""

import json
import re
from pkgutil import resolve_name
from typing import Any

import msgspec

from nextevent.core.domain import Domain
from nextevent.core.events import GivenListing, Listing
from nextevent.core.incoming import incoming
from nextevent.core.records import Answer, SubjectExport, Summary
from nextevent.web.handlers import ROUTES
from nextevent.web.messages import Deleted, EventReceipt, Health, Updated
from nextevent.web.problems import JSON, Problem
from nextevent.web.tokens import Scope

_REFERENCE = "#/components/schemas/{name}"
_TEXT = {"type": "string", "minLength": 1}
_ID = {"name": "id", "in": "path", "required": True, "schema": _TEXT}
_QUERIES = {"/v1/catalogue/{id}": [{"name": "store", "in": "query", "schema": _TEXT}]}


def _types(domain: type[Domain]) -> dict[str, tuple[Any, Any]]:
    """By handler: the type of its request's body, if it takes one, and that of its answer."""
    event: Any = incoming(domain.event).structs
    answer: Any = Answer
    receipt: Any = EventReceipt
    return {
        "recommend": (domain.question, answer[domain.entry]),
        "post_events": (event | list[event], receipt[domain.entry]),
        "export_subject": (None, SubjectExport),
        "erase_subject": (None, receipt[domain.entry]),
        "accuracy": (None, Summary),
        "update_catalogue": (GivenListing | list[GivenListing], Updated),
        "read_listing": (None, Listing),
        "delete_listing": (None, Deleted),
        "health": (None, Health),
        "readiness": (None, Health),
    }


def openapi(domain: type[Domain]) -> dict[str, Any]:
    own = [route for route in resolve_name(domain.site_class).routes if route.types]
    types = _types(domain) | {route.handler.__name__: route.types for route in own}
    used = [Problem, *(each for pair in types.values() for each in pair)]
    schemas, components = msgspec.json.schema_components(used, ref_template=_REFERENCE)
    content = {each: {JSON: {"schema": schema}} for each, schema in zip(used, schemas, strict=True)}
    paths: dict[str, dict[str, Any]] = {}
    for route in (*ROUTES, *own):
        name = route.handler.__name__
        body, answer = types[name]
        operation = paths.setdefault(route.path, {})[route.method.lower()] = {
            "operationId": name,
            "summary": route.handler.__doc__,
            # The empty alternative is for a server that has no token set.
            "security": [] if route.scope is Scope.OPEN else [{"token": [route.scope.value]}, {}],
            "responses": {
                "200": {"description": "Done.", "content": content[answer]},
                "default": {"description": "Refused, or failed.", "content": content[Problem]},
            },
        }
        if body:  # A question needs none of its fields, and so no body at all.
            operation["requestBody"] = {"required": name != "recommend", "content": content[body]}
        if "{id}" in route.path:
            operation["parameters"] = [_ID, *_QUERIES.get(route.path, ())]
    document = {
        "openapi": "3.1.0",
        "info": {"title": "nextevent", "version": "1"},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
    return with_plain_names(document)


def with_plain_names(schema: dict[str, Any]) -> dict[str, Any]:
    """msgspec puts the class of a list's entries into the names of the records that hold it."""
    text = re.sub(r"_Recommendation_|\[Recommendation\]", "", json.dumps(schema))
    plain: dict[str, Any] = json.loads(text)
    return plain
