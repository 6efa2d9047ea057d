"""Subjects, for the dashboard. Every id that is shown or asked for goes into the audit record."""

from functools import partial

from aiohttp import web
from msgspec.structs import asdict, replace

from nextevent.core.subjects.subject import Subject
from nextevent.web.api import Api
from nextevent.web.audit import Access
from nextevent.web.problems import as_json, bad_request

_CHOICES = 12
_LATEST_BASKETS = 30
_LATEST_EVENTS = 200


def reads_by_query(request: web.Request) -> Access:
    return Access("read", request.query.get("id"))


async def recent(api: Api, request: web.Request) -> web.Response:
    """Some recent subjects of this process, those with the longest histories first."""
    shards = api.service.shards()
    recent = [subject for shard in shards for subject in shard.cache.recent(100)]
    recent.sort(key=lambda subject: -subject.length)
    shown = [subject.id for subject in recent if subject.exists][:_CHOICES]
    api.audit.note(request, *(Access("read", subject_id) for subject_id in shown))
    return as_json(shown)


async def subject(api: Api, request: web.Request) -> web.Response:
    """The latest part of the subject's export, with the names of its items."""
    if not (subject := api.tidy(request.query.get("id", ""))):
        raise bad_request("Give the subject's id.")
    return await api.show_subject(request, subject, partial(_latest_of, api))


def _latest_of(api: Api, subject: Subject) -> dict[str, object]:
    whole = subject.export()
    baskets = whole.baskets[-_LATEST_BASKETS:]
    timeline = whole.timeline[-_LATEST_EVENTS:]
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
