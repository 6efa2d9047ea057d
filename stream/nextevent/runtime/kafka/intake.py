"""Turns one partition's fetched records into a batch of events.

A subject's events are handled only in its home partition, which holds its state. One that arrives
elsewhere is forwarded, with a header that keeps where it was first read.
"""

from collections import defaultdict
from collections.abc import Mapping

import msgspec

from nextevent.events import Batch, Decoded, Event, Original
from nextevent.formats.feeds import FeedDecoder
from nextevent.runtime.kafka.internals import Headers, Message, Record
from nextevent.runtime.kafka.outbox import OutgoingRecords
from nextevent.runtime.kafka.topics import Topology, home_partition

_ORIGIN = "nextevent-origin"


def decode_and_route(
    fetched: Mapping[str, list[Record]], number: int, topology: Topology, decoder: FeedDecoder
) -> tuple[Batch, list[OutgoingRecords]]:
    """The events that belong here, and records that forward the others to their subjects' homes.

    Producers hash keys in different ways, or send none, so the event's own subject decides.
    """
    events: list[Decoded] = []
    kept: list[Record] = []
    topic_ends: list[tuple[int, str]] = []
    forwarded: dict[int, list[Message]] = defaultdict(list)
    headers: dict[int, list[Headers]] = defaultdict(list)
    decode = decoder.decode
    partitions = topology.partitions
    # A subject's events come in runs, so remembering the last one saves most look-ups.
    last_local_subject = None

    def origin(topic: str, record: Record) -> str:
        if topic == topology.names.forwarded and (first := dict(record.headers).get(_ORIGIN)):
            return first.decode(errors="replace")
        return f"{topic}:{number}:{record.offset}"

    for topic, records in fetched.items():
        for record in records:
            decoded = decode(record.value, record.headers)
            for event in decoded if isinstance(decoded, list) else (decoded,):
                if type(event) is Event and event.subject != last_local_subject:
                    if (home := home_partition(event.subject, partitions)) != number:
                        value = record.value if event is decoded else msgspec.json.encode(event)
                        forwarded[home].append((event.subject.encode(), value))
                        headers[home].append([(_ORIGIN, origin(topic, record).encode())])
                        continue
                    last_local_subject = event.subject
                events.append(event)
                kept.append(record)
        topic_ends.append((len(kept), topic))

    def original(index: int) -> Original:
        topic = next(t for end, t in topic_ends if index < end)
        data = kept[index].value or b""
        return Original(origin(topic, kept[index]), data, len(data))

    outgoing = [
        OutgoingRecords(topology.names.forwarded, home, messages, headers[home])
        for home, messages in forwarded.items()
    ]
    return Batch(events, original), outgoing
