"""The dashboard's files, and the routes that only it uses. They may change in any release.

A route that shows a subject needs the admin token and is audited. The others show no item and no
rule that has less backing than `--min-subjects`.
"""

from collections.abc import Iterator
from importlib.resources import files

from aiohttp import web

from nextevent.runtime.service import Service
from nextevent.web.api import Api
from nextevent.web.audit import Access, Audit
from nextevent.web.dashboard.items import Items
from nextevent.web.dashboard.overview import Overview
from nextevent.web.dashboard.subjects import Subjects
from nextevent.web.guard import Guard
from nextevent.web.routes import Endpoint, reads
from nextevent.web.tokens import Scope

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def dashboard_endpoints(service: Service, api: Api, guard: Guard, audit: Audit) -> list[Endpoint]:
    items = Items(service)
    overview = Overview(service, guard, items)
    subjects = Subjects(service, api, audit)
    return [
        Endpoint("GET", "/dashboard/overview", Scope.READ, overview.overview),
        Endpoint("GET", "/dashboard/items", Scope.READ, items.search),
        Endpoint("GET", "/dashboard/item", Scope.READ, items.item),
        Endpoint("GET", "/dashboard/pairs", Scope.READ, items.pairs),
        Endpoint("GET", "/dashboard/subjects", Scope.ADMIN, subjects.recent, reads),
        Endpoint("GET", "/dashboard/subject", Scope.ADMIN, subjects.subject, _reads_by_query),
        *_static_files(),
    ]


def _reads_by_query(request: web.Request) -> Access:
    return Access("read", request.query.get("id"))


def _static_files() -> Iterator[Endpoint]:
    for file in (files("nextevent.web") / "static").iterdir():
        if kind := _TYPES.get(file.name.rpartition(".")[2]):

            async def send(
                _: web.Request, body: bytes = file.read_bytes(), kind: str = kind
            ) -> web.Response:
                return web.Response(body=body, content_type=kind, charset="utf-8", headers=_HEADERS)

            path = "/" if file.name == "index.html" else f"/static/{file.name}"
            yield Endpoint("GET", path, Scope.OPEN, send)
