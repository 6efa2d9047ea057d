"""What all workers of a pipeline must agree on: the format, partitions, counts and settings.

The manifest topic has one partition and is never compacted. The first record under each key counts,
so agreeing needs no lock, and the answer never changes. It also notes which topics nextevent
created, and whether a restore is unfinished.
"""

import asyncio
from collections.abc import Iterable, Mapping
from typing import TypeVar

import msgspec
from aiokafka import AIOKafkaProducer, TopicPartition

from nextevent.core.population.statistic import SUPPORTS
from nextevent.errors import StateError
from nextevent.runtime.kafka.client.connection import (
    Connection,
    client_options,
    explaining_failures,
    plain_consumer,
)

T = TypeVar("T")

LAYOUT_KEY = b"manifest"
POPULATION_KEY = b"population"
RESTORE_BEGUN_KEY = b"restore-begun"
RESTORE_ENDED_KEY = b"restore-ended"
CREATED_PREFIX = b"created "


class Layout(msgspec.Struct):
    format: int
    """That of the release that began the pipeline."""
    partitions: int = 0


class Population(msgspec.Struct):
    kinds: list[int]
    """The numbers of the statistics that the pipeline began with."""
    unit: str

    @property
    def mask(self) -> int:
        return sum(1 << number for number in set(self.kinds)) | SUPPORTS if self.kinds else 0


class Manifest:
    """The records as they stood when last read. Every method that waits may raise BrokerError."""

    def __init__(self, connection: Connection, topic: str) -> None:
        self.records: dict[bytes, bytes] = {}
        self._connection = connection
        self._topic = topic

    async def read(self) -> None:
        """Raises StateError if the topic holds another program's records."""
        partition = TopicPartition(self._topic, 0)
        self.records = {}
        with explaining_failures(self._connection):
            async with plain_consumer(self._connection) as consumer:
                consumer.assign([partition])
                end = (await consumer.end_offsets([partition]))[partition]
                while await consumer.position(partition) < end:
                    for record in (await consumer.getmany(timeout_ms=50)).get(partition, ()):
                        self.records.setdefault(record.key or b"", record.value or b"")
        if self.records and LAYOUT_KEY not in self.records:
            raise self._foreign()

    async def propose(self, proposals: Mapping[bytes, object]) -> None:
        """Write those whose keys have no record yet. Another worker's may still come first."""
        new = {key: value for key, value in proposals.items() if key not in self.records}
        if not new:
            return
        with explaining_failures(self._connection):
            async with AIOKafkaProducer(**client_options(self._connection), acks="all") as producer:
                sent = [
                    await producer.send(self._topic, msgspec.json.encode(value), key, partition=0)
                    for key, value in new.items()
                ]
                await asyncio.gather(*sent)
        await self.read()

    async def until_written(self, key: bytes) -> None:
        """Waits for as long as it takes."""
        with explaining_failures(self._connection):
            async with plain_consumer(self._connection, fetch_max_wait_ms=1000) as consumer:
                consumer.assign([TopicPartition(self._topic, 0)])
                async for record in consumer:
                    if record.key == key:
                        return

    def get(self, key: bytes, kind: type[T]) -> T | None:
        try:
            return (
                msgspec.json.decode(self.records[key], type=kind) if key in self.records else None
            )
        except msgspec.DecodeError:
            raise self._foreign() from None

    @property
    def is_half_restored(self) -> bool:
        return RESTORE_BEGUN_KEY in self.records and RESTORE_ENDED_KEY not in self.records

    def _foreign(self) -> StateError:
        return StateError(f"{self._topic} is not nextevent's. Choose another --prefix.")


def created_records(topics: Iterable[str]) -> dict[bytes, object]:
    return {CREATED_PREFIX + topic.encode(): True for topic in sorted(topics)}


def created_topics(keys: Iterable[bytes]) -> set[str]:
    return {k.removeprefix(CREATED_PREFIX).decode() for k in keys if k.startswith(CREATED_PREFIX)}
