"""Sends batches of events to the input topic, keyed by subject."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterable

import msgspec

from nextevent.events import Batch, Listing, Refusal
from nextevent.records import Rejected
from nextevent.runtime.kafka import internals
from nextevent.runtime.kafka.connection import explaining
from nextevent.runtime.kafka.internals import Message
from nextevent.runtime.kafka.outbox import Parcel, new_producer, send_all
from nextevent.runtime.kafka.topics import Layout, home_partition, prepare
from nextevent.settings import Settings

_SENDS_PER_SECOND = 200
_SEND_TIMEOUT = 60


class Published(msgspec.Struct):
    events: int = 0
    rejected: int = 0


async def publish(
    settings: Settings,
    batches: Iterable[Batch],
    listings: Iterable[Listing],
    rate: float | None,
    report: Callable[[Published], None],
) -> Published:
    """Records that no worker could use go straight to `rejected`, under their place in the file."""
    layout, published = await prepare(settings), Published()
    producer = new_producer(settings)
    with explaining(settings, lambda: f"after {published.events:,} events"):
        try:
            await producer.start()
            messages = [(each.item.encode(), msgspec.json.encode(each)) for each in listings]
            await send_all(producer, [Parcel(layout.names.catalogue, 0, messages)])
            started = time.monotonic()
            for batch in map(Batch.unbundled, batches):
                size = len(batch.events)
                step = max(1, int(rate / _SENDS_PER_SECOND)) if rate else size
                for start in range(0, size, step):
                    if rate:
                        await asyncio.sleep(started + published.events / rate - time.monotonic())
                    span = range(start, min(size, start + step))
                    parcels = _parcels(batch, span, layout, published)
                    await asyncio.wait_for(send_all(producer, parcels), _SEND_TIMEOUT)
                    report(published)
        finally:
            await internals.discard(producer)
    return published


def _parcels(batch: Batch, span: range, layout: Layout, published: Published) -> list[Parcel]:
    messages: dict[tuple[str, int], list[Message]] = defaultdict(list)
    for index in span:
        event = batch.events[index]
        if isinstance(event, Refusal):
            rejected = Rejected.of(event, batch.original(index))
            message = rejected.origin.encode(), msgspec.json.encode(rejected)
            messages[layout.names.rejected, 0].append(message)
            published.rejected += 1
        else:
            place = layout.names.events[0], home_partition(event.subject, layout.partitions)
            messages[place].append((event.subject.encode(), msgspec.json.encode(event)))
            published.events += 1
    return [Parcel(*place, held) for place, held in messages.items()]
