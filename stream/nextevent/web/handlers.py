"""The API: a function for each route, and at the end the table of them, `ROUTES`.

A handler's docstring is its summary in /openapi.json.
"""

import asyncio

from aiohttp import web

from nextevent.core.catalogue.ledger import Change, updates
from nextevent.core.catalogue.updating import read_updates
from nextevent.core.events import ERASED, Event, Listing, Refusal
from nextevent.settings.registry import NEXT
from nextevent.web.api import Api
from nextevent.web.audit import Access
from nextevent.web.messages import Deleted, Health, Updated
from nextevent.web.problems import JSON, as_json, bad_request, encode, not_found, unavailable
from nextevent.web.routes import Route, erases, reads, writes
from nextevent.web.splitting import records_in
from nextevent.web.tokens import Scope
from nextevent.web.writing import PART_SIZE, store

_RELAY_SECONDS = 0.25


async def recommend(api: Api, request: web.Request) -> web.Response:
    """A list for a placement. Changes nothing."""
    async with api.questions.body_of(request) as body:
        asked = await api.decoded(api.question_decoder.decode, body)
        if asked.subject:
            api.audit.note(request, Access("read", asked.subject))
        is_partial = not await api.is_ready_for(asked.placement)
        if shard := api.shard_of(request, asked.subject):
            return web.Response(body=shard.answer(asked, is_partial), content_type=JSON)
        # What a worker has learned is its own, so one worker answers for "no subject".
        weights = asked.placement != NEXT and api.engine.weights_of(asked.placement)
        needs_owner = bool(asked.subject or weights) or api.engine.serves_own_state
        owner = api.service.owner_of(asked.subject) if needs_owner else None
        if relayed := await api.peers.ask(owner, request, body, _RELAY_SECONDS):
            return relayed
        answer = api.engine.answer_without_history(asked, is_degraded=needs_owner or is_partial)
        return web.Response(body=answer, content_type=JSON)


async def post_events(api: Api, request: web.Request) -> web.Response:
    """Take one event or an array, as in docs/events.md, and answer once they are stored."""
    async with api.writes.body_of(request) as sent:
        body = sent.lstrip()
        # In CloudEvents' binary mode the body is one event's data, and headers say the rest.
        attributes = [
            (name, value.encode(errors="replace"))
            for name, value in request.headers.items()
            if name.lower().startswith("ce-")
        ]
        records = [body]
        if not attributes:
            feeds, most_bytes = api.feed_decoder, api.settings.server.max_body_bytes
            records = await api.decoded(records_in, body, request.content_type, feeds, most_bytes)
        return as_json(await store(api, request, records, api.feed_decoder, attributes))


async def export_subject(api: Api, request: web.Request) -> web.Response:
    """Everything that is stored about a customer or a patient."""
    subject = api.tidy(request.match_info["id"])
    return await api.show_subject(request, subject, lambda found: found.export())


async def erase_subject(api: Api, request: web.Request) -> web.Response:
    """Erase a customer or a patient."""
    event = api.event_decoder.check(Event(ERASED, request.match_info["id"]))
    if isinstance(event, Refusal):
        raise bad_request(event.detail)
    async with api.writes.body_of(request):
        return as_json(await store(api, request, [encode(event)], api.feed_decoder))


async def accuracy(api: Api, _: web.Request) -> web.Response:
    """The running totals: events, accuracy, sales from lists, and experiments."""
    return as_json(api.service.totals().summary(None, api.settings.ranking.k == "auto"))


async def update_catalogue(api: Api, request: web.Request) -> web.Response:
    """Set the given fields of one item or several."""
    async with api.writes.body_of(request) as body:
        listings, ignored = await api.decoded(read_updates, body, api.event_decoder)
        await api.engine.catalogue_file.until_stored()
        changes = updates(listings)
        api.engine.catalogue.succession.check(changes)
        await _change_catalogue(api, changes)
    return as_json(Updated(len(listings), ignored))


async def read_listing(api: Api, request: web.Request) -> web.Response:
    """An item's listing, or one store's."""
    return as_json(_listed(api, request))


async def delete_listing(api: Api, request: web.Request) -> web.Response:
    """Take an item out of the catalogue, or delete one store's listing."""
    await api.engine.catalogue_file.until_stored()
    listing = _listed(api, request)
    deletions = api.engine.catalogue.ledger.deletions(listing.item, listing.store)
    await _change_catalogue(api, deletions)
    return as_json(Deleted(len(deletions)))


async def _change_catalogue(api: Api, changes: list[Change]) -> None:
    for start in range(0, len(changes), PART_SIZE):
        if start:
            await asyncio.sleep(api.service.seconds_between_parts)
        await api.service.update_catalogue(changes[start : start + PART_SIZE])


def _listed(api: Api, request: web.Request) -> Listing:
    """The listing that the URL names. Raises `RefusedError` if there is none."""
    item = api.tidy(request.match_info["id"])
    store = request.query.get("store")
    if request.query.keys() - {"store"} or (store is not None and not store.strip()):
        # A misspelt `store` would delete the item from every store.
        raise bad_request("This path takes only ?store=NAME. Correct the query.")
    if listing := api.engine.catalogue.listing(item, store and api.tidy(store)):
        return listing
    if problem := api.service.why_not_ready():
        raise unavailable(problem)
    has_left = api.engine.catalogue.ledger.has_left(item)
    raise not_found("The item has left the catalogue." if has_left else "There is no such listing.")


async def health(api: Api, _: web.Request) -> web.Response:
    """Whether it is making progress."""
    if problem := api.service.why_unhealthy():
        raise unavailable(problem)
    return as_json(Health("ok", api.service.metrics.waiting))


async def readiness(api: Api, _: web.Request) -> web.Response:
    """Whether it holds all its state."""
    if problem := api.service.why_not_ready():
        raise unavailable(problem)
    return as_json(Health("ok", api.service.metrics.waiting))


ROUTES = [
    Route("POST", "/v1/recommend", Scope.READ, recommend, reads),
    Route("POST", "/v1/events", Scope.WRITE, post_events, writes),
    Route("GET", "/v1/subjects/{id}", Scope.ADMIN, export_subject, reads),
    Route("DELETE", "/v1/subjects/{id}", Scope.ADMIN, erase_subject, erases),
    Route("GET", "/v1/accuracy", Scope.READ, accuracy),
    Route("POST", "/v1/catalogue", Scope.ADMIN, update_catalogue),
    Route("GET", "/v1/catalogue/{id}", Scope.READ, read_listing),
    Route("DELETE", "/v1/catalogue/{id}", Scope.ADMIN, delete_listing),
    Route("GET", "/healthz", Scope.OPEN, health),
    Route("GET", "/readyz", Scope.OPEN, readiness),
]
