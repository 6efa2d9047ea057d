"""Reads the committed records of a topic, outside any group, so it disturbs no consumer."""

from collections.abc import AsyncGenerator, AsyncIterator, Sequence

from aiokafka import TopicPartition

from nextevent.errors import BrokerError
from nextevent.runtime.kafka.client.connection import (
    Connection,
    admin_client,
    explaining_failures,
    plain_consumer,
)
from nextevent.runtime.kafka.client.decompression import Allowance
from nextevent.runtime.kafka.client.internals import Record
from nextevent.runtime.kafka.topics.topology import TopicNames, partition_counts


async def read_topic(
    connection: Connection, topic: str, *, from_start: bool, follow: bool
) -> AsyncGenerator[list[Record]]:
    """With `follow` it never ends. Raises BrokerError if there is no such topic."""
    partitions = await _partitions_of(connection, topic)
    if not partitions:
        raise BrokerError(f"There is no topic {topic}. Start a worker first, or check --prefix.")
    async for records in read_partitions(connection, partitions, from_start, follow):
        yield records


async def read_if_present(connection: Connection, topic: str) -> AsyncIterator[Record]:
    """All that the topic holds now, or nothing if there is no such topic."""
    if partitions := await _partitions_of(connection, topic):
        async for records in read_partitions(connection, partitions):
            for record in records:
                yield record


async def read_partitions(
    connection: Connection,
    partitions: Sequence[TopicPartition],
    from_start: bool = True,
    follow: bool = False,
) -> AsyncIterator[list[Record]]:
    names = TopicNames.of(connection.kafka)
    allowance = Allowance({*names.events, names.catalogue})
    with explaining_failures(connection):
        async with plain_consumer(connection) as consumer:
            consumer.assign(partitions)
            ends = await consumer.end_offsets(partitions)
            for partition in () if from_start else partitions:
                consumer.seek(partition, ends[partition])
            while follow or any([await consumer.position(p) < ends[p] for p in partitions]):
                with allowance.fetching():
                    fetched = await consumer.getmany(timeout_ms=200)
                for records in fetched.values():
                    yield records


async def _partitions_of(connection: Connection, topic: str) -> list[TopicPartition]:
    async with admin_client(connection) as admin:
        count = (await partition_counts(admin, {topic})).get(topic, 0)
    return [TopicPartition(topic, number) for number in range(count)]
