"""Reads one of a pipeline's output topics, for `nextevent tail`."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from nextevent.errors import BrokerError
from nextevent.runtime.kafka.client.batches import Record
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.runtime.kafka.client.decompression import Allowance
from nextevent.runtime.kafka.client.reading import read_partitions


async def read_topic(
    connection: Connection, topic: str, *, from_start: bool, follow: bool
) -> AsyncGenerator[list[Record]]:
    """With `follow` it never ends. Raises BrokerError if there is no such topic."""
    if not (partitions := await connection.partitions_of(topic)):
        raise BrokerError(f"There is no topic {topic}. Start a worker first, or check --prefix.")
    last = None if from_start else 0
    runs = read_partitions(connection, partitions, Allowance([topic]), last=last, follow=follow)
    async with aclosing(runs):
        async for _, records in runs:
            yield records
