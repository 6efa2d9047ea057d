"""Turns one partition's fetched records into a batch of events.

A subject's events are handled only in its home partition, which holds its state. One that arrives
elsewhere is forwarded, with headers that keep where and when it was first read.
"""

from bisect import bisect_right

from aiokafka import TopicPartition

from nextevent.core.arrival import as_live, wall_clock
from nextevent.core.events import Batch, Decoded, Event, Original
from nextevent.core.subjects.placing import placing_hash
from nextevent.io.feeds import original_of_part
from nextevent.runtime.kafka.client.batches import Record
from nextevent.runtime.kafka.client.reading import Fetched
from nextevent.runtime.kafka.client.sending import Outbox
from nextevent.runtime.kafka.commits.checkpoint import Stamp
from nextevent.runtime.kafka.exchange.events import FROM_A_FILE, arrival_of, decode
from nextevent.runtime.kafka.worker.context import WorkerContext

_ORIGIN = "nextevent-origin"


def decode_and_route(
    outbox: Outbox, fetched: Fetched, number: int, clock: int, context: WorkerContext
) -> Batch:
    """The events that belong to this partition. The others go into the outbox.

    Producers hash keys in different ways, or send none, so the event's own subject decides.
    """
    events: list[Decoded] = []
    kept: list[Record] = []
    source_ends: list[int] = []
    topology = context.topology
    partitions = topology.partitions
    now = wall_clock()

    def first_read(source: TopicPartition, record: Record) -> Original:
        origin = f"{source.topic}:{source.partition}:{record.offset}"
        if source.topic == topology.names.forwarded:
            origin = (dict(record.headers).get(_ORIGIN) or b"").decode(errors="replace") or origin
        data = record.value or b""
        return Original(origin, data, len(data), arrival_of(record, now))

    def forward(event: Event, value: bytes | None, original: Original, is_live: bool) -> None:
        home = placing_hash(event.subject) % partitions
        stamp = Stamp(number, clock, original.arrival or 0)
        headers = [(_ORIGIN, original.origin.encode()), stamp.header()]
        if not is_live:
            headers.append(FROM_A_FILE)
        outbox.add_one(topology.names.forwarded, home, event.subject.encode(), value, headers)

    for source, records in fetched.items():
        decoder = context.decoders[source.topic]
        for record in records:
            decoded = decode(record, decoder)
            is_live = FROM_A_FILE not in record.headers
            for event in decoded if isinstance(decoded, list) else (decoded,):
                if isinstance(event, Event) and placing_hash(event.subject) % partitions != number:
                    value = record.value if event is decoded else event.as_json()
                    forward(event, value, first_read(source, record), is_live)
                else:
                    events.append(
                        as_live(event, arrival_of(record, now), now) if is_live else event
                    )
                    kept.append(record)
        source_ends.append(len(kept))

    def original(index: int) -> Original:
        whole = first_read(list(fetched)[bisect_right(source_ends, index)], kept[index])
        is_part = kept[max(0, index - 1) : index + 2].count(kept[index]) > 1
        return original_of_part(events[index], whole) if is_part else whole

    return Batch(events, original)
