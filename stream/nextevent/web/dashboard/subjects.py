"""Subjects, for the dashboard. Every id that is shown or asked for goes into the audit record."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import chain, islice

from aiohttp import web
from msgspec.structs import asdict, replace

from nextevent.core.subjects.subject import Subject
from nextevent.web.api import Api
from nextevent.web.audit import Access
from nextevent.web.pacing import paced
from nextevent.web.problems import as_json, bad_request

_CHOICES = 24
_MOST_SEARCHED = 100_000
_LATEST_BASKETS = 30
_LATEST_EVENTS = 200
_UNDATED = datetime.min.replace(tzinfo=UTC)


def reads_by_query(request: web.Request) -> Access:
    return Access("read", request.query.get("id"))


async def search(api: Api, request: web.Request) -> web.Response:
    """Some of this process's subjects whose ids hold `q`: the recent ones, then the stored."""
    text = api.tidy(request.query.get("q", "")).casefold()
    recent = [subject for shard in api.service.shards() for subject in shard.cache.recent(100)]
    recent.sort(key=lambda subject: -subject.length)
    ids = chain([subject.id for subject in recent], _stored_ids(api))
    found: dict[str, None] = {}
    async for subject_id in paced(islice(ids, _MOST_SEARCHED)):
        if text in subject_id.casefold():
            found[subject_id] = None
        if len(found) == _CHOICES:
            break
    api.audit.note(request, *(Access("read", subject_id) for subject_id in found))
    return as_json(list(found))


def _stored_ids(api: Api) -> Iterator[str]:
    """No scan stays open between two of them, since a partition may move at any pause."""
    for shard in list(api.service.shards()):
        ids = shard.stored_ids(after=None) if shard in api.service.shards() else []
        while ids:
            yield from ids
            ids = shard.stored_ids(after=ids[-1]) if shard in api.service.shards() else []


async def subject(api: Api, request: web.Request) -> web.Response:
    """The latest part of the subject's export, with the names of its items."""
    if not (subject := api.tidy(request.query.get("id", ""))):
        raise bad_request("Give the subject's id.")
    return await api.show_subject(request, subject, partial(_latest_of, api))


def _latest_of(api: Api, subject: Subject) -> dict[str, object]:
    whole = subject.export()
    # They are stored in the order of their arrival.
    baskets = sorted(whole.baskets, key=lambda each: each.closed or each.opened or _UNDATED)
    timeline = sorted(whole.timeline, key=lambda each: each.time or _UNDATED)
    baskets, timeline = baskets[-_LATEST_BASKETS:], timeline[-_LATEST_EVENTS:]
    items = {
        *(item for basket in baskets for item in basket.items),
        *(item for cart in whole.open_baskets for item in cart.quantities),
        *(occurrence.item for occurrence in timeline),
    }
    listings = map(api.engine.catalogue.listings.get, items)
    # A name that too few subjects have to be shared is still this one's own.
    names = {item: name for item, name in subject.own_names().items() if item in items}
    names |= {each.item: each.name for each in listings if each and each.name}
    latest = replace(whole, baskets=baskets, timeline=timeline, event_ids=[], spent_baskets=[])
    counts = {"basket_count": len(whole.baskets), "event_count": len(whole.timeline)}
    return asdict(latest) | counts | {"names": list(names.items())}
