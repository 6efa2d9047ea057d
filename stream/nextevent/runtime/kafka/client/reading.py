"""Reading topics. No reader sees a record of an open or aborted transaction, or disturbs a group.

`Reader` is for those who keep their own positions, and raises Kafka's errors. The functions are for
commands that read once, and raise BrokerError.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from typing import Any, Self

from aiokafka import AIOKafkaConsumer, TopicPartition

from nextevent.errors import BrokerError
from nextevent.runtime.kafka.client.batches import Record
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.runtime.kafka.client.decompression import Allowance
from nextevent.settings import RecordSettings

Fetched = dict[TopicPartition, list[Record]]
Positions = dict[TopicPartition, int]
"""By partition: the offset of the next record to read."""

_OPTIONS = {
    "isolation_level": "read_committed",
    "enable_auto_commit": False,
    "auto_offset_reset": "earliest",
    "fetch_max_wait_ms": 100,
}


class Reader(AIOKafkaConsumer):  # type: ignore[misc]
    """aiokafka's consumer. Give it an allowance for the topics that other people's code writes."""

    def __init__(
        self, connection: Connection, allowance: Allowance | None = None, **options: Any
    ) -> None:
        super().__init__(**connection.options() | _OPTIONS | options)
        self.allowance = allowance or Allowance(())

    async def __aenter__(self) -> Self:
        # aiokafka's own leaves the consumer open if it fails to start.
        try:
            await self.start()
        except BaseException:
            await self.stop()
            raise
        # `stop` raises CancelledError unless the consumer's own tasks have had their first turn.
        await asyncio.sleep(0)
        return self

    def seek(self, partition: TopicPartition, offset: int) -> None:
        self.allowance.forget_open_batches()
        super().seek(partition, offset)

    def read_from(self, positions: Mapping[TopicPartition, int]) -> None:
        """Read these and no others. What has been fetched and not yet taken is dropped."""
        self.assign(list(positions))
        for source, position in positions.items():
            self.seek(source, position)

    async def fetch(self, wait_ms: int, most: int | None = None) -> Fetched:
        """At most `most` records. Waits only if there are none."""
        with self.allowance.fetching():
            fetched: Fetched = await self.getmany(timeout_ms=wait_ms, max_records=most)
        return fetched

    async def up_to(
        self, ends: Positions | None = None, most: int | None = None
    ) -> AsyncIterator[Fetched]:
        """Fetch until past these offsets, by default the ends as of now. It may give some more."""
        ends = ends or await self.end_offsets(list(self.assignment()))
        while any([await self.position(source) < end for source, end in ends.items()]):
            # Transaction markers move the position without ending the wait, so that is short.
            yield await self.fetch(20, most)
            # Records that are already at hand come without a pause for other tasks.
            await asyncio.sleep(0)


async def read_topic(
    connection: Connection,
    topic: str,
    *,
    only: TopicPartition | None = None,
    last: int | None = None,
    follow: bool = False,
    cure: str | None = None,
    limits: RecordSettings | None = None,
) -> AsyncGenerator[tuple[int, list[Record]]]:
    """All that the topic holds now, in runs of records that each follow their partition's number.

    With `last`, it starts so many offsets before each partition's end. With `follow` it never ends.
    A missing topic counts as empty, unless there is a `cure` for the error to name. `limits` say
    how large a batch may be, if that is more than by default.
    """
    partitions = [only] if only else await connection.partitions_of(topic)
    if not partitions:
        if cure:
            raise BrokerError(f"There is no topic {topic}. {cure}")
        return
    allowance = Allowance([topic], limits)
    wait_ms = 1000 if follow else 100
    with connection.explaining_failures():
        async with Reader(connection, allowance, fetch_max_wait_ms=wait_ms) as reader:
            reader.assign(partitions)
            ends = await reader.end_offsets(partitions)
            if last is not None:
                reader.read_from({source: max(0, end - last) for source, end in ends.items()})
            async for fetched in _following(reader) if follow else reader.up_to(ends):
                for source, records in fetched.items():
                    yield source.partition, records


def records_in(connection: Connection, topic: str) -> AsyncIterator[Record]:
    """One by one, or nothing if there is no such topic."""
    return (record async for _, records in read_topic(connection, topic) for record in records)


async def written_so_far(connection: Connection, partitions: Sequence[TopicPartition]) -> Positions:
    """The ends, with the transactions that are open or whose markers are still on their way."""
    with connection.explaining_failures():
        async with Reader(connection, isolation_level="read_uncommitted") as reader:
            reader.assign(partitions)
            ends: Positions = await reader.end_offsets(partitions)
    return ends


async def oldest_held(connection: Connection, partitions: Sequence[TopicPartition]) -> Positions:
    """The offsets before which records have expired."""
    with connection.explaining_failures():
        async with Reader(connection) as reader:
            reader.assign(partitions)
            starts: Positions = await reader.beginning_offsets(partitions)
    return starts


async def _following(reader: Reader) -> AsyncIterator[Fetched]:
    while True:
        yield await reader.fetch(1000)
