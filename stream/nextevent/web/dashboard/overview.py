"""What every page of the dashboard polls: the totals, the charts' lines and the pipeline's health.

The totals are the very ones of `/v1/accuracy`, so the pages and the API cannot disagree.
"""

import asyncio
from collections import Counter

from aiohttp import web

from nextevent.core.records import MAIN
from nextevent.runtime.monitor import SPANS, Status
from nextevent.settings.arms import arms_of
from nextevent.settings.shadows import shadow_changes
from nextevent.web.api import Api
from nextevent.web.backups import BackupFolder
from nextevent.web.dashboard.items import Items, has_rules
from nextevent.web.dashboard.series import series, shortest_span_with_events
from nextevent.web.problems import as_json, bad_request


async def overview(api: Api, request: web.Request) -> web.Response:
    """With no `span`, the charts cover the shortest one in which anything happened."""
    service = api.service
    span = request.query.get("span") or shortest_span_with_events(service.monitor)
    if span not in SPANS:
        raise bad_request(f"span must be one of {', '.join(SPANS)}.")
    settings = api.settings
    folder = settings.server.backup_folder
    backups = await asyncio.to_thread(BackupFolder(folder).survey) if folder else None
    rules = Items(api).strongest_rules() if await has_rules(api) else []
    # The totals may also hold shadows that have been retired.
    scored = [
        MAIN,
        *shadow_changes(settings.ranking, settings.evaluation.shadow),
        *(arm.name for arm in arms_of(settings.evaluation) if arm.changes),
    ]
    statuses = [status for _, status in sorted(service.monitor.statuses.items())]
    totals = service.totals()
    problem = service.why_unhealthy() or service.why_not_ready() or service.metrics.waiting
    return as_json(
        {
            "model": {
                "name": settings.ranking.model,
                "k": "auto" if settings.ranking.k == "auto" else settings.ranking.fixed_k,
                "has_k": api.engine.domain.model_class(settings.ranking.model).has_k,
                "top": settings.ranking.top,
                "has_placements": bool(api.engine.domain.placements),
                "horizon": settings.subjects.horizon,
                "scored": scored,
                "is_directed": settings.ranking.directed,
            },
            "words": api.engine.domain.words._asdict(),
            "span": span,
            "is_admin": api.guard.is_admin(request.headers),
            "totals": totals.summary(None, settings.ranking.k == "auto"),
            "series": series(service.monitor, span, totals, scored),
            "workers": len({status.owner for status in statuses if status.owner}),
            "partitions": list(map(_health_of, statuses)),
            "lag": sum(status.reading.lag for status in statuses),
            "refused_posts": sum((Counter(s.refused_posts) for s in statuses), Counter()),
            "backups": backups,
            "problem": problem,
            "rules": rules,
            "data_ends": _end_of_data(api),
        }
    )


def _end_of_data(api: Api) -> int | None:
    """In milliseconds, to within about a day. No stray date moves it."""
    times = (shard.clock.latest_time for shard in api.service.shards())
    return max(filter(None, times), default=None)


def _health_of(status: Status) -> dict[str, object]:
    return {
        "partition": status.partition,
        "owner": status.owner,
        "events": status.totals.events,
        "lag": status.reading.lag,
        "recounted": status.recounted,
        "reported": status.reading.time,
    }
