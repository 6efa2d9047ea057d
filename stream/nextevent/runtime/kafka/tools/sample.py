"""Reads the latest records of the input topics and decodes them as a worker would.

It joins no group, commits no offset and creates no topic, so a running pipeline cannot notice.
"""

import asyncio
from typing import NamedTuple

from nextevent.core.events import Decoded
from nextevent.io.feeds.fields import without_unset
from nextevent.io.format import Fields
from nextevent.runtime.kafka.client.batches import Record
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.runtime.kafka.client.reading import read_topic
from nextevent.runtime.kafka.exchange.events import (
    decode,
    schema_ids_in,
    schemas_for,
    topic_decoders,
)
from nextevent.runtime.kafka.topics.topology import TopicNames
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
    schemas = schemas_for(settings)
    decoders = topic_decoders(settings, schemas)
    sample = []
    doubts = []
    for topic in TopicNames.of(settings.kafka).events:
        decoder = decoders[topic]
        for partition, record in await _latest(settings, topic, most):
            if schemas:
                await asyncio.to_thread(schemas.fetch, schema_ids_in(record, decoder))
            data = record.value or b""
            opened = decoder.opener.value(data, record.headers)
            shown = (
                without_unset(opened) if isinstance(opened, dict) else data.decode(errors="replace")
            )
            decoded = decode(record, decoder)
            parts: list[Decoded] = decoded if isinstance(decoded, list) else [decoded]
            sample.append(Sampled(f"{topic}:{partition}:{record.offset}", shown, parts))
        doubts += [f"{topic}: {doubt}" for doubt in decoder.mappings.doubts()]
    return sample, doubts


async def _latest(settings: Settings, topic: str, most: int) -> list[tuple[int, Record]]:
    """Each after the number of its partition, oldest first."""
    connection = Connection(settings.kafka, settings.security)
    runs = read_topic(
        connection,
        topic,
        last=_OFFSETS_A_RECORD * most,
        cure="Check --events-topic or --prefix.",
        limits=settings.records,
    )
    found: list[tuple[int, Record]] = []
    async for number, records in runs:
        found += [(number, record) for record in records]
        found = sorted(found, key=lambda each: each[1].timestamp or 0)[-most:]
    return found
