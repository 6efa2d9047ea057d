"""One partition, for as long as this worker owns it: its producer, its store and its shard."""

import asyncio
import copy
import logging
import shutil
import time
from collections.abc import Collection, Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import msgspec
from aiokafka import TopicPartition, errors

from nextevent.errors import CorruptStateError
from nextevent.formats.feeds import FeedDecoder
from nextevent.kinds import Kind
from nextevent.pipeline.population import Share
from nextevent.pipeline.totals import Totals
from nextevent.records import Emitted
from nextevent.runtime.engine import Engine
from nextevent.runtime.kafka import changelog, exchange, internals
from nextevent.runtime.kafka.changelog import CHECKPOINT, CHECKPOINT_KEY
from nextevent.runtime.kafka.intake import take_in
from nextevent.runtime.kafka.internals import Message, Record
from nextevent.runtime.kafka.outbox import Parcel, new_producer, send_all
from nextevent.runtime.kafka.topics import Layout, home_partition
from nextevent.runtime.monitor import Monitor, Reporter
from nextevent.runtime.shard import Shard
from nextevent.settings import milliseconds
from nextevent.state import codec
from nextevent.state.codec import Writes
from nextevent.state.purge import Purger
from nextevent.state.store import Store

log = logging.getLogger(__name__)
_json = msgspec.json.Encoder().encode
_LEAST_ROWS, _EVENTS_PER_ROW, _MOST_ROWS = 64, 16, 1000


def transactional_id(prefix: str, number: int) -> str:
    """The same for every owner of the partition, so that a new one fences the last."""
    return f"{prefix}.partition-{number}"


class Site(NamedTuple):
    """What a worker's partitions have in common."""

    engine: Engine
    layout: Layout
    kinds: Collection[Kind]
    monitor: Monitor
    address: str


class Partition:
    """After any failure, release it and acquire a new one: its memory may be ahead of Kafka."""

    def __init__(self, number: int, site: Site, folder: Path) -> None:
        engine, layout = site.engine, site.layout
        self.number = number
        self.inputs = [TopicPartition(topic, number) for topic in layout.names.inputs]
        self.progress_at = 0.0
        self.totals = Totals()
        """As of the last commit."""
        self.is_damaged = False
        self._engine, self._layout, self._site, self._folder = engine, layout, site, folder
        self._decoder = FeedDecoder(engine.settings.inputs)
        self._timeout = milliseconds(engine.settings.worker.session_timeout) / 1000
        self._producer = new_producer(
            engine.settings,
            transactional_id=transactional_id(engine.settings.kafka.prefix, number),
            transaction_timeout_ms=int(3000 * self._timeout),
        )
        self._row_allowance, self._reported, self._is_finishing = 0, b"", False
        self._store: Store | None = None
        self._purging: asyncio.Future[None] | None = None

    async def acquire(self) -> None:
        # Start the producer before restoring: that fences the last owner, so the changelog stops.
        await self._producer.start()
        try:
            await self._restore()
        except CorruptStateError:
            log.warning("the local store is damaged; rebuilding", extra={"partition": self.number})
            self._close_store()
            shutil.rmtree(self._folder)
            await self._restore()

    @property
    def positions(self) -> dict[TopicPartition, int]:
        return {p: self._checkpoint.positions.get(p.topic, 0) for p in self.inputs}

    @property
    def has_chores(self) -> bool:
        """Whether a commit would have work to do without any record."""
        return (
            bool(self.shard.population.unpublished)
            or self.shard.journal.has_chores
            or self.reporter.is_due
        )

    async def process(self, fetched: Mapping[str, list[Record]]) -> None:
        """Handle some records exactly once. This is the only place that commits."""
        # 1. Compute the outputs and the writes, in memory.
        parcels = self._compute(fetched)
        for topic, records in fetched.items():
            self._checkpoint.positions[topic] = records[-1].offset + 1
        writes = self.shard.take_writes() | {CHECKPOINT_KEY: CHECKPOINT.encode(self._checkpoint)}
        # 2. Send outputs, changelog and positions in one transaction.
        changes = Parcel(self._layout.names.changelog, self.number, list(writes.items()))
        async with asyncio.timeout(self._timeout):
            with internals.reporting_failure(self._producer):
                offset = await self._send([changes, *parcels])
                # 3. Commit. From here on the batch has happened, whatever befalls this process.
                await self._commit()
        # 4. Bring the local copy up to date, in one write.
        self._apply(writes | changelog.synced(self._checkpoint, offset))

    def purge_if_due(self) -> None:
        """Runs in a thread, while processing goes on."""
        if self._purging and self._purging.done():
            self._purging.result()
            self._purging = None
        if not self._purging and self._purger.is_due:
            purge = asyncio.to_thread(self._purger.purge, self._purger.erasures)
            self._purging = asyncio.ensure_future(purge)

    async def finish(self) -> None:
        """Before a clean stop: publish the totals, and get what was erased off the disk."""
        self._is_finishing = True
        try:
            await self.process({})
        except (errors.KafkaError, TimeoutError):
            return  # Memory may now be ahead of the store. The next owner does both.
        if self._purging:
            await self._purging
        if self._purger.is_needed:
            await asyncio.to_thread(self._purger.purge, self._purger.erasures)

    async def release(self) -> None:
        await internals.discard(self._producer)
        if self._purging:
            await asyncio.wait([self._purging])
        self._close_store()
        if self.is_damaged:
            shutil.rmtree(self._folder)

    def _compute(self, fetched: Mapping[str, list[Record]]) -> list[Parcel]:
        layout, shard, names = self._layout, self.shard, self._layout.names
        for record in fetched.get(names.handovers, ()):
            shard.receive(exchange.HANDOVER.decode(record.value))
        events = self.events_among(fetched)
        batch, forwards = take_in(events, self.number, layout, self._decoder)
        emitted = shard.process(batch)
        parcels = [*forwards, *self._outputs(emitted)]
        parcels += exchange.lesson_parcels(shard.lessons, layout)
        parcels += exchange.handover_parcels(shard.handovers, layout)
        parcels.append(exchange.description_parcel(shard.codes.news, layout))
        shard.lessons, shard.handovers = [], []
        for lesson in exchange.lessons_in(fetched.get(names.learned, ())):
            shard.population.learn(lesson)
        # Each topic in a transaction costs the broker, so what can wait goes out less often.
        self._row_allowance += len(batch.events) // _EVENTS_PER_ROW
        is_due = self.reporter.is_due or self._is_finishing
        most = (_LEAST_ROWS + self._row_allowance) * is_due if fetched else _MOST_ROWS
        self._row_allowance *= not most
        rows, baskets = shard.population.take_rows(most), shard.population.census.population.baskets
        parcels.append(exchange.row_parcel(rows, baskets, self.number, layout))
        return parcels + self._reports() if is_due else parcels

    def _reports(self) -> list[Parcel]:
        names, counts = self._layout.names, self._layout.partitions_of
        messages: dict[str, list[Message]] = {
            names.status: list(self.reporter.take_records().items())
        }
        if self._reported != (totals := _json(self.shard.summary())):
            self._reported, messages[names.totals] = totals, [(b"%d" % self.number, totals)]
        return [
            Parcel(topic, self.number % counts[topic], held) for topic, held in messages.items()
        ]

    def events_among(self, fetched: Mapping[str, list[Record]]) -> dict[str, list[Record]]:
        names = self._layout.names
        return {
            t: records
            for t, records in fetched.items()
            if t not in (names.learned, names.handovers)
        }

    async def _restore(self) -> None:
        store = self._store = Store(self._folder, self._engine.store_memory)
        self._checkpoint = await changelog.catch_up(
            self._engine.settings, self._layout, self.number, store, self.note_progress
        )
        site, count = self._site, self._layout.partitions
        self.shard = Shard(
            self._engine,
            store,
            site.kinds,
            Share(self.number, count),
            lambda subject: home_partition(subject, count) == self.number,
        )
        self.reporter = Reporter(site.monitor, self.number, site.address, self.shard.totals)
        self._purger = Purger(store, self.shard.erasures)
        self.totals = copy.deepcopy(self.shard.totals)
        if self.totals == Totals():
            self._reported = _json(self.shard.summary())

    def note_progress(self) -> None:
        self.progress_at = time.monotonic()

    async def _send(self, parcels: list[Parcel]) -> int:
        await self._producer.begin_transaction()
        return (await send_all(self._producer, parcels))[0]

    async def _commit(self) -> None:
        await self._producer.commit_transaction()

    def _apply(self, writes: Writes) -> None:
        assert self._store
        self._store.write(writes)
        self.totals = codec.TOTALS.decode(writes[codec.TOTALS_KEY])
        self.note_progress()

    def _outputs(self, emitted: Emitted) -> list[Parcel]:
        keys = map(str.encode, emitted.subjects)
        lines = chain.from_iterable(block[:-1].split(b"\n") for block in emitted.lines if block)
        names = self._layout.names
        messages: dict[str, list[Message]] = {
            names.recommendations: list(zip(keys, lines, strict=True)),
            names.accuracy: [(each.subject.encode(), _json(each)) for each in emitted.accuracy],
            names.rejected: [(each.origin.encode(), _json(each)) for each in emitted.rejected],
            names.flags: [(each.subject.encode(), _json(each)) for each in emitted.flags],
        }
        counts = self._layout.partitions_of
        return [
            Parcel(topic, self.number % counts[topic], held) for topic, held in messages.items()
        ]

    def _close_store(self) -> None:
        store, self._store = self._store, None
        if store:
            store.close()
