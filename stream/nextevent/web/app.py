"""Puts the API, the metrics and the dashboard behind one guard and one shape of error.

Every handler, even that of an unknown path, is wrapped by `_guarded`. So no route can skip the
check of its scope or its audit record, and no exception reaches a client as anything but a
`Problem`, or FHIR's form of one. The one way round, `_shortcut`, passes the same guard, and leaves
every failure to the route.
"""

import logging
from collections.abc import Mapping, Sequence

from aiohttp import hdrs, web
from aiohttp.http_exceptions import HttpProcessingError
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
from nextevent.web.problems import RefusedError, as_json, bad_request, busy, unavailable
from nextevent.web.routes import RECOMMEND, ROUTES, Endpoint, Handler, openapi
from nextevent.web.shortcut import SHORTCUT, Shortcut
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
    app = web.Application()
    _add_routes(app.router, _endpoints(service, api, guard, audit), service, guard, audit)
    app[SHORTCUT] = _shortcut(api, guard, audit)
    app.on_cleanup.append(lambda _: api.peers.close())
    return app


def _shortcut(api: Api, guard: Guard, audit: Audit) -> Shortcut:
    def answer(headers: Mapping[str, str], body: bytes) -> bytes | None:
        if audit.is_on:  # The answer must wait for its record.
            return None
        guard.admit(headers, RECOMMEND.scope)
        return api.recommend_at_once(headers, body)

    return Shortcut(RECOMMEND.method, RECOMMEND.path, answer)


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


def _add_routes(
    router: web.UrlDispatcher,
    endpoints: Sequence[Endpoint],
    service: Service,
    guard: Guard,
    audit: Audit,
) -> None:
    by_path: dict[str, list[Endpoint]] = {}
    for endpoint in endpoints:
        by_path.setdefault(endpoint.path, []).append(endpoint)
    for path, on_path in by_path.items():
        # A subject's id may hold any character, a slash or a line break included.
        resource = router.add_resource(path.replace("{id}", r"{id:[\s\S]+}"))
        others = _other_methods([endpoint.method for endpoint in on_path], guard)
        for endpoint in (*on_path, Endpoint("*", path, Scope.OPEN, others)):
            resource.add_route(endpoint.method, _guarded(endpoint, service, guard, audit))
    unknown = Endpoint("*", r"/{rest:[\s\S]*}", Scope.OPEN, _not_found)
    router.add_route(unknown.method, unknown.path, _guarded(unknown, service, guard, audit))


def _guarded(endpoint: Endpoint, service: Service, guard: Guard, audit: Audit) -> Handler:
    """In place of middleware, which would cost a tenth of the time of a recommendation."""
    scope = endpoint.scope
    handler = endpoint.handler
    attempt = endpoint.attempt if audit.is_on else None
    is_write = scope is Scope.WRITE or (scope is Scope.ADMIN and endpoint.method != "GET")

    async def refuse(request: web.Request, refusal: RefusedError) -> web.Response:
        if is_write and refusal.status in _LOSES_THE_POST:
            count_refused_post(service, refusal.cause)
        if attempt:
            try:
                await audit.record_refusal(request, refusal, attempt(request))
            except RefusedError as unrecorded:
                refusal = unrecorded
        if request.path.startswith(outcomes.PATHS):
            outcomes.restate(refusal)
        return refusal.response

    async def handle(request: web.Request) -> web.StreamResponse:
        connection = Connection.of(request)
        is_busy = connection.connections.are_busy
        connection.begin_work()
        try:
            guard.admit(request.headers, scope)
            if scope is not Scope.OPEN and is_busy:
                raise busy()
            response = await handler(request)
            if attempt:
                await audit.record_answer(request, response)
        except Exception as error:
            response = await refuse(request, _refusal_for(error))
        connection.end_work()
        if guard.shares_with(origin := request.headers.get(hdrs.ORIGIN)):
            response.headers.update({"Access-Control-Allow-Origin": origin or "", "Vary": "Origin"})
        return response

    return handle


def _refusal_for(error: Exception) -> RefusedError:
    """The answer to a failure. An unexpected one is logged, and its text is not sent."""
    match error:
        case RefusedError():
            return error
        case InputError():
            return bad_request(str(error))
        case UnavailableError():
            return unavailable(f"{error} Send the same events again, with ids.")
        case web.RequestPayloadError() | HttpProcessingError() | ConnectionError():
            return bad_request("The body is cut short or wrongly encoded. Send it again.")
    log.error("a request failed", exc_info=error)
    return RefusedError(500, "internal", "The request failed. The server's log says where.")


def _other_methods(allowed: list[str], guard: Guard) -> Handler:
    """Answers a browser's preflight, and refuses every other method that a path lacks."""

    async def handle(request: web.Request) -> web.Response:
        if request.method == "OPTIONS" and guard.shares_with(request.headers.get(hdrs.ORIGIN)):
            return web.Response(status=204, headers=_PREFLIGHT)
        listed = ", ".join(allowed)
        raise RefusedError(405, "wrong-method", f"This path takes {listed}.", Allow=listed)

    return handle


async def _not_found(_: web.Request) -> web.Response:
    raise RefusedError(404, "not-found", "There is no such path. /openapi.json lists them.")
