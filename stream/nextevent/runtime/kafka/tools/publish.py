"""Sends events and catalogue listings to a pipeline's input topics.

There is no transaction: after a failure, what was sent stays sent.
"""

import asyncio
import sys
import time
from collections.abc import Callable, Collection, Iterable

import msgspec

from nextevent.core.catalogue.ledger import updates
from nextevent.core.events import Batch, Listing, Refusal, Skipped
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.runtime.kafka.client.sending import Outbox, sending
from nextevent.runtime.kafka.exchange.events import write_events
from nextevent.runtime.kafka.topics.catalogue import read_catalogue_topic
from nextevent.runtime.kafka.topics.preparing import prepare

_SENDS_PER_SECOND = 200
_SEND_SECONDS = 60


class Published(msgspec.Struct, omit_defaults=True):
    events: int
    rejected: int
    skipped: int = 0

    def count(self, sent: Batch) -> None:
        rejected = sum(isinstance(event, Refusal) for event in sent.events)
        skipped = sum(isinstance(event, Skipped) for event in sent.events)
        self.events += len(sent.events) - rejected - skipped
        self.rejected += rejected
        self.skipped += skipped


async def publish(
    connection: Connection,
    batches: Iterable[Batch],
    listings: Collection[Listing],
    rate: float | None,
    on_progress: Callable[[Published], None],
) -> Published:
    """Returns when the broker has everything. Raises BrokerError, which says how much was sent.

    `rate` is in events a second. Records that no worker could use go straight to `rejected`, under
    their place in the file. A listing changes only the fields that it gives.
    """
    topology, _ = await prepare(connection)
    published = Published(0, 0)
    async with sending(connection, lambda: f"after {published.events:,} events") as sender:
        outbox = Outbox()
        if listings:
            held = await read_catalogue_topic(connection, topology.names.catalogue)
            held.write(outbox, updates(listings))
        # Even if it is empty, so that connecting does not count against the rate.
        await sender.send(outbox)
        started = time.monotonic()
        for batch in map(Batch.unbundled, batches):
            start = 0
            while start < len(batch.events):
                size = await _due(rate, started, published.events)
                piece = batch.piece(start, size)
                start += size
                write_events(outbox := Outbox(), piece, topology, is_live=False)
                await sender.send(outbox, _SEND_SECONDS)
                published.count(piece)
                on_progress(published)
    return published


async def _due(rate: float | None, started: float, sent: int) -> int:
    """Waits until an event is due, and returns how many to send.

    That is all that fell due during the last send, so a long round trip makes sends larger, and
    not the rate lower.
    """
    if not rate:
        return sys.maxsize
    await asyncio.sleep(started + sent / rate - time.monotonic())
    overdue = (time.monotonic() - started) * rate - sent
    return max(1, int(min(overdue + rate / _SENDS_PER_SECOND, sys.maxsize)))
