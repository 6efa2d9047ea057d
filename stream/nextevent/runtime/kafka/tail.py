"""Reads the committed records of a topic."""

from collections.abc import AsyncGenerator

from aiokafka import TopicPartition

from nextevent.errors import BrokerError
from nextevent.runtime.kafka.connection import admin_client, explaining, plain_consumer
from nextevent.runtime.kafka.internals import Record
from nextevent.runtime.kafka.topics import partition_counts
from nextevent.settings import Settings


async def read_topic(
    settings: Settings, topic: str, *, from_start: bool, follow: bool
) -> AsyncGenerator[list[Record]]:
    async with admin_client(settings) as admin:
        count = (await partition_counts(admin, {topic})).get(topic)
    if not count:
        raise BrokerError(f"There is no topic {topic}. Start a worker first, or check --prefix.")
    partitions = [TopicPartition(topic, number) for number in range(count)]
    with explaining(settings):
        async with plain_consumer(settings) as consumer:
            consumer.assign(partitions)
            ends = await consumer.end_offsets(partitions)
            for partition in () if from_start else partitions:
                consumer.seek(partition, ends[partition])
            while follow or any([await consumer.position(p) < ends[p] for p in partitions]):
                for records in (await consumer.getmany(timeout_ms=200)).values():
                    yield records
