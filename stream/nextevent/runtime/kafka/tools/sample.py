"""Reads the latest records of the input topics and decodes them as a worker would.

It joins no group, commits no offset and creates no topic, so a running pipeline cannot notice.
"""

import asyncio
from typing import NamedTuple

from aiokafka import TopicPartition

from nextevent.core.events import Decoded, Event
from nextevent.errors import BrokerError
from nextevent.io.feeds.fields import without_unset
from nextevent.io.format import Fields
from nextevent.runtime.kafka.client.connection import (
    Connection,
    admin_client,
    explaining_failures,
    plain_consumer,
)
from nextevent.runtime.kafka.client.decompression import Allowance
from nextevent.runtime.kafka.client.internals import Record
from nextevent.runtime.kafka.client.odd_batches import UnreadBatch
from nextevent.runtime.kafka.topics.topology import TopicNames, partition_counts
from nextevent.runtime.kafka.worker.intake import topic_decoders
from nextevent.runtime.kafka.worker.schema_wait import schema_ids_in, schemas_for
from nextevent.settings import Settings

# A transaction of one record takes a second offset, for its marker.
_OFFSETS_A_RECORD = 2


class Sampled(NamedTuple):
    origin: str
    record: Fields | str
    """What a mapping would see, or the bytes as text if they hold no object."""
    parts: list[Decoded]


async def sample_of_topics(settings: Settings, most: int) -> tuple[list[Sampled], list[str]]:
    """At most so many records of each topic, and what they suggest is wrong with the mappings."""
    connection = Connection(settings.kafka, settings.security)
    names = TopicNames.of(settings.kafka)
    schemas = schemas_for(settings)
    decoders = topic_decoders(settings, names, schemas)
    async with admin_client(connection) as admin:
        counts = await partition_counts(admin, set(names.events))
    allowance = Allowance(names.events, settings.records)
    sample = []
    doubts = []
    for topic in names.events:
        if not counts.get(topic):
            raise BrokerError(f"There is no topic {topic}. Check --events-topic or --prefix.")
        decoder = decoders[topic]
        for partition, record in await _latest(connection, topic, counts[topic], most, allowance):
            if schemas:
                await asyncio.to_thread(schemas.fetch, schema_ids_in(record, decoder))
            data = record.value or b""
            opened = decoder.opener.value(data, record.headers)
            decoded = decoder.decode(record.value, record.headers, record)
            if isinstance(record, UnreadBatch):
                decoded = [record.refusal]
            sample.append(
                Sampled(
                    f"{topic}:{partition}:{record.offset}",
                    without_unset(opened)
                    if isinstance(opened, dict)
                    else data.decode(errors="replace"),
                    [decoded] if isinstance(decoded, Event) else decoded,
                )
            )
        doubts += [f"{topic}: {doubt}" for doubt in decoder.mappings.doubts()]
    return sample, doubts


async def _latest(
    connection: Connection, topic: str, partitions: int, most: int, allowance: Allowance
) -> list[tuple[int, Record]]:
    """Each after the number of its partition, oldest first."""
    sources = [TopicPartition(topic, number) for number in range(partitions)]
    found: list[tuple[int, Record]] = []
    with explaining_failures(connection):
        async with plain_consumer(connection) as consumer:
            consumer.assign(sources)
            starts = await consumer.beginning_offsets(sources)
            ends = await consumer.end_offsets(sources)
            for source in sources:
                consumer.seek(source, max(starts[source], ends[source] - _OFFSETS_A_RECORD * most))
            while any([await consumer.position(each) < ends[each] for each in sources]):
                with allowance.fetching():
                    fetched = await consumer.getmany(timeout_ms=200)
                for source, records in fetched.items():
                    found += [(source.partition, each) for each in records]
                found = sorted(found, key=lambda each: each[1].timestamp or 0)[-most:]
    return found
