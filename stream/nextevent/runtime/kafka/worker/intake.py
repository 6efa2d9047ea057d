"""Turns one partition's fetched records into a batch of events.

A subject's events are handled only in its home partition, which holds its state. One that arrives
elsewhere is forwarded, with headers that keep where and when it was first read.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping

from aiokafka import TopicPartition

from nextevent.core.arrival import as_live, possible, wall_clock
from nextevent.core.events import Batch, Decoded, Event, Original
from nextevent.core.subjects.placing import placing_hash
from nextevent.errors import SettingsError
from nextevent.io.feeds import FeedDecoder, original_of_part
from nextevent.io.feeds.serialised import Schemas
from nextevent.runtime.kafka.client.internals import Headers, Message, Record
from nextevent.runtime.kafka.client.odd_batches import UnreadBatch
from nextevent.runtime.kafka.client.outbox import OutgoingRecords
from nextevent.runtime.kafka.commits.checkpoint import Stamp
from nextevent.runtime.kafka.topics.topology import TopicNames, Topology
from nextevent.settings import Settings
from nextevent.settings.mappings import did_you_mean

_ORIGIN = "nextevent-origin"
FROM_A_FILE = "nextevent-file", b"1"
"""The header of an event that is not live: see `arrival`."""


def topic_decoders(
    settings: Settings, names: TopicNames, schemas: Schemas | None
) -> dict[str, FeedDecoder]:
    """By topic. Raises SettingsError if a mapping names one that is not read."""
    for number, mapping in enumerate(settings.records.mapping, 1):
        for topic in mapping.given("topics"):
            if topic not in names.events:
                raise SettingsError(
                    f"Mapping {number} is for the topic {topic}, which is not read."
                    f"{did_you_mean(topic, names.events)} Correct it, or add it to --events-topic."
                )
    decoders = {topic: FeedDecoder(settings.inputs, topic, schemas) for topic in names.events}
    # What is forwarded has been mapped already, or has been refused by the API.
    return decoders | {names.forwarded: FeedDecoder(settings.changed(mapping=()).inputs)}


def decode_and_route(
    fetched: Mapping[TopicPartition, list[Record]],
    number: int,
    clock: int,
    topology: Topology,
    decoders: Mapping[str, FeedDecoder],
) -> tuple[Batch, list[OutgoingRecords]]:
    """The events that belong here, and records that forward the others to their subjects' homes.

    Producers hash keys in different ways, or send none, so the event's own subject decides.
    """
    events: list[Decoded] = []
    kept: list[Record] = []
    source_ends: list[int] = []
    forwarded: dict[int, list[Message]] = defaultdict(list)
    headers: dict[int, list[Headers]] = defaultdict(list)
    partitions = topology.partitions

    now = wall_clock()

    def arrival_of(record: Record) -> int:
        """A record's timestamp is its producer's word, and may be missing or far ahead."""
        stamp = Stamp.of(record) if record.headers else None
        written = stamp.arrival if stamp else record.timestamp
        return possible(written, now) if written and written > 0 else now

    def first_read(source: TopicPartition, record: Record) -> Original:
        origin = f"{source.topic}:{source.partition}:{record.offset}"
        if source.topic == topology.names.forwarded:
            origin = (dict(record.headers).get(_ORIGIN) or b"").decode(errors="replace") or origin
        data = record.value or b""
        return Original(origin, data, len(data), arrival_of(record))

    def forward(event: Event, value: bytes | None, original: Original, is_live: bool) -> None:
        home = placing_hash(event.subject) % partitions
        forwarded[home].append((event.subject.encode(), value))
        stamp = Stamp(number, clock, original.arrival or 0)
        own = [(_ORIGIN, original.origin.encode()), stamp.header()]
        headers[home].append(own if is_live else [*own, FROM_A_FILE])

    for source, records in fetched.items():
        decode = decoders[source.topic].decode
        for record in records:
            decoded = decode(record.value, record.headers, record)
            if isinstance(record, UnreadBatch):
                decoded = [record.refusal]
            is_live = FROM_A_FILE not in record.headers
            for event in decoded if isinstance(decoded, list) else (decoded,):
                if isinstance(event, Event) and placing_hash(event.subject) % partitions != number:
                    value = record.value if event is decoded else event.as_json()
                    forward(event, value, first_read(source, record), is_live)
                else:
                    events.append(as_live(event, arrival_of(record), now) if is_live else event)
                    kept.append(record)
        source_ends.append(len(kept))

    def original(index: int) -> Original:
        whole = first_read(list(fetched)[bisect_right(source_ends, index)], kept[index])
        is_part = kept[max(0, index - 1) : index + 2].count(kept[index]) > 1
        return original_of_part(events[index], whole) if is_part else whole

    outgoing = [
        OutgoingRecords(topology.names.forwarded, home, messages, headers[home])
        for home, messages in forwarded.items()
    ]
    return Batch(events, original), outgoing
