"""The handlers of the API, alike for `serve` and for workers."""

import asyncio
import codecs
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from aiohttp import web

from nextevent.decoding import EventDecoder
from nextevent.events import ERASED, Batch, Decoded, Event, Original, Refusal, tidy
from nextevent.formats.feeds import FeedDecoder, Headers
from nextevent.runtime.service import Service, origin_of
from nextevent.runtime.shard import Shard
from nextevent.subjects.export import export
from nextevent.web.messages import Health, Question, Updated
from nextevent.web.peers import MISDIRECTED, RELAYED, Peers
from nextevent.web.problems import JSON, RefusedError, as_json, bad_request, encode, unavailable

_read_question = msgspec.json.Decoder(Question).decode
_split_array = msgspec.json.Decoder(list[msgspec.Raw]).decode
_check_json = msgspec.json.Decoder(msgspec.Raw).decode
_UNREADABLE = msgspec.DecodeError, UnicodeDecodeError, RecursionError
_ASK_SECONDS, _EXPORT_SECONDS = 0.25, 10
# Other requests are answered between so many records.
_DECODED_AT_ONCE = 128


class Api:
    def __init__(self, service: Service) -> None:
        self._service, self._settings = service, service.engine.settings
        self.peers = Peers(self._settings.kafka.prefix)
        self._decoder = EventDecoder(self._settings.records)
        self._feeds = FeedDecoder(self._settings.inputs)
        self._queued_bytes = 0

    async def recommend(self, request: web.Request) -> web.Response:
        try:
            question = _read_question(await request.read() or b"{}")
        except _UNREADABLE as error:
            raise bad_request(f"{str(error)[:200]}. See /openapi.json.") from None
        items, exclude = question.items or (), question.exclude or ()
        if max(len(items), len(exclude)) > self._settings.limits.max_basket_items:
            raise bad_request(
                f"Send at most {self._settings.limits.max_basket_items} items in a list."
            )
        subject = "" if question.subject is None else tidy(str(question.subject))
        asked = subject, map(tidy, map(str, items)), question.top, map(tidy, map(str, exclude))
        if shard := self._shard_of(subject, request):
            return web.Response(
                body=shard.answer(*asked, question.contributions), content_type=JSON
            )
        # What a partition has learned is its own, so one partition answers for "no subject".
        needs_owner = bool(subject) or self._service.engine.serves_own_state
        owner = self._service.owner_of(subject) if needs_owner else None
        if relayed := await self.peers.ask(owner, request, _ASK_SECONDS):
            return relayed
        body = self._service.engine.answer_without_history(*asked, question.contributions)
        return web.Response(
            body=body[:-1] + b',"degraded":true}' if needs_owner else body, content_type=JSON
        )

    async def post_events(self, request: web.Request) -> web.Response:
        with self._room_for(request):
            body = (await request.read()).removeprefix(codecs.BOM_UTF8).lstrip()
            given = ((n, v.encode(errors="replace")) for n, v in request.headers.items())
            if attributes := [each for each in given if each[0].lower().startswith("ce-")]:
                return await self._submit([body], attributes)
            return await self._submit(_records_in(body, request.content_type))

    async def export_subject(self, request: web.Request) -> web.Response:
        subject = tidy(request.match_info["id"])
        if shard := self._shard_of(subject, request):
            if not (found := shard.cache.for_reading(subject)).exists:
                raise RefusedError(404, "not-found", "Nothing is stored about this subject.")
            return as_json(export(found))
        if relayed := await self.peers.ask(
            self._service.owner_of(subject), request, _EXPORT_SECONDS
        ):
            return relayed
        raise unavailable("The worker that holds this subject is away. Try again.")

    async def erase_subject(self, request: web.Request) -> web.Response:
        event = self._decoder.check(Event(ERASED, request.match_info["id"]))
        if isinstance(event, Refusal):
            raise bad_request(event.detail)
        with self._room_for(request):
            return await self._submit([encode(event)])

    async def accuracy(self, _: web.Request) -> web.Response:
        return as_json(self._service.totals().summary(None, self._settings.ranking.k == "auto"))

    async def update_catalogue(self, request: web.Request) -> web.Response:
        with self._room_for(request):
            listings = self._decoder.decode_listings(await request.read())
            await self._service.update_catalogue(listings)
        return as_json(Updated(len(listings)))

    async def health(self, _: web.Request) -> web.Response:
        return _verdict(self._service.why_unhealthy())

    async def readiness(self, _: web.Request) -> web.Response:
        return _verdict(self._service.why_not_ready())

    async def _submit(self, records: list[bytes], headers: Headers = ()) -> web.Response:
        events: list[Decoded] = []
        places: list[int] = []
        for place, record in enumerate(records):
            decoded = self._feeds.decode(record, headers)
            events += decoded if isinstance(decoded, list) else [decoded]
            places += [place] * (len(events) - len(places))
            if place and not place % _DECODED_AT_ONCE:
                await asyncio.sleep(0)

        def original(index: int) -> Original:
            return Original(origin_of(place := places[index]), records[place], len(records[place]))

        return as_json(await self._service.submit(Batch(events, original)))

    def _shard_of(self, subject: str, request: web.Request) -> Shard | None:
        shard, relayed = self._service.shard_of(subject), request.headers.get(RELAYED)
        if relayed is not None and (shard is None or relayed != self._settings.kafka.prefix):
            raise RefusedError(MISDIRECTED, "misdirected", "This worker does not hold the subject.")
        return shard

    @contextmanager
    def _room_for(self, request: web.Request) -> Iterator[None]:
        """A body of unknown length is taken to be the longest."""
        longest = self._settings.server.max_body_bytes if request.body_exists else 0
        size = 1024 + min(request.content_length or longest, longest)
        if (
            self._queued_bytes
            and self._queued_bytes + size > self._settings.server.max_queued_bytes
        ):
            raise RefusedError(429, "busy", "Too much is waiting. Try again.", Retry_After="1")
        self._queued_bytes += size
        try:
            yield
        finally:
            self._queued_bytes -= size


def _records_in(body: bytes, content_type: str) -> list[bytes]:
    if content_type.endswith(("ndjson", "jsonl")):
        return [line for line in body.splitlines() if line.strip()]
    if body.startswith(b"\0"):
        return [body]
    try:
        return list(
            map(bytes, _split_array(body) if body.startswith(b"[") else [_check_json(body)])
        )
    except _UNREADABLE as error:
        raise bad_request(f"{str(error)[:200]}. Send one event, or an array.") from None


def _verdict(problem: str | None) -> web.Response:
    if problem:
        raise unavailable(problem)
    return as_json(Health("ok"))
