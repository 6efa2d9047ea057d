"""The handlers of the API, alike for `serve` and for workers.

No handler holds the event loop for long. A large write is split and checked whole, so that a
request that is refused changes nothing. It then goes to the service in parts, one after another.
"""

import asyncio
import codecs
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import TypeVar

import msgspec
from aiohttp import web
from msgspec.structs import replace

from nextevent.core.arrival import as_live, wall_clock
from nextevent.core.catalogue.ledger import Change, updates
from nextevent.core.decoding import EventDecoder
from nextevent.core.events import (
    ERASED,
    MERGED,
    Batch,
    Decoded,
    Event,
    Listing,
    Original,
    Refusal,
    tidy,
)
from nextevent.core.models.registry import NEXT
from nextevent.core.questions import QuestionDecoder
from nextevent.core.subjects.export import export
from nextevent.io.feeds import FeedDecoder, Headers, original_of_part
from nextevent.runtime.service import Receipt, Service, count_refused_post, origin_of
from nextevent.runtime.shard import Shard
from nextevent.runtime.updates import Updates
from nextevent.web.audit import Access, Audit
from nextevent.web.guard import Guard
from nextevent.web.messages import Deleted, Health, Updated
from nextevent.web.pacing import paced
from nextevent.web.peers import MISDIRECTED, RELAYED, Peers
from nextevent.web.permissions import forbidden_in, refusing, why_forbidden, with_guest_merges
from nextevent.web.problems import (
    JSON,
    RefusedError,
    as_json,
    bad_request,
    encode,
    not_allowed,
    owner_away,
    unavailable,
)
from nextevent.web.splitting import records_in
from nextevent.web.tokens import Scope
from nextevent.web.uploads import Uploads

T = TypeVar("T")
_RECOGNISED_BYTES = 256
_COUNTING_SECONDS = 5.0
_ASK_SECONDS = 0.25
_EXPORT_SECONDS = 10
PART_SIZE = 1024
"""The most events or listings that the service is given at once."""
_ITEMS_IN_PART = 8192
"""A part ends sooner if its closes name this many items."""
# No event is shorter, so the limit on records refuses no body of sound ones.
_LEAST_EVENT_BYTES = 32
_RECORDS_ALWAYS_ALLOWED = 2**17
# A longer record, such as a feed's batch, may hold thousands of events.
_DECODED_IN_PLACE_BYTES = 2**14


class Api:
    def __init__(self, service: Service, guard: Guard, audit: Audit) -> None:
        self._audit = audit
        self._guard = guard
        self._deadlines: dict[str, float] = {}
        self._service = service
        self._settings = service.engine.settings
        self.peers = Peers(self._settings.kafka.prefix)
        self._decoder = EventDecoder(self._settings.records)
        self._feeds = FeedDecoder(self._settings.inputs)
        self._max_id_bytes = self._settings.records.max_id_bytes
        self._question_decoder = QuestionDecoder(
            self._settings.limits.max_basket_items, self._max_id_bytes
        )
        self._max_records = max(
            _RECORDS_ALWAYS_ALLOWED, self._settings.server.max_body_bytes // _LEAST_EVENT_BYTES
        )
        # Apart, so that a queue of writes never refuses a read.
        self.writes = Uploads(self._settings.server, refuses_small=True)
        self.questions = Uploads(self._settings.server, refuses_small=False)
        # Each busy thread takes turns from the event loop, so only one decodes at a time.
        self.decoding_thread = asyncio.Lock()

    async def recommend(self, request: web.Request) -> web.Response:
        async with self.questions.body_of(request) as body:
            return await self._answer(request, body)

    async def decoded(self, decode: Callable[..., T], data: bytes, *rest: object) -> T:
        """`decode(data, *rest)`. Long data is decoded in a thread, so that other requests run."""
        if len(data) <= _DECODED_IN_PLACE_BYTES:
            return decode(data, *rest)
        async with self.decoding_thread:
            return await asyncio.to_thread(decode, data, *rest)

    async def post_events(self, request: web.Request) -> web.Response:
        async with self.writes.body_of(request) as sent:
            body = sent.removeprefix(codecs.BOM_UTF8).lstrip()
            given = ((n, v.encode(errors="replace")) for n, v in request.headers.items())
            if attributes := [each for each in given if each[0].lower().startswith("ce-")]:
                return await self._submit(request, [body], attributes)
            text_format = self._feeds.text_format_of(body[:_RECOGNISED_BYTES])
            records = await self.decoded(
                records_in, body, request.content_type, text_format, self._max_records
            )
            return await self._submit(request, records)

    async def export_subject(self, request: web.Request) -> web.Response:
        subject = tidy(request.match_info["id"], self._max_id_bytes)
        self._audit.note(request, Access("read", subject))
        if shard := self.shard_of(subject, request.headers):
            if not (found := shard.cache.for_reading(subject)).exists:
                raise RefusedError(404, "not-found", "Nothing is stored about this subject.")
            return as_json(export(found))
        owner = self._service.owner_of(subject)
        if relayed := await self.peers.ask(owner, request, b"", _EXPORT_SECONDS):
            return relayed
        raise owner_away()

    async def erase_subject(self, request: web.Request) -> web.Response:
        event = self._decoder.check(Event(ERASED, request.match_info["id"]))
        if isinstance(event, Refusal):
            raise bad_request(event.detail)
        async with self.writes.body_of(request):
            return await self._submit(request, [encode(event)])

    async def accuracy(self, _: web.Request) -> web.Response:
        return as_json(self._service.totals().summary(None, self._settings.ranking.k == "auto"))

    async def update_catalogue(self, request: web.Request) -> web.Response:
        async with self.writes.body_of(request) as body:
            given = Updates(self._decoder)
            await self.decoded(given.add, body)
            await self._service.engine.catalogue_file.until_stored()
            await self._change_catalogue(updates(given.listings))
        return as_json(Updated(len(given.listings), given.ignored))

    async def read_listing(self, request: web.Request) -> web.Response:
        return as_json(self._listed(request))

    async def delete_listing(self, request: web.Request) -> web.Response:
        engine = self._service.engine
        await engine.catalogue_file.until_stored()
        listing = self._listed(request)
        deletions = engine.catalogue.ledger.deletions(listing.item, listing.store)
        await self._change_catalogue(deletions)
        return as_json(Deleted(len(deletions)))

    async def health(self, _: web.Request) -> web.Response:
        return _verdict(self._service.why_unhealthy(), self._service.metrics.waiting)

    async def readiness(self, _: web.Request) -> web.Response:
        return _verdict(self._service.why_not_ready(), self._service.metrics.waiting)

    async def _answer(self, request: web.Request, body: bytes) -> web.Response:
        asked = await self.decoded(self._question_decoder.decode, body)
        if asked.subject:
            self._audit.note(request, Access("read", asked.subject))
        is_partial = not await self._await_counts(asked.placement)
        if shard := self.shard_of(asked.subject, request.headers):
            return web.Response(body=shard.answer(asked, is_partial), content_type=JSON)
        # What a worker has learned is its own, so one worker answers for "no subject".
        engine = self._service.engine
        needs_owner = bool(asked.subject) or engine.serves_own_state
        owner = self._service.owner_of(asked.subject) if needs_owner else None
        if relayed := await self.peers.ask(owner, request, body, _ASK_SECONDS):
            return relayed
        answer = engine.answer_without_history(asked, is_degraded=needs_owner or is_partial)
        return web.Response(body=answer, content_type=JSON)

    def _is_counted(self, placement: str) -> bool:
        """Whether all that the placement reads is complete. Asking starts it."""
        if placement == NEXT:
            return True
        return (
            not self._service.engine.start_placement(placement) & ~self._service.complete_statistics
        )

    async def _await_counts(self, placement: str) -> bool:
        """A small shop's counts take a moment. Only a placement's first requests wait for them."""
        while not self._is_counted(placement):
            deadline = self._deadlines.setdefault(placement, time.monotonic() + _COUNTING_SECONDS)
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(0.02)
        return True

    async def _change_catalogue(self, changes: list[Change]) -> None:
        for start in range(0, len(changes), PART_SIZE):
            if start:
                await asyncio.sleep(self._service.seconds_between_parts)
            await self._service.update_catalogue(changes[start : start + PART_SIZE])

    def _listed(self, request: web.Request) -> Listing:
        """The listing that the URL names. Raises `RefusedError` if there is none."""
        item = tidy(request.match_info["id"], self._max_id_bytes)
        store = request.query.get("store")
        if request.query.keys() - {"store"} or (store is not None and not store.strip()):
            # A misspelt `store` would delete the item from every store.
            raise bad_request("This path takes only ?store=NAME. Correct the query.")
        catalogue = self._service.engine.catalogue
        if listing := catalogue.listing(item, store and tidy(store, self._max_id_bytes)):
            return listing
        if problem := self._service.why_not_ready():
            raise unavailable(problem)
        has_left = catalogue.ledger.has_left(item)
        message = "The item has left the catalogue." if has_left else "There is no such listing."
        raise RefusedError(404, "not-found", message)

    async def _submit(
        self, request: web.Request, records: list[bytes], headers: Headers = ()
    ) -> web.Response:
        whole = Receipt(0, [])
        # Lists reveal what a subject has bought, which the write token may not read.
        is_admin = self._guard.allows(request.headers, Scope.ADMIN)
        parts = self.parts(records, self._feeds, headers, merges_guests_only=not is_admin)
        async for receipt in self.store(request, parts):
            shown = receipt if is_admin else replace(receipt, recommendations=None, flags=[])
            if self._audit.is_on:
                for subject in _subjects_shown(shown):
                    self._audit.note(request, Access("read", subject))
            whole.accepted += shown.accepted
            whole.rejected += shown.rejected
            whole.flags += shown.flags
            whole.ignored = dict(Counter(whole.ignored) + Counter(shown.ignored))
            if shown.recommendations is not None:
                whole.recommendations = (whole.recommendations or []) + shown.recommendations
        return as_json(whole)

    async def store(
        self, request: web.Request, parts: AsyncIterator[Batch]
    ) -> AsyncIterator[Receipt]:
        """A receipt for each part, once it is durable. Raises `RefusedError`."""
        if not self._guard.allows(request.headers, Scope.ADMIN):
            parts = paced(await self._permitted(request, [part async for part in parts]))
        is_first = True
        async for part in parts:
            if not is_first:
                await asyncio.sleep(self._service.seconds_between_parts)
            is_first = False
            self._note_removals(request, part.events)
            await self._audit.write_ahead(request)
            yield await self._service.submit(part)

    async def _permitted(self, request: web.Request, parts: list[Batch]) -> list[Batch]:
        """With refusals for what the write token may not post. Raises if there is nothing else."""
        profile = self._settings.subjects.profile
        by_part = [forbidden_in(part, profile) async for part in paced(parts)]
        forbidden = [event for each in by_part for event in each.values()]
        if not forbidden:
            return parts
        if len(forbidden) == sum(len(part.events) for part in parts):
            # A sender of one erasure may look no further than the status.
            self._note_removals(request, forbidden)
            raise not_allowed("forbidden-event", why_forbidden(forbidden[0]))
        count_refused_post(self._service, "forbidden-event")
        await self._audit.record_forbidden(request, _removals(forbidden))
        return [refusing(part, each) for part, each in zip(parts, by_part, strict=True)]

    def _note_removals(self, request: web.Request, events: Iterable[Decoded]) -> None:
        for access in _removals(events) if self._audit.is_on else ():
            self._audit.note(request, access)

    async def parts(
        self,
        records: list[bytes],
        feeds: FeedDecoder,
        headers: Headers = (),
        merges_guests_only: bool = False,
    ) -> AsyncIterator[Batch]:
        """The records' events, in at least one batch. Each is decoded only when it is wanted."""
        events: list[Decoded] = []
        places: list[int] = []
        items = 0
        now = wall_clock()
        async for place, record in paced(enumerate(records)):
            for event in await self._events_in(record, feeds, headers, merges_guests_only):
                if len(events) == PART_SIZE or items >= _ITEMS_IN_PART:
                    yield Batch(events, partial(_original, records, places, events))
                    events = []
                    places = []
                    items = 0
                if isinstance(event, Event) and event.items:
                    items += len(event.items)
                events.append(as_live(event, now))
                places.append(place)
        yield Batch(events, partial(_original, records, places, events))

    async def _events_in(
        self, record: bytes, feeds: FeedDecoder, headers: Headers, merges_guests_only: bool
    ) -> list[Decoded]:
        decoded = await self.decoded(feeds.decode, record, headers)
        if not isinstance(decoded, list):
            return [decoded]
        return with_guest_merges(decoded) if merges_guests_only else decoded

    def shard_of(self, subject: str, headers: Mapping[str, str]) -> Shard | None:
        """None if another worker holds the subject. A relayed request is then refused."""
        shard = self._service.shard_of(subject)
        relayed = headers.get(RELAYED)
        if relayed is not None and (shard is None or relayed != self._settings.kafka.prefix):
            raise RefusedError(MISDIRECTED, "misdirected", "This worker does not hold the subject.")
        return shard


class _Listed(msgspec.Struct):
    subject: str


def _subjects_shown(receipt: Receipt) -> list[str]:
    lists = (msgspec.json.decode(each, type=_Listed) for each in receipt.recommendations or ())
    return [each.subject for each in lists] + [flag.subject for flag in receipt.flags]


def _removals(events: Iterable[Decoded]) -> Iterator[Access]:
    for event in events:
        if isinstance(event, Event) and event.type == ERASED:
            yield Access("erase", event.subject)
        elif isinstance(event, Event) and event.type == MERGED:
            yield Access("merge", event.subject, event.into)


def _original(
    records: list[bytes], places: list[int], events: list[Decoded], index: int
) -> Original:
    place = places[index]
    whole = Original(origin_of(place), records[place], len(records[place]))
    is_part = places[max(0, index - 1) : index + 2].count(place) > 1
    return original_of_part(events[index], whole) if is_part else whole


def _verdict(problem: str | None, waiting: str | None) -> web.Response:
    if problem:
        raise unavailable(problem)
    return as_json(Health("ok", waiting))
