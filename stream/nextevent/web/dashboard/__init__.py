"""The dashboard's files, and the routes that only it uses. They may change in any release.

A route that shows a subject needs the admin token and is audited. The others show no item and no
rule that has less backing than `--min-subjects`.
"""

from collections.abc import Iterator
from functools import partial
from importlib.resources import files

from aiohttp import web

from nextevent.web.api import Api
from nextevent.web.dashboard import items, subjects
from nextevent.web.dashboard.overview import overview
from nextevent.web.routes import Route, reads
from nextevent.web.tokens import Scope

# Not from `mimetypes`, which goes by the machine's own tables.
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def dashboard_routes() -> Iterator[Route]:
    yield Route("GET", "/dashboard/overview", Scope.READ, overview)
    yield Route("GET", "/dashboard/items", Scope.READ, items.search)
    yield Route("GET", "/dashboard/item", Scope.READ, items.item)
    yield Route("GET", "/dashboard/subjects", Scope.ADMIN, subjects.search, reads)
    yield Route("GET", "/dashboard/subject", Scope.ADMIN, subjects.subject, subjects.reads_by_query)
    for file in (files("nextevent.web") / "static").iterdir():
        if kind := _TYPES.get(file.name.rpartition(".")[2]):
            path = "/" if file.name == "index.html" else f"/static/{file.name}"
            yield Route("GET", path, Scope.OPEN, partial(_static_file, file.read_bytes(), kind))


async def _static_file(body: bytes, kind: str, _api: Api, _: web.Request) -> web.Response:
    return web.Response(body=body, content_type=kind, charset="utf-8", headers=_HEADERS)
