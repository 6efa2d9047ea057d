"""Reads the topics that every worker holds whole: top rows, the catalogue and statuses.

All three are compacted, and are read from their start into memory. No partition serves until they
have been caught up with once. After that, a worker's copy may lag a little. The catalogue is read
first, so that not even a list from half the rows can hold what it withholds.
"""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from functools import reduce
from operator import and_

from aiokafka import errors

from nextevent.core.population.shard import PopulationShard
from nextevent.core.population.view import PublishedRow
from nextevent.runtime.engine import Engine
from nextevent.runtime.kafka.client.reading import Fetched, Reader
from nextevent.runtime.kafka.exchange import rows as topic
from nextevent.runtime.kafka.exchange.catalogue_follower import CatalogueFollower
from nextevent.runtime.kafka.exchange.learning import SharedLearning
from nextevent.runtime.kafka.topics.topology import Topology
from nextevent.runtime.monitor import Monitor
from nextevent.state.codec import ROWS

# Reading less often lets later versions of a row replace earlier ones unread.
_REST_SECONDS = 0.05
_MOST_RECORDS = 2048


class Broadcast:
    def __init__(
        self,
        engine: Engine,
        topology: Topology,
        first_statistics: int,
        own_shards: Callable[[], Mapping[int, PopulationShard]],
        on_progress: Callable[[], None],
    ) -> None:
        """`on_progress` is called whenever it moves on while catching up."""
        self.is_caught_up = False
        """Whether it has read all that was there when it started."""
        self.first_statistics = engine.complete_statistics = first_statistics
        self.monitor = Monitor()
        self.learning = SharedLearning()
        self.catalogue = CatalogueFollower(engine, topology, on_progress)
        self._engine = engine
        self._topology = topology
        self._own_shards = own_shards
        self._on_progress = on_progress
        self._positions = dict.fromkeys(
            topology.sources(topology.names.rows, topology.names.status), 0
        )
        self._complete = dict.fromkeys(range(topology.partitions), first_statistics)
        """By partition: the statistics that are complete in its rows."""
        self._item_of: dict[bytes, str] = {}

    def jobs(self) -> list[Coroutine[None, None, None]]:
        """To run side by side until they are cancelled. The catalogue's may raise."""
        underlays = self.catalogue.send_underlays(lambda: 0 in self._own_shards())
        return [self.catalogue.follow(), underlays, self._follow()]

    async def _follow(self) -> None:
        """After a failure it goes on from where it was."""
        await self.catalogue.caught_up.wait()
        while True:
            with suppress(errors.KafkaError):
                await self._read_on()
            await asyncio.sleep(1)

    async def _read_on(self) -> None:
        async with Reader(self._topology.connection, fetch_max_wait_ms=1000) as reader:
            reader.read_from(self._positions)
            if not self.is_caught_up:
                async for fetched in reader.up_to(most=_MOST_RECORDS):
                    self._take(fetched)
                self.is_caught_up = True
            while True:
                self._take(await reader.fetch(1000, _MOST_RECORDS))
                await asyncio.sleep(_REST_SECONDS)

    def _take(self, fetched: Fetched) -> None:
        rows: dict[bytes, bytes | None] = {}
        for source, records in fetched.items():
            self._positions[source] = records[-1].offset + 1
            latest = {record.key or b"": record.value for record in records}
            if source.topic == self._topology.names.rows:
                rows |= latest
            else:
                for key, value in latest.items():
                    self.monitor.take(key, value)
        if rows:
            self._take_rows(rows)
        if fetched and not self.is_caught_up:
            self._on_progress()

    def _take_rows(self, latest: Mapping[bytes, bytes | None]) -> None:
        copy = self._engine.copy
        rows = []
        side_tables = {}
        for key, value in latest.items():
            if key.startswith(ROWS) and value is not None:
                top_row = topic.ROW.decode(value)
                rows.append(top_row)
                self._item_of[key] = top_row.item
            elif key in self._item_of:
                # A tombstone has only the hashed key, so the item comes from the row it deletes.
                rows.append(PublishedRow(self._item_of.pop(key), 0))
            elif key.startswith(topic.BASKETS_PREFIX):
                copy.baskets[_partition_in(key)] = topic.NUMBER.decode(value) if value else 0
            elif key.startswith(topic.SUM_TOTALS_PREFIX) and value:
                copy.sum_totals[_partition_in(key)] = topic.SUM_TOTALS.decode(value)
            elif key.startswith(topic.LEARNED_PREFIX) and value:
                self.learning.heard[_partition_in(key)] = value
            elif key.startswith(topic.COMPLETE_PREFIX):
                complete = topic.NUMBER.decode(value) if value else self.first_statistics
                self._complete[_partition_in(key)] = complete
            elif key.startswith(topic.SIDE_TABLE_PREFIX):
                side_tables[key.removeprefix(topic.SIDE_TABLE_PREFIX)] = value
        self._engine.domain.take_published(self._engine.toolkit, side_tables)
        copy.update(rows, self._own_shards())
        self._engine.complete_statistics = reduce(and_, self._complete.values())


def _partition_in(key: bytes) -> int:
    return int.from_bytes(key[1:])
