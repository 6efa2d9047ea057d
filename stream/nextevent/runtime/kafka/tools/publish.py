"""Sends events and catalogue listings to a pipeline's input topics.

An event is keyed by its subject and sent where Java's producer would send it, so each subject's
events keep their order. There is no transaction: after a failure, what was sent stays sent.
"""

import asyncio
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

import msgspec

from nextevent.core.catalogue.ledger import updates
from nextevent.core.events import Batch, Event, Listing, Refusal, Skipped
from nextevent.core.records import Rejected
from nextevent.core.subjects.placing import home_partition
from nextevent.runtime.kafka.client import internals
from nextevent.runtime.kafka.client.connection import Connection, explaining_failures
from nextevent.runtime.kafka.client.internals import Message
from nextevent.runtime.kafka.client.outbox import OutgoingRecords, new_producer, send_all
from nextevent.runtime.kafka.topics.catalogue import read_catalogue_topic
from nextevent.runtime.kafka.topics.topology import Topology, prepare
from nextevent.runtime.kafka.worker.intake import FROM_A_FILE

_SENDS_PER_SECOND = 200
_SEND_TIMEOUT = 60


class Published(msgspec.Struct, omit_defaults=True):
    events: int
    rejected: int
    skipped: int = 0


async def publish(
    connection: Connection,
    batches: Iterable[Batch],
    listings: Collection[Listing],
    rate: float | None,
    report: Callable[[Published], None],
) -> Published:
    """Returns when the broker has everything. Raises BrokerError, which says how much was sent.

    `rate` is in events a second. Records that no worker could use go straight to `rejected`, under
    their place in the file. A listing changes only the fields that it gives.
    """
    topology, _ = await prepare(connection)
    published = Published(0, 0)
    producer = new_producer(connection)
    with explaining_failures(connection, lambda: f"after {published.events:,} events"):
        try:
            await producer.start()
            if listings:
                held = await read_catalogue_topic(connection, topology.names.catalogue)
                await send_all(producer, held.records_for(updates(listings)))
            started = time.monotonic()
            for batch in map(Batch.unbundled, batches):
                start = 0
                while start < len(batch.events):
                    size = (
                        await _due(rate, started, published.events) if rate else len(batch.events)
                    )
                    piece = batch.piece(start, size)
                    start += size
                    outgoing = event_records(piece, topology, is_live=False)
                    await asyncio.wait_for(send_all(producer, outgoing), _SEND_TIMEOUT)
                    rejected = sum(isinstance(event, Refusal) for event in piece.events)
                    skipped = sum(isinstance(event, Skipped) for event in piece.events)
                    published.events += len(piece.events) - rejected - skipped
                    published.rejected += rejected
                    published.skipped += skipped
                    report(published)
        finally:
            await internals.discard(producer)
    return published


async def _due(rate: float, started: float, sent: int) -> int:
    """Waits until an event is due, and returns how many to send.

    That is all that fell due during the last send, so a long round trip makes sends larger, and
    not the rate lower.
    """
    await asyncio.sleep(started + sent / rate - time.monotonic())
    overdue = (time.monotonic() - started) * rate - sent
    return max(1, int(min(overdue + rate / _SENDS_PER_SECOND, sys.maxsize)))


def event_records(batch: Batch, topology: Topology, is_live: bool) -> list[OutgoingRecords]:
    """A batch `is_live` if it was posted. Otherwise it is from a file, and its records say so.

    A posted record that was refused is forwarded whole, to be rejected and counted by a worker. A
    feed's record is never forwarded, since its sound parts have been sent already.
    """
    messages: dict[tuple[str, int], list[Message]] = defaultdict(list)
    topic = topology.names.events[0]
    for index, event in enumerate(batch.events):
        if isinstance(event, Event):
            place = topic, home_partition(event.subject, topology.partitions_of[topic])
            messages[place].append((event.subject.encode(), event.as_json()))
        elif isinstance(event, Skipped):
            continue
        elif is_live and event.is_native:
            messages[topology.names.forwarded, 0].append((None, batch.original(index).data))
        else:
            rejected = Rejected.of(event, batch.original(index))
            message = rejected.origin.encode(), msgspec.json.encode(rejected)
            messages[topology.names.rejected, 0].append(message)
    return [
        OutgoingRecords(
            to, number, held, None if is_live or to != topic else [[FROM_A_FILE]] * len(held)
        )
        for (to, number), held in messages.items()
    ]
