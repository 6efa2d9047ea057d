"""The endpoint of a FHIR Subscription's rest-hook: `/fhir`, as the base URL of a FHIR server.

An R4 server sends it an update or a delete for each change, or a Bundle, or an empty POST. All go
the way of posted events, and are durable before the answer. A sound request gets a 200 even if a
resource in it is of no use, because a sender repeats what fails and may then end the Subscription.
"""

import re
from typing import Any

import msgspec
from aiohttp import web
from msgspec import Struct

from nextevent.errors import UNREADABLE
from nextevent.timelines.routes.outcomes import FHIR_JSON, as_fhir, outcome
from nextevent.web.api import Api
from nextevent.web.problems import RefusedError, bad_request, encode
from nextevent.web.writing import store

_TARGET = re.compile(r"[A-Z][A-Za-z]{0,63}/[^/?#\s]+(/_history/[^/?#\s]+)?")
_NO_PAYLOAD = (
    "The notification has no payload, and nextevent fetches nothing. "
    f"Set the Subscription's channel.payload to {FHIR_JSON}."
)


class _Head(Struct, rename="camel"):
    resource_type: str
    id: str | None = None
    type: Any = None
    entry: list[msgspec.Raw] = []


_read_head = msgspec.json.Decoder(_Head).decode


async def notify(api: Api, request: web.Request) -> web.Response:
    """A POST or a PUT."""
    async with api.writes.body_of(request) as sent:
        body = sent.strip()
        if not body and request.method == "POST":
            return as_fhir(outcome("warning", "incomplete", [_NO_PAYLOAD]))
        head = _head_of(body, request)
        result = await _store(api, request, _as_update(head, body))
    if head.resource_type == "Bundle" and head.type in ("transaction", "batch"):
        return as_fhir(_response_bundle(head, result))
    return as_fhir(result)


async def delete(api: Api, request: web.Request) -> web.Response:
    target = f"{request.match_info['type']}/{request.match_info['id']}"
    if not _TARGET.fullmatch(target):
        raise bad_request("The path names no resource. Send DELETE /fhir/TYPE/ID.")
    entry = {"request": {"method": "DELETE", "url": target}}
    bundle = {"resourceType": "Bundle", "type": "transaction", "entry": [entry]}
    async with api.writes.body_of(request):
        return as_fhir(await _store(api, request, encode(bundle)))


def _as_update(head: _Head, resource: bytes) -> bytes:
    """It comes from a server, so its id is unique, even if it has no version to show that."""
    if head.resource_type == "Bundle":
        return resource
    entry = {"request": {"method": "PUT"}, "resource": msgspec.Raw(resource)}
    return encode({"resourceType": "Bundle", "type": "transaction", "entry": [entry]})


async def _store(api: Api, request: web.Request, resource: bytes) -> dict[str, Any]:
    receipt = await store(api, request, [resource], api.decoder_of("fhir"), shows_lists=False)
    if problems := [rejection.detail for rejection in receipt.rejected]:
        return outcome("warning", "processing", problems)
    return outcome("information", "informational", ["Received."])


def _head_of(body: bytes, request: web.Request) -> _Head:
    """Raises `RefusedError` unless the body is a resource, and the one that the path names."""
    if body.startswith(b"<"):
        raise RefusedError(415, "not-json", f"The body is XML. Send {FHIR_JSON}.")
    try:
        head = _read_head(body)
    except UNREADABLE as error:
        raise bad_request(f"{str(error)[:200]}. Send a FHIR R4 resource as JSON.") from None
    path = request.match_info
    if path.get("type", head.resource_type) != head.resource_type or (
        "id" in path and path["id"].partition("/_history/")[0] != head.id
    ):
        raise bad_request("The resource's type or id is not the path's. Make them agree.")
    return head


def _response_bundle(sent: _Head, result: dict[str, Any]) -> dict[str, Any]:
    """A FHIR client expects an entry for each that it sent. The first has the outcome of all."""
    bundle: dict[str, Any] = {"resourceType": "Bundle", "type": f"{sent.type}-response"}
    if sent.entry:
        done = {"status": "200 OK"}
        others = [{"response": done}] * (len(sent.entry) - 1)
        bundle["entry"] = [{"response": done | {"outcome": result}}, *others]
    return bundle
