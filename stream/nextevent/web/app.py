"""Puts the API, the metrics and the dashboard behind one guard and one shape of error."""

import logging
from collections.abc import Awaitable, Callable

from aiohttp import hdrs, web
from aiohttp.http_exceptions import HttpProcessingError
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.aiohttp import make_aiohttp_handler

from nextevent.errors import InputError
from nextevent.runtime.service import Service, UnavailableError
from nextevent.web.api import Api
from nextevent.web.dashboard import Dashboard, static_files
from nextevent.web.guard import Guard, Scope
from nextevent.web.problems import RefusedError, as_json, bad_request, unavailable
from nextevent.web.routes import ROUTES, openapi

log = logging.getLogger(__name__)
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
_PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, POST, DELETE",
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Max-Age": "600",
}


def make_app(service: Service, guard: Guard) -> web.Application:
    api, dashboard, registry = Api(service), Dashboard(service), CollectorRegistry()
    registry.register(service.metrics)
    ProcessCollector(registry=registry)

    async def describe(_: web.Request) -> web.Response:
        return as_json(openapi())

    routes: list[tuple[str, str, Scope, Handler]] = [
        *((each.method, each.path, each.scope, getattr(api, each.handler)) for each in ROUTES),
        ("GET", "/metrics", Scope.READ, make_aiohttp_handler(registry)),
        ("GET", "/openapi.json", Scope.READ, describe),
        ("GET", "/dashboard/overview", Scope.READ, dashboard.overview),
        ("GET", "/dashboard/items", Scope.READ, dashboard.items),
        ("GET", "/dashboard/subjects", Scope.ADMIN, dashboard.subjects),
        *(("GET", path, Scope.OPEN, handler) for path, handler in static_files()),
    ]
    app = web.Application(client_max_size=service.engine.settings.server.max_body_bytes + 1)
    methods: dict[str, list[str]] = {}
    for method, path, _, _ in routes:
        methods.setdefault(path, []).append(method)
    for path, allowed in methods.items():
        resource = app.router.add_resource(path.replace("{id}", r"{id:[\s\S]+}"))
        for method, _, scope, handler in (route for route in routes if route[1] == path):
            resource.add_route(method, _guarded(handler, scope, guard))
        resource.add_route("*", _guarded(_other_methods(allowed, guard), Scope.OPEN, guard))
    app.router.add_route("*", r"/{rest:[\s\S]*}", _guarded(_not_found, Scope.OPEN, guard))
    app.on_cleanup.append(lambda _: api.peers.close())
    return app


def _guarded(handler: Handler, scope: Scope, guard: Guard) -> Handler:
    """In place of middleware, which would cost a tenth of the time of a recommendation."""

    async def handle(request: web.Request) -> web.StreamResponse:
        try:
            guard.admit(request, scope)
            response = await handler(request)
        except Exception as error:
            response = _refusal_for(error, request).response
        if guard.shares_with(origin := request.headers.get(hdrs.ORIGIN)):
            response.headers.update({"Access-Control-Allow-Origin": origin or "", "Vary": "Origin"})
        return response

    return handle


def _refusal_for(error: Exception, request: web.Request) -> RefusedError:
    match error:
        case RefusedError():
            return error
        case InputError():
            return bad_request(str(error))
        case UnavailableError():
            return unavailable(f"{error} Send the same events again, with ids.")
        case web.HTTPRequestEntityTooLarge():
            cure = "Send less at once, or raise --max-body-bytes."
            return RefusedError(
                413, "too-large", f"The body is over {request.client_max_size - 1} bytes. {cure}"
            )
        case web.RequestPayloadError() | HttpProcessingError() | ConnectionError():
            return bad_request("The body is cut short or wrongly encoded. Send it again.")
    log.error("a request failed", exc_info=error)
    return RefusedError(500, "internal", "The request failed. The server's log says where.")


def _other_methods(allowed: list[str], guard: Guard) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        if request.method == "OPTIONS" and guard.shares_with(request.headers.get(hdrs.ORIGIN)):
            return web.Response(status=204, headers=_PREFLIGHT)
        listed = ", ".join(allowed)
        raise RefusedError(405, "wrong-method", f"This path takes {listed}.", Allow=listed)

    return handle


async def _not_found(_: web.Request) -> web.Response:
    raise RefusedError(404, "not-found", "There is no such path. /openapi.json lists them.")
