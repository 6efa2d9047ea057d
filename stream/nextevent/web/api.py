"""`Api`: what every handler is given, alike for `serve` and for workers.

All requests share one event loop, so no handler may hold it for long. A handler decodes a long body
through `decoded`, and goes through a long list with `pacing.paced`.
"""

import asyncio
import time
from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name
from typing import TypeVar

from aiohttp import web

from nextevent.core.decoding import EventDecoder
from nextevent.core.events import tidy
from nextevent.core.questions import QuestionDecoder
from nextevent.core.subjects.subject import Subject
from nextevent.io.feeds import FeedDecoder
from nextevent.runtime.service import Service
from nextevent.runtime.shard import Shard
from nextevent.settings.registry import NEXT
from nextevent.web.audit import Access, Audit
from nextevent.web.guard import Guard
from nextevent.web.peers import MISDIRECTED, RELAYED, Peers, while_moving
from nextevent.web.problems import RefusedError, as_json, not_found, owner_away
from nextevent.web.routes import Site
from nextevent.web.uploads import Uploads

T = TypeVar("T")
# A longer body or record, such as a feed's batch, may hold thousands of events.
_DECODED_IN_PLACE_BYTES = 2**14
_EXPORT_SECONDS = 10
_COUNTING_SECONDS = 5.0


class Api:
    def __init__(self, service: Service, guard: Guard, audit: Audit) -> None:
        self.service = service
        self.guard = guard
        self.audit = audit
        self.engine = service.engine
        self.settings = settings = service.engine.settings
        self.site: Site = resolve_name(service.engine.domain.site_class)()
        self.peers = Peers(settings.kafka.prefix)
        self.event_decoder = EventDecoder(settings.records)
        self.feed_decoder = FeedDecoder(settings.inputs)
        self.decoder_of = cache(lambda name: FeedDecoder(settings.changed(format=name).inputs))
        """By a format's name, for a route that takes that one whatever `--format` says."""
        self.question_decoder = QuestionDecoder(
            settings.limits.max_basket_items,
            settings.records.max_id_bytes,
            service.engine.domain.question,
        )
        # Apart, so that a queue of writes never refuses a read.
        self.writes = Uploads(settings.server, refuses_small=True)
        self.questions = Uploads(settings.server, refuses_small=False)
        self._counting_deadlines: dict[tuple[int, str | None], float] = {}
        """By a mask of statistics: until when requests wait for them to be counted."""
        # Each busy thread takes turns from the event loop, so only one decodes at a time.
        self.decoding_thread = asyncio.Lock()

    def tidy(self, identifier: str) -> str:
        """As an event's id is tidied, so that both name the same subject or item."""
        return tidy(identifier, self.settings.records.max_id_bytes)

    async def decoded(self, decode: Callable[..., T], data: bytes, *rest: object) -> T:
        """`decode(data, *rest)`. Long data is decoded in a thread, so that other requests run."""
        if len(data) <= _DECODED_IN_PLACE_BYTES:
            return decode(data, *rest)
        async with self.decoding_thread:
            return await asyncio.to_thread(decode, data, *rest)

    async def has_counted(self, statistics: int, weights: str | None = None) -> bool:
        """Whether those of this mask are complete, and the weights of this name are trained.

        For a small shop that takes a moment. Only the first requests that need them wait.
        """
        needs = statistics, weights
        while statistics & ~self.service.complete_statistics or (
            weights and any(weights in shard.untrained for shard in self.service.shards())
        ):
            now = time.monotonic()
            if now > self._counting_deadlines.setdefault(needs, now + _COUNTING_SECONDS):
                return False
            await asyncio.sleep(0.02)
        # They may be dropped for want of use, and counted again.
        self._counting_deadlines.pop(needs, None)
        return True

    async def is_ready_for(self, placement: str) -> bool:
        """Start the placement, if it is not the usual one, and see whether it `has_counted`."""
        if placement == NEXT:
            return True
        needs = self.engine.start_placement(placement)
        return await self.has_counted(needs, self.engine.weights_of(placement))

    def shard_of(self, request: web.Request, subject: str) -> Shard | None:
        """None if another worker holds the subject. A relayed request is then refused."""
        shard = self.service.shard_of(subject)
        relayed = request.headers.get(RELAYED)
        if relayed is not None and (shard is None or relayed != self.settings.kafka.prefix):
            raise RefusedError(MISDIRECTED, "misdirected", "This worker does not hold the subject.")
        return shard

    async def ask_owner(
        self, request: web.Request, subject: str, seconds: float, body: bytes = b""
    ) -> web.Response:
        """Relay a request that only the subject's worker can answer. Raises `RefusedError`."""
        async for _ in while_moving():
            owner = self.service.owner_of(subject)
            if relayed := await self.peers.ask(owner, request, body, seconds):
                return relayed
        raise owner_away()

    async def show_subject(
        self, request: web.Request, subject: str, view: Callable[[Subject], object]
    ) -> web.Response:
        """Answer with a view of a stored subject, on whichever worker it is, and audit that."""
        self.audit.note(request, Access("read", subject))
        if not (shard := self.shard_of(request, subject)):
            return await self.ask_owner(request, subject, _EXPORT_SECONDS)
        if not (found := shard.cache.for_reading(subject)).exists:
            raise not_found("Nothing is stored about this subject.")
        return as_json(view(found))
