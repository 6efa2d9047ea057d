"""Sends batches of events to the input topic, keyed by subject."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterable

import msgspec

from nextevent.events import Batch, Event, Listing, Refusal, Skipped
from nextevent.records import Rejected
from nextevent.runtime.kafka import internals
from nextevent.runtime.kafka.connection import explaining
from nextevent.runtime.kafka.internals import Message
from nextevent.runtime.kafka.outbox import Parcel, new_producer, send_all
from nextevent.runtime.kafka.topics import Layout, home_partition, prepare
from nextevent.settings import Settings

_SENDS_PER_SECOND = 200
_SEND_TIMEOUT = 60


class Published(msgspec.Struct, omit_defaults=True):
    events: int
    rejected: int
    skipped: int = 0


async def publish(
    settings: Settings,
    batches: Iterable[Batch],
    listings: Iterable[Listing],
    rate: float | None,
    report: Callable[[Published], None],
) -> Published:
    """Records that no worker could use go straight to `rejected`, under their place in the file."""
    layout, published = await prepare(settings), Published(0, 0)
    producer = new_producer(settings)
    with explaining(settings, lambda: f"after {published.events:,} events"):
        try:
            await producer.start()
            await send_all(producer, [listing_parcel(listings, layout)])
            started = time.monotonic()
            for batch in map(Batch.unbundled, batches):
                size = max(1, int(rate / _SENDS_PER_SECOND)) if rate else len(batch.events)
                for piece in batch.pieces(size):
                    if rate:
                        await asyncio.sleep(started + published.events / rate - time.monotonic())
                    parcels = event_parcels(piece, layout, forwards_refusals=False)
                    await asyncio.wait_for(send_all(producer, parcels), _SEND_TIMEOUT)
                    rejected = sum(isinstance(event, Refusal) for event in piece.events)
                    skipped = sum(isinstance(event, Skipped) for event in piece.events)
                    published.events += len(piece.events) - rejected - skipped
                    published.rejected += rejected
                    published.skipped += skipped
                    report(published)
        finally:
            await internals.discard(producer)
    return published


def listing_parcel(listings: Iterable[Listing], layout: Layout) -> Parcel:
    messages = [(each.item.encode(), msgspec.json.encode(each)) for each in listings]
    return Parcel(layout.names.catalogue, 0, messages)


def event_parcels(batch: Batch, layout: Layout, forwards_refusals: bool) -> list[Parcel]:
    """A refused record that is forwarded whole is rejected, and counted, by a worker.

    A feed's record is never forwarded, since its sound parts have been sent already.
    """
    messages: dict[tuple[str, int], list[Message]] = defaultdict(list)
    for index, event in enumerate(batch.events):
        if isinstance(event, Event):
            place = layout.names.events[0], home_partition(event.subject, layout.partitions)
            messages[place].append((event.subject.encode(), msgspec.json.encode(event)))
        elif isinstance(event, Skipped):
            continue
        elif forwards_refusals and event.is_native:
            messages[layout.names.forwarded, 0].append((None, batch.original(index).data))
        else:
            rejected = Rejected.of(event, batch.original(index))
            message = rejected.origin.encode(), msgspec.json.encode(rejected)
            messages[layout.names.rejected, 0].append(message)
    return [Parcel(*place, held) for place, held in messages.items()]
