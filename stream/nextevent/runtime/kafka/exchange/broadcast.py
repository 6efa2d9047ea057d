"""Reads the topics that every worker holds whole: top rows, the catalogue and statuses.

All three are compacted, and are read from their start into memory. No partition serves until they
have been caught up with once. After that, a worker's copy may lag a little. The catalogue is read
first, so that not even a list from half the rows can hold what it withholds.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import reduce
from operator import and_

from aiokafka import AIOKafkaConsumer, TopicPartition, errors

from nextevent.core.decoding import EventDecoder
from nextevent.core.population.shard import PopulationShard
from nextevent.core.population.view import PublishedRow
from nextevent.runtime.engine import Engine
from nextevent.runtime.kafka.client import internals
from nextevent.runtime.kafka.client.connection import Connection, plain_consumer
from nextevent.runtime.kafka.client.decompression import Allowance
from nextevent.runtime.kafka.client.internals import Record
from nextevent.runtime.kafka.client.outbox import OutgoingRecords, new_producer, send_all
from nextevent.runtime.kafka.exchange.learning import SharedLearning
from nextevent.runtime.kafka.exchange.records import (
    BASKETS_PREFIX,
    COMPLETE_PREFIX,
    DESCRIPTION_PREFIX,
    LEARNED_PREFIX,
    NUMBER,
    ROW,
    ROW_PREFIX,
    SUM_TOTALS,
    SUM_TOTALS_PREFIX,
    decode_description,
)
from nextevent.runtime.kafka.topics.catalogue import CatalogueTopic
from nextevent.runtime.kafka.topics.topology import Topology
from nextevent.runtime.monitor import Monitor

log = logging.getLogger(__name__)
# Reading less often lets later versions of a row replace earlier ones unread.
_REST_SECONDS = 0.05
_MOST_RECORDS = 2048
_MOST_SENT = 8192
_FETCH_MS = 250
_SECONDS_BETWEEN_UNDERLAYS = 0.5
_SEND_SECONDS = 10


class Broadcast:
    def __init__(
        self,
        engine: Engine,
        connection: Connection,
        topology: Topology,
        decoder: EventDecoder,
        first_statistics: int,
        own_shards: Callable[[], Mapping[int, PopulationShard]],
    ) -> None:
        self.is_caught_up = False
        """Whether it has read all that was there when it started."""
        self._engine = engine
        self._topology = topology
        self._progress_at = 0.0
        self._first_statistics = engine.complete_statistics = first_statistics
        self._complete: dict[int, int] = {}
        self.monitor = Monitor()
        self._own_shards = own_shards
        self._catalogue = _CatalogueFollower(engine, connection, topology, decoder)
        self.catalogue_topic = self._catalogue.topic
        self._connection = connection
        self._item_of: dict[bytes, str] = {}
        self.learning = SharedLearning()

    @property
    def progress_at(self) -> float:
        """When it last moved on, while catching up."""
        return max(self._progress_at, self._catalogue.progress_at)

    async def follow(self) -> None:
        """Runs until it is cancelled, or until the catalogue's follower raises."""
        tasks = [asyncio.create_task(job) for job in (self._catalogue.follow(), self._follow())]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def send_underlays(self) -> None:
        """Runs until it is cancelled."""
        await self._catalogue.send_underlays(lambda: self.is_caught_up and 0 in self._own_shards())

    async def _follow(self) -> None:
        """After a failure it goes on from where it was."""
        names = self._topology.names
        counts = self._topology.partitions_of
        topics = names.rows, names.status
        positions = {TopicPartition(t, number): 0 for t in topics for number in range(counts[t])}
        await self._catalogue.caught_up.wait()
        while True:
            with suppress(errors.KafkaError):
                await self._read_on(positions)
            await asyncio.sleep(1)

    async def _read_on(self, positions: dict[TopicPartition, int]) -> None:
        names = self._topology.names
        handlers = {
            names.rows: self._apply_rows,
            names.status: self._apply_statuses,
        }
        async with plain_consumer(self._connection, fetch_max_wait_ms=1000) as consumer:
            consumer.assign(list(positions))
            for partition, position in positions.items():
                consumer.seek(partition, position)
            ends = await consumer.end_offsets(list(positions))
            while True:
                if not self.is_caught_up:
                    behind = [await consumer.position(p) < end for p, end in ends.items()]
                    self.is_caught_up = not any(behind)
                wait = 1000 if self.is_caught_up else 20
                fetched = await consumer.getmany(timeout_ms=wait, max_records=_MOST_RECORDS)
                by_topic: dict[str, list[Record]] = {}
                for partition, records in fetched.items():
                    positions[partition] = records[-1].offset + 1
                    by_topic.setdefault(partition.topic, []).extend(records)
                for topic, records in by_topic.items():
                    handlers[topic](records)
                if fetched and not self.is_caught_up:
                    self._progress_at = time.monotonic()
                is_full = sum(map(len, fetched.values())) >= _MOST_RECORDS
                await asyncio.sleep(0 if is_full and not self.is_caught_up else _REST_SECONDS)

    def _apply_statuses(self, records: Iterable[Record]) -> None:
        for key, value in _latest_by_key(records).items():
            self.monitor.take(key, value)

    def _apply_rows(self, records: Iterable[Record]) -> None:
        copy = self._engine.copy
        rows = []
        described = {}
        for key, value in _latest_by_key(records).items():
            if key.startswith(ROW_PREFIX) and value is not None:
                top_row = ROW.decode(value)
                rows.append(top_row)
                self._item_of[key] = top_row.item
            elif key in self._item_of:
                # A tombstone has only the hashed key, so the item comes from the row it deletes.
                rows.append(PublishedRow(self._item_of.pop(key), 0))
            elif key.startswith(BASKETS_PREFIX):
                copy.baskets[_partition_in(key)] = NUMBER.decode(value) if value else 0
            elif key.startswith(SUM_TOTALS_PREFIX) and value:
                copy.sum_totals[_partition_in(key)] = SUM_TOTALS.decode(value)
            elif key.startswith(LEARNED_PREFIX) and value:
                self.learning.heard[_partition_in(key)] = value
            elif key.startswith(COMPLETE_PREFIX):
                number = _partition_in(key)
                self._complete[number] = NUMBER.decode(value) if value else self._first_statistics
            elif key.startswith(DESCRIPTION_PREFIX):
                described[key] = decode_description(key, value)
        engine = self._engine
        engine.names.take_published(described)
        copy.update(rows, self._own_shards())
        numbers = range(self._topology.partitions)
        complete = (self._complete.get(number, self._first_statistics) for number in numbers)
        engine.complete_statistics = reduce(and_, complete)


class _CatalogueFollower:
    """Keeps the engine's catalogue equal to the topic, and puts the file's changes there.

    A worker knows only what it has read from the topic, even of its own file. It compares that file
    with the filed rows once it has read to the topic's end, so of several workers with one file the
    first stores a change, and the others find nothing new. The owner of partition 0 also writes the
    underlays and traces that other producers leave out: see `catalogue`.
    """

    def __init__(
        self, engine: Engine, connection: Connection, topology: Topology, decoder: EventDecoder
    ) -> None:
        name = topology.names.catalogue
        self.topic = CatalogueTopic(name, decoder)
        self.caught_up = asyncio.Event()
        """Set once it has all that the topic and the file held when it started."""
        self.progress_at = 0.0
        """When it last moved on, while catching up."""
        self._engine = engine
        self._connection = connection
        self._allowance = Allowance([name])
        self._partitions = [TopicPartition(name, n) for n in range(topology.partitions_of[name])]

    async def follow(self) -> None:
        """Runs until it is cancelled. After a failure it goes on from where it was.

        Raises if a guard matches nothing, or if it has a file and may not write to the topic.
        """
        while True:
            try:
                await self._read_on()
            except errors.TopicAuthorizationFailedError:
                raise
            except (errors.KafkaError, TimeoutError) as error:
                log.warning("lost the catalogue topic", extra={"cause": type(error).__name__})
            await asyncio.sleep(1)

    async def send_underlays(self, is_responsible: Callable[[], bool]) -> None:
        """Runs until it is cancelled.

        They need no transaction, since one that is late or repeated does no harm.
        """
        topic = self.topic
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_UNDERLAYS)
            if is_responsible() and (lacking := topic.lacking_underlays(_MOST_SENT)):
                try:
                    await self._send(topic.underlays_for(lacking))
                except (errors.KafkaError, TimeoutError) as error:
                    cause = type(error).__name__
                    log.warning("cannot write to the catalogue topic", extra={"cause": cause})
                    await asyncio.sleep(_SEND_SECONDS)
                else:
                    topic.note_sent(lacking)

    async def _read_on(self) -> None:
        file = self._engine.catalogue_file
        async with plain_consumer(self._connection, fetch_max_wait_ms=1000) as consumer:
            consumer.assign(self._partitions)
            for partition in self._partitions:
                consumer.seek(partition, self.topic.read_to.get(partition.partition, 0))
            while True:
                if file.has_news or not self.caught_up.is_set():
                    await self._read_to_the_end(consumer)
                    await self._store_the_file()
                    await self._read_to_the_end(consumer)
                    self.caught_up.set()
                await self._read(consumer, _FETCH_MS)
                file.look()

    async def _read_to_the_end(self, consumer: AIOKafkaConsumer) -> None:
        for partition, end in (await consumer.end_offsets(self._partitions)).items():
            while await consumer.position(partition) < end:
                await self._read(consumer, 20)

    async def _read(self, consumer: AIOKafkaConsumer, wait_ms: int) -> None:
        with self._allowance.fetching():
            fetched = await consumer.getmany(timeout_ms=wait_ms, max_records=_MOST_RECORDS)
        for partition, records in fetched.items():
            self._engine.catalogue.take(self.topic.take(partition.partition, records))
            self._note_progress()
        # Records that are already at hand are given without a pause.
        await asyncio.sleep(0)

    async def _store_the_file(self) -> None:
        with self._engine.catalogue_file.storing() as changes:
            for start in range(0, len(changes), _MOST_SENT):
                await self._send(self.topic.records_for(changes[start : start + _MOST_SENT]))
                self._note_progress()

    async def _send(self, outgoing: list[OutgoingRecords]) -> None:
        producer = new_producer(self._connection)
        try:
            async with asyncio.timeout(_SEND_SECONDS):
                await producer.start()
                await send_all(producer, outgoing)
        finally:
            await internals.discard(producer)

    def _note_progress(self) -> None:
        if not self.caught_up.is_set():
            self.progress_at = time.monotonic()


def _partition_in(key: bytes) -> int:
    return int.from_bytes(key[1:])


def _latest_by_key(records: Iterable[Record]) -> dict[bytes, bytes | None]:
    return {record.key or b"": record.value for record in records}
