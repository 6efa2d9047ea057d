"""Turns one partition's fetched records into a batch of events."""

from collections import defaultdict
from collections.abc import Mapping

import msgspec

from nextevent.events import Batch, Decoded, Event, Original
from nextevent.formats.feeds import FeedDecoder
from nextevent.runtime.kafka.internals import Headers, Message, Record
from nextevent.runtime.kafka.outbox import Parcel
from nextevent.runtime.kafka.topics import Layout, home_partition

_ORIGIN = "nextevent-origin"


def take_in(
    fetched: Mapping[str, list[Record]], number: int, layout: Layout, decoder: FeedDecoder
) -> tuple[Batch, list[Parcel]]:
    """The events that belong here, and parcels that forward the others to their subjects' homes.

    Producers hash keys in different ways, or send none, so the event's own subject decides.
    """
    events: list[Decoded] = []
    kept: list[Record] = []
    topic_ends: list[tuple[int, str]] = []
    strays: dict[int, tuple[list[Message], list[Headers]]] = defaultdict(lambda: ([], []))
    decode, partitions, at_home = decoder.decode, layout.partitions, None

    def origin(topic: str, record: Record) -> str:
        if topic == layout.names.forwarded and (first := dict(record.headers).get(_ORIGIN)):
            return first.decode(errors="replace")
        return f"{topic}:{number}:{record.offset}"

    for topic, records in fetched.items():
        for record in records:
            decoded = decode(record.value, record.headers)
            for event in decoded if isinstance(decoded, list) else (decoded,):
                if type(event) is Event and event.subject != at_home:
                    if (home := home_partition(event.subject, partitions)) != number:
                        value = record.value if event is decoded else msgspec.json.encode(event)
                        strays[home][0].append((event.subject.encode(), value))
                        strays[home][1].append([(_ORIGIN, origin(topic, record).encode())])
                        continue
                    at_home = event.subject
                events.append(event)
                kept.append(record)
        topic_ends.append((len(kept), topic))

    def original(index: int) -> Original:
        topic, data = next(t for end, t in topic_ends if index < end), kept[index].value or b""
        return Original(origin(topic, kept[index]), data, len(data))

    parcels = [Parcel(layout.names.forwarded, home, *held) for home, held in strays.items()]
    return Batch(events, original), parcels
