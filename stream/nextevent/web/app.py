"""Puts the API, the metrics and the dashboard behind one guard and one shape of error.

Every request, even one for an unknown path, passes through `_Gate.handle`. So no route can skip the
check of its scope or its audit record, and no exception reaches a client as anything but a
`Problem`, or the domain's form of one.
"""

import logging
from typing import cast

from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.aiohttp import make_aiohttp_handler

from nextevent.errors import InputError
from nextevent.runtime.service import Service, UnavailableError, count_refused_post
from nextevent.timelines.routes import outcomes
from nextevent.timelines.routes.routes import clinical_endpoints
from nextevent.web.api import Api
from nextevent.web.audit import Audit
from nextevent.web.backups import BackupFolder
from nextevent.web.connections import Connection
from nextevent.web.dashboard import dashboard_endpoints
from nextevent.web.guard import Guard
from nextevent.web.problems import (
    Detail,
    Problem,
    RefusedError,
    as_json,
    bad_request,
    busy,
    not_found,
    unavailable,
)
from nextevent.web.routes import ROUTES, Endpoint, openapi
from nextevent.web.tokens import Scope

log = logging.getLogger(__name__)
# A sender tries again after any other refusal, so nothing is lost by it.
_LOSES_THE_POST = 400, 401, 403, 413, 415, 422
_PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, POST, DELETE",
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Max-Age": "600",
}


def make_app(service: Service, guard: Guard, audit: Audit) -> web.Application:
    api = Api(service, guard, audit)
    gate = _Gate(service, guard, audit)
    app = web.Application(middlewares=[gate.handle])
    for endpoint in _endpoints(service, api, guard, audit):
        # A subject's id may hold any character, a slash or a line break included.
        path = endpoint.path.replace("{id}", r"{id:[\s\S]+}")
        gate.endpoints[app.router.add_route(endpoint.method, path, endpoint.handler)] = endpoint
    app.on_cleanup.append(lambda _: api.peers.close())
    return app


def _endpoints(service: Service, api: Api, guard: Guard, audit: Audit) -> list[Endpoint]:
    registry = CollectorRegistry()
    registry.register(service.metrics)
    ProcessCollector(registry=registry)
    if folder := service.engine.settings.server.backup_folder:
        registry.register(BackupFolder(folder))

    async def describe(_: web.Request) -> web.Response:
        return as_json(openapi())

    return [
        *(Endpoint(r.method, r.path, r.scope, getattr(api, r.handler), r.attempt) for r in ROUTES),
        *clinical_endpoints(service, api, audit),
        Endpoint("GET", "/metrics", Scope.READ, make_aiohttp_handler(registry)),
        Endpoint("GET", "/openapi.json", Scope.READ, describe),
        *dashboard_endpoints(service, api, guard, audit),
    ]


class _Gate:
    def __init__(self, service: Service, guard: Guard, audit: Audit) -> None:
        self.endpoints: dict[web.AbstractRoute, Endpoint] = {}
        self._service = service
        self._guard = guard
        self._audit = audit

    @web.middleware
    async def handle(self, request: web.Request, handler: Handler) -> web.Response:
        connection = Connection.of(request)
        connection.enter(connection.connections.working)
        endpoint = self.endpoints.get(request.match_info.route)
        origin = request.headers.get(hdrs.ORIGIN, "")
        is_shared = self._guard.shares_with(origin)
        try:
            if endpoint and endpoint.scope is not Scope.OPEN:
                self._guard.admit(request.headers, endpoint.scope)
                if connection.connections.are_busy:
                    raise busy()
            if is_shared and request.method == "OPTIONS":
                response = web.Response(status=204, headers=_PREFLIGHT)
            else:
                response = cast(web.Response, await handler(request))
            if endpoint and endpoint.attempt and self._audit.is_on:
                await self._audit.record_answer(request, response)
        except Exception as error:
            response = await self._refuse(request, endpoint, _refusal_for(error))
        if is_shared:
            response.headers.update({"Access-Control-Allow-Origin": origin, "Vary": "Origin"})
        await connection.send(request, response)
        return response

    async def _refuse(
        self, request: web.Request, endpoint: Endpoint | None, refusal: RefusedError
    ) -> web.Response:
        is_write = endpoint and endpoint.scope is not Scope.READ and endpoint.method != "GET"
        if is_write and refusal.status in _LOSES_THE_POST:
            count_refused_post(self._service, refusal.cause)
        if endpoint and endpoint.attempt and self._audit.is_on:
            try:
                await self._audit.record_refusal(request, refusal, endpoint.attempt(request))
            except RefusedError as unrecorded:
                refusal = unrecorded
        if request.path.startswith(outcomes.PATHS):
            response = outcomes.restate(refusal)
        else:
            response = as_json(Problem(Detail(refusal.code, refusal.message)), refusal.status)
        response.headers.update(refusal.headers)
        return response


def _refusal_for(error: Exception) -> RefusedError:
    """The answer to a failure. An unexpected one is logged, and its text is not sent."""
    match error:
        case RefusedError():
            return error
        case web.HTTPNotFound():
            return not_found("There is no such path. /openapi.json lists them.")
        case web.HTTPMethodNotAllowed():
            listed = ", ".join(sorted(error.allowed_methods))
            refusal = RefusedError(405, "wrong-method", f"This path takes {listed}.")
            refusal.headers[hdrs.ALLOW] = listed
            return refusal
        case InputError():
            return bad_request(str(error))
        case UnavailableError():
            return unavailable(f"{error} Send the same events again, with ids.")
        case web.RequestPayloadError() | HttpProcessingError() | ConnectionError():
            return bad_request("The body is cut short or wrongly encoded. Send it again.")
    log.error("a request failed", exc_info=error)
    return RefusedError(500, "internal", "The request failed. The server's log says where.")
