"""Reads the topics that every worker holds whole: top rows, the catalogue and statuses."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from contextlib import suppress

from aiokafka import TopicPartition, errors

from nextevent.decoding import EventDecoder
from nextevent.errors import InputError
from nextevent.events import Listing
from nextevent.pipeline.population import Row, take_in_rows
from nextevent.runtime.engine import Engine
from nextevent.runtime.kafka.connection import plain_consumer
from nextevent.runtime.kafka.exchange import BASKETS, DESCRIPTION_PREFIX, ROW, ROW_PREFIX
from nextevent.runtime.kafka.internals import Record
from nextevent.runtime.kafka.topics import Layout
from nextevent.runtime.monitor import Monitor
from nextevent.state.codec import LISTING

log = logging.getLogger(__name__)
# Reading less often lets later versions of a row replace earlier ones unread.
_REST_SECONDS = 0.05
_MOST_RECORDS = 2048


class Broadcast:
    def __init__(self, engine: Engine, layout: Layout, on_progress: Callable[[], None]) -> None:
        self.is_caught_up = False
        """Whether it has read all that was there when it started."""
        self._engine, self._layout, self._on_progress = engine, layout, on_progress
        self.monitor = Monitor()
        self._decoder = EventDecoder(engine.settings.records)
        self._item_of: dict[bytes, str] = {}
        self._baskets: dict[bytes, int] = {}

    async def follow(self) -> None:
        """Runs until it is cancelled. After a failure it goes on from where it was."""
        names, counts = self._layout.names, self._layout.partitions_of
        topics = names.rows, names.catalogue, names.status
        positions = {TopicPartition(t, number): 0 for t in topics for number in range(counts[t])}
        while True:
            with suppress(errors.KafkaError):
                await self._read_on(positions)
            await asyncio.sleep(1)

    async def _read_on(self, positions: dict[TopicPartition, int]) -> None:
        names = self._layout.names
        takers = {names.rows: self._take_rows, names.catalogue: self._take_listings}
        takers[names.status] = self._take_statuses
        async with plain_consumer(self._engine.settings, fetch_max_wait_ms=1000) as consumer:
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
                    takers[topic](records)
                    self._on_progress()
                await asyncio.sleep(
                    _REST_SECONDS * (sum(map(len, fetched.values())) < _MOST_RECORDS)
                )

    def _take_statuses(self, records: Iterable[Record]) -> None:
        for key, value in {record.key or b"": record.value for record in records}.items():
            self.monitor.take(key, value)

    def _take_rows(self, records: Iterable[Record]) -> None:
        rows, described = [], []
        for key, value in {record.key or b"": record.value for record in records}.items():
            if key.startswith(DESCRIPTION_PREFIX):
                described.append(LISTING.decode(value))
            elif not key.startswith(ROW_PREFIX):
                self._baskets[key] = BASKETS.decode(value)
            elif value is not None:
                rows.append(ROW.decode(value))
                self._item_of[key] = rows[-1].item
            elif key in self._item_of:
                rows.append(Row(self._item_of.pop(key), 0, {}))
        engine = self._engine
        engine.ranker.catalogue.describe(described)
        take_in_rows(engine.population, engine.ranker.vocabulary, rows, sum(self._baskets.values()))

    def _take_listings(self, records: Iterable[Record]) -> None:
        updates: dict[str, Listing | None] = {}
        for record in records:
            if record.value is None:
                updates[(record.key or b"").decode(errors="replace")] = None
                continue
            try:
                updates |= {each.item: each for each in self._decoder.decode_listings(record.value)}
            except InputError:
                log.warning("passed over a bad catalogue record", extra={"offset": record.offset})
        self._engine.ranker.catalogue.update(updates)
