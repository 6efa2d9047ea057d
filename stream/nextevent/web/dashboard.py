"""The dashboard's files, and the routes that only it uses. They may change in any release."""

import time
from collections.abc import Awaitable, Callable, Iterator
from importlib.resources import files
from itertools import islice

import numpy as np
from aiohttp import web

from nextevent.population.view import SHRINKAGE
from nextevent.runtime.monitor import SPANS
from nextevent.runtime.service import Service
from nextevent.web.audit import Access, Audit
from nextevent.web.problems import as_json, bad_request
from nextevent.web.series import series

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_RULES = 8
_CHOICES = 12
# After a restart, rows are read when needed. These many of the most popular always are.
_LEFT_SIDES = 256


def static_files() -> Iterator[tuple[str, Callable[[web.Request], Awaitable[web.Response]]]]:
    for file in (files("nextevent.web") / "static").iterdir():
        if kind := _TYPES.get(file.name.rpartition(".")[2]):

            async def send(
                _: web.Request, body: bytes = file.read_bytes(), kind: str = kind
            ) -> web.Response:
                return web.Response(body=body, content_type=kind, charset="utf-8", headers=_HEADERS)

            yield "/" if file.name == "index.html" else f"/static/{file.name}", send


class Dashboard:
    def __init__(self, service: Service, audit: Audit) -> None:
        self._audit = audit
        self._service, self._settings = service, service.engine.settings
        self._engine = service.engine

    async def overview(self, request: web.Request) -> web.Response:
        if (span := request.query.get("span", "10m")) not in SPANS:
            raise bad_request(f"span must be one of {', '.join(SPANS)}.")
        settings, statuses = self._settings, self._service.monitor.statuses.values()
        return as_json(
            {
                "model": {
                    "name": settings.ranking.model,
                    "k": settings.ranking.k,
                    "top": settings.ranking.top,
                    "profile": settings.subjects.profile,
                    "is_timeline": settings.subjects.is_timeline,
                },
                "totals": self._service.totals().summary(None, settings.ranking.k == "auto"),
                "series": series(self._service.monitor, span, time.time()),
                "workers": len({status.owner for status in statuses if status.owner}),
                "lag": sum(status.reading.lag for status in statuses),
                "problem": self._service.why_unhealthy() or self._service.why_not_ready(),
                "rules": self._strongest_rules(),
            }
        )

    async def items(self, request: web.Request) -> web.Response:
        """The most popular items whose id or name holds the text `q`."""
        text, support = (
            request.query.get("q", "").casefold(),
            self._service.population.popularity.support,
        )
        numbers = np.flatnonzero(support >= self._settings.subjects.least_backing)
        named = map(self._named, numbers[np.argsort(-support[numbers], kind="stable")].tolist())
        found = (each for each in named if any(text in part.casefold() for part in each.values()))
        return as_json(list(islice(found, _CHOICES)))

    async def subjects(self, request: web.Request) -> web.Response:
        """Some recent subjects of this process, those with the longest histories first."""
        recent = [
            subject for shard in self._service.shards() for subject in shard.cache.recent(100)
        ]
        recent.sort(key=lambda subject: -len(subject.history))
        shown = [subject.id for subject in recent[:_CHOICES]]
        for subject_id in shown:
            self._audit.note(request, Access("read", subject_id))
        return as_json(shown)

    def _strongest_rules(self) -> list[dict[str, object]]:
        """Each item's best rule, so that one popular item cannot fill the table."""
        population = self._service.population
        popular = population.with_popular(_LEFT_SIDES).popular
        lefts = popular["item"][popular["count"] > 0][:_LEFT_SIDES]
        population.prepare(lefts)
        best = []
        for left in lefts.tolist():
            rights, together, supports = population.top_rules(self._engine.rule_statistic, left)
            scores = together / (supports + SHRINKAGE)
            scores *= together >= self._settings.subjects.least_backing
            if scores.any():
                at = int(scores.argmax())
                best.append(
                    (-scores[at], left, rights.item(at), together.item(at), supports.item(at))
                )
        rules: list[dict[str, object]] = []
        shown: set[int] = set()
        for _, left, right, both, support in sorted(best):
            if right not in shown and len(rules) < _RULES:
                shown |= {left, right}
                base_rate = (
                    max(both, population.popularity.support.item(right)) / population.baskets
                )
                counts = {"together": both, "support": support, "base_rate": base_rate}
                rules.append({"if": self._named(left), "then": self._named(right), **counts})
        return rules

    def _named(self, number: int) -> dict[str, str]:
        item = self._engine.vocabulary.names[number]
        listing = self._engine.catalogue.listings.get(item)
        return {"item": item, "name": (listing and listing.name) or item}
