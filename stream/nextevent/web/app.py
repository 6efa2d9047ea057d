"""Puts the API, the metrics and the dashboard behind one guard and one shape of error.

Every request, even one for an unknown path, passes through `_handle`. So no route can skip the
check of its scope or its audit record, and no exception reaches a client as anything but a
`Problem`, or the domain's form of one.
"""

import logging
from collections.abc import AsyncIterator
from functools import partial
from typing import cast

from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.aiohttp import make_aiohttp_handler

from nextevent.errors import InputError
from nextevent.runtime.service import Service, UnavailableError, count_refused_post
from nextevent.web.api import Api
from nextevent.web.audit import Audit
from nextevent.web.backups import BackupFolder
from nextevent.web.connections import Connection
from nextevent.web.dashboard import dashboard_routes
from nextevent.web.guard import Guard
from nextevent.web.handlers import ROUTES
from nextevent.web.openapi import openapi
from nextevent.web.problems import RefusedError, as_json, bad_request, busy, not_found, unavailable
from nextevent.web.routes import Route
from nextevent.web.tokens import Scope

log = logging.getLogger(__name__)
# A sender tries again after any other refusal, so nothing is lost by it.
_LOSES_THE_POST = 400, 401, 403, 413, 415
_PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, POST, PUT, DELETE",
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Max-Age": "600",
}


def make_app(service: Service, guard: Guard, audit: Audit) -> web.Application:
    api = Api(service, guard, audit)
    routes: dict[web.AbstractRoute, Route] = {}

    @web.middleware
    async def gate(request: web.Request, handler: Handler) -> web.Response:
        return await _handle(api, routes.get(request.match_info.route), request, handler)

    app = web.Application(middlewares=[gate])
    for route in (*ROUTES, *_UNLISTED, *api.site.routes, *dashboard_routes()):
        path = route.path.replace("{id}", r"{id:[\s\S]+}")
        routes[app.router.add_route(route.method, path, partial(route.handler, api))] = route
    app.on_cleanup.append(lambda _: api.peers.session.close())
    if api.settings.server.mllp_port is not None:
        app.cleanup_ctx.append(partial(_listen_for_mllp, api))
    return app


async def _listen_for_mllp(api: Api, _: web.Application) -> AsyncIterator[None]:
    async with api.site.mllp_listener(api):
        yield


async def _metrics(api: Api, request: web.Request) -> web.Response:
    registry = CollectorRegistry()
    registry.register(api.service.metrics)
    ProcessCollector(registry=registry)
    if folder := api.settings.server.backup_folder:
        registry.register(BackupFolder(folder))
    return cast(web.Response, await make_aiohttp_handler(registry)(request))


async def _describe(api: Api, _: web.Request) -> web.Response:
    return as_json(openapi(type(api.engine.domain)))


_UNLISTED = [
    Route("GET", "/metrics", Scope.READ, _metrics),
    Route("GET", "/openapi.json", Scope.READ, _describe),
]
"""The routes that describe the server itself, and are not in /openapi.json."""


async def _handle(
    api: Api, route: Route | None, request: web.Request, handler: Handler
) -> web.Response:
    """With no route, the path or the method is unknown, and `handler` raises aiohttp's error."""
    connection = Connection.of(request)
    connection.enter(connection.connections.working)
    origin = request.headers.get(hdrs.ORIGIN, "")
    is_shared = api.guard.shares_with(origin)
    try:
        if route and route.scope is not Scope.OPEN:
            if not (route.takes_jwt and api.guard.admits_jwt(request)):
                api.guard.admit(request.headers, route.scope)
            if connection.connections.are_busy:
                raise busy()
        if is_shared and request.method == "OPTIONS":
            response = web.Response(status=204, headers=_PREFLIGHT)
        else:
            response = cast(web.Response, await handler(request))
        if route and route.attempt and api.audit.is_on:
            await api.audit.record_answer(request, response)
    except Exception as error:
        refusal = _refusal_for(error)
        if route:
            refusal = await _recorded(api, route, request, refusal)
        response = api.site.error_response(request.path, refusal)
        response.headers.update(refusal.headers)
    if is_shared:
        response.headers.update({"Access-Control-Allow-Origin": origin, "Vary": "Origin"})
    await connection.send(request, response)
    return response


async def _recorded(
    api: Api, route: Route, request: web.Request, refusal: RefusedError
) -> RefusedError:
    """Count and audit a refusal. Returns it, or another if it could not be audited."""
    is_write = route.scope is not Scope.READ and route.method != "GET"
    if is_write and refusal.status in _LOSES_THE_POST:
        count_refused_post(api.service, refusal.cause)
    if route.attempt and api.audit.is_on:
        try:
            await api.audit.record_refusal(request, refusal, route.attempt(request))
        except RefusedError as unrecorded:
            return unrecorded
    return refusal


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
