"""The path of posted events, from a request's records to one receipt.

A write is decoded and checked whole, so that a request that is refused changes nothing. It then
goes to the service in parts, one after another, so that other requests run in between.
"""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

import msgspec
from aiohttp import web

from nextevent.core.arrival import as_live, wall_clock
from nextevent.core.events import (
    ABOUT_CAMPAIGNS,
    CAMPAIGN_SET,
    ERASED,
    MERGED,
    Batch,
    Decoded,
    Event,
    Original,
    Refusal,
)
from nextevent.io.feeds import FeedDecoder, Headers, original_of_part
from nextevent.runtime.service import Receipt, count_refused_post, origin_of
from nextevent.web.api import Api
from nextevent.web.audit import Access
from nextevent.web.pacing import paced
from nextevent.web.problems import not_allowed

PART_SIZE = 1024
"""The most events or listings that the service is given at once."""
_ITEMS_IN_PART = 8192
"""A part ends sooner if its closes name this many items."""


class _Listed(msgspec.Struct):
    subject: str


async def store(
    api: Api,
    request: web.Request,
    records: list[bytes],
    feeds: FeedDecoder,
    headers: Headers = (),
    shows_lists: bool = True,
) -> Receipt:
    """Returns once the records' events are durable. Raises `RefusedError`."""
    is_admin = api.guard.is_admin(request.headers)
    batch = await _batch_of(api, records, feeds, headers, is_admin)
    if not is_admin:
        batch = await _permitted(api, request, batch)
    whole = Receipt(0, [])
    for number, part in enumerate(_parts_of(batch)):
        if number:
            await asyncio.sleep(api.service.seconds_between_parts)
        api.audit.note(request, *_audited(part.events))
        await api.audit.write_ahead(request)
        receipt = await api.service.submit(part)
        whole.accepted += receipt.accepted
        whole.rejected += receipt.rejected
        whole.ignored = dict(Counter(whole.ignored) + Counter(receipt.ignored))
        # Lists reveal what a subject has bought, which the write token may not read.
        if shows_lists and is_admin and receipt.recommendations is not None:
            whole.recommendations = (whole.recommendations or []) + receipt.recommendations
            whole.flags += receipt.flags
            if api.audit.is_on:
                lists = [msgspec.json.decode(raw, type=_Listed) for raw in receipt.recommendations]
                shown = [each.subject for each in lists] + [flag.subject for flag in receipt.flags]
                api.audit.note(request, *(Access("read", subject) for subject in shown))
    return whole


async def _batch_of(
    api: Api, records: list[bytes], feeds: FeedDecoder, headers: Headers, is_admin: bool
) -> Batch:
    events: list[Decoded] = []
    places: list[int] = []
    now = wall_clock()
    async for place, record in paced(enumerate(records)):
        decoded = await api.decoded(feeds.decode, record, headers)
        async for event in paced(decoded if isinstance(decoded, list) else [decoded]):
            if isinstance(decoded, list) and isinstance(event, Event) and not is_admin:
                event = api.site.from_write_tokens_feed(event)
            events.append(as_live(event, now))
            places.append(place)
    return Batch(events, partial(_original, records, places, events))


def _original(
    records: list[bytes], places: list[int], events: list[Decoded], index: int
) -> Original:
    """`places` gives each event's record. A feed's record may hold several events."""
    place = places[index]
    whole = Original(origin_of(place), records[place], len(records[place]))
    is_part = places[max(0, index - 1) : index + 2].count(place) > 1
    return original_of_part(events[index], whole) if is_part else whole


async def _permitted(api: Api, request: web.Request, batch: Batch) -> Batch:
    """With refusals for what the write token may not post. Raises if there is nothing else."""
    events = list(batch.events)
    forbidden: list[Event] = []
    async for index, event in paced(enumerate(batch.events)):
        if isinstance(event, Event) and not api.site.write_token_may_post(event):
            forbidden.append(event)
            # A native refusal's record is handed to a worker, which would find it sound.
            events[index] = Refusal("forbidden", _why_forbidden(event), is_native=False)
    if forbidden and len(forbidden) == len(events):
        # A sender of one erasure may look no further than the status.
        api.audit.note(request, *_audited(forbidden))
        raise not_allowed("forbidden-event", _why_forbidden(forbidden[0]))
    if forbidden:
        count_refused_post(api.service, "forbidden-event")
        await api.audit.record_forbidden(request, _audited(forbidden))
    return batch._replace(events=events)


def _why_forbidden(event: Event) -> str:
    return f"This token may not post {event.type}. Use the admin token."


def _parts_of(batch: Batch) -> Iterator[Batch]:
    """At least one, though it may be empty."""
    start = items = 0
    for index, event in enumerate(batch.events):
        if index - start == PART_SIZE or items >= _ITEMS_IN_PART:
            yield batch.piece(start, index - start)
            start, items = index, 0
        if isinstance(event, Event) and event.items:
            items += len(event.items)
    yield batch.piece(start, PART_SIZE)


def _audited(events: Iterable[Decoded]) -> Iterator[Access]:
    for event in events:
        if isinstance(event, Event) and event.type in (ERASED, MERGED):
            yield Access("erase" if event.type == ERASED else "merge", event.subject, event.into)
        elif isinstance(event, Event) and event.type in ABOUT_CAMPAIGNS:
            is_set = event.type == CAMPAIGN_SET
            yield Access(
                "set-campaign" if is_set else "delete-campaign", None, campaign=event.subject
            )
