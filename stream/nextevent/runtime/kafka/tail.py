"""Reads the committed records of a topic, for `nextevent tail`.

It joins no group and commits no offset, so it never disturbs the workers.
"""

from collections.abc import AsyncGenerator

from aiokafka import TopicPartition

from nextevent.errors import BrokerError
from nextevent.runtime.kafka.connection import (
    Connection,
    admin_client,
    explaining_failures,
    plain_consumer,
)
from nextevent.runtime.kafka.internals import Record
from nextevent.runtime.kafka.topics import partition_counts


async def read_topic(
    connection: Connection, topic: str, *, from_start: bool, follow: bool
) -> AsyncGenerator[list[Record]]:
    """Records in order within each partition. With `follow`, waits for more for ever.

    Raises BrokerError if there is no such topic, or the broker fails.
    """
    async with admin_client(connection) as admin:
        count = (await partition_counts(admin, {topic})).get(topic)
    if not count:
        raise BrokerError(f"There is no topic {topic}. Start a worker first, or check --prefix.")
    partitions = [TopicPartition(topic, number) for number in range(count)]
    with explaining_failures(connection):
        async with plain_consumer(connection) as consumer:
            consumer.assign(partitions)
            ends = await consumer.end_offsets(partitions)
            if not from_start:
                for partition in partitions:
                    consumer.seek(partition, ends[partition])
            while follow or any([await consumer.position(p) < ends[p] for p in partitions]):
                for records in (await consumer.getmany(timeout_ms=200)).values():
                    yield records
