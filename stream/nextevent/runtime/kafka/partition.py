"""One partition, for as long as this worker owns it: its producer, its store and its shard.

A batch's outputs, state changes and input positions commit in one Kafka transaction, so each record
takes effect exactly once. The local store is written only after the commit: it may be behind the
changelog, but never ahead. Every owner uses the same transactional id, so a new owner fences the
last.
"""

import asyncio
import copy
import logging
import shutil
import time
from collections.abc import Callable, Collection, Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import msgspec
from aiokafka import TopicPartition, errors

from nextevent.errors import CorruptStateError
from nextevent.evaluation.totals import Totals
from nextevent.formats.feeds import FeedDecoder
from nextevent.population.shard import Placement
from nextevent.population.statistic import Statistic
from nextevent.records import Emitted
from nextevent.runtime.engine import Engine
from nextevent.runtime.kafka import changelog, exchange, internals
from nextevent.runtime.kafka.changelog import CHECKPOINT, CHECKPOINT_KEY
from nextevent.runtime.kafka.connection import Connection
from nextevent.runtime.kafka.intake import decode_and_route
from nextevent.runtime.kafka.internals import Message, Record
from nextevent.runtime.kafka.outbox import OutgoingRecords, new_producer, send_all
from nextevent.runtime.kafka.topics import Topology, home_partition
from nextevent.runtime.monitor import Monitor, Reporter
from nextevent.runtime.shard import Shard
from nextevent.state import codec
from nextevent.state.codec import Writes
from nextevent.state.purge import Purger
from nextevent.state.store import Store

log = logging.getLogger(__name__)
_json = msgspec.json.Encoder().encode
# Top rows in one commit. Under load: the least, and one more for every so many events.
_LEAST_ROWS = 64
_EVENTS_PER_ROW = 16
# With no records to handle: the most.
_MOST_ROWS = 1000


def transactional_id(prefix: str, number: int) -> str:
    """The same for every owner of the partition, so that a new one fences the last."""
    return f"{prefix}.partition-{number}"


class WorkerContext(NamedTuple):
    """What a worker's partitions have in common."""

    engine: Engine
    connection: Connection
    topology: Topology
    statistics: Collection[Statistic]
    monitor: Monitor
    address: str
    session_ms: int
    new_decoder: Callable[[], FeedDecoder]


class Partition:
    """After any failure, release it and acquire a new one: its memory may be ahead of Kafka."""

    def __init__(self, number: int, context: WorkerContext, folder: Path) -> None:
        engine = context.engine
        topology = context.topology
        self.number = number
        self.inputs = [TopicPartition(topic, number) for topic in topology.names.inputs]
        self.progress_at = 0.0
        self.totals = Totals()
        """As of the last commit."""
        self.is_damaged = False
        self._engine = engine
        self._topology = topology
        self._context = context
        self._folder = folder
        self._decoder = context.new_decoder()
        self._timeout = context.session_ms / 1000
        self._producer = new_producer(
            context.connection,
            transactional_id=transactional_id(context.connection.kafka.prefix, number),
            transaction_timeout_ms=int(3000 * self._timeout),
        )
        self._row_allowance = 0
        self._reported_totals = b""
        self._is_finishing = False
        self._store: Store | None = None
        self._purging: asyncio.Future[None] | None = None

    async def acquire(self) -> None:
        """Fence the last owner and restore the store. Takes as long as the changelog needs."""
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
    def has_pending_work(self) -> bool:
        """Whether a commit would have work to do without any record."""
        return (
            bool(self.shard.population.unpublished)
            or self.shard.journal.has_pending_work
            or self.reporter.is_due
        )

    async def process(self, fetched: Mapping[str, list[Record]]) -> None:
        """Handle some records exactly once. This is the only place that commits.

        Blocks the event loop while it computes, then waits up to the session timeout for the
        broker. After KafkaError or TimeoutError, only the changelog knows whether it committed.
        """
        # 1. Compute the outputs and the writes, in memory.
        outgoing = self._compute(fetched)
        for topic, records in fetched.items():
            self._checkpoint.positions[topic] = records[-1].offset + 1
        writes = self.shard.take_writes() | {CHECKPOINT_KEY: CHECKPOINT.encode(self._checkpoint)}
        # 2. Send outputs, changelog and positions in one transaction.
        changes = OutgoingRecords(self._topology.names.changelog, self.number, list(writes.items()))
        async with asyncio.timeout(self._timeout):
            with internals.reporting_failure(self._producer):
                offset = await self._send(changes, outgoing)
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
        """Let go without committing. Waits for a running purge, and deletes a damaged store."""
        await internals.discard(self._producer)
        if self._purging:
            await asyncio.wait([self._purging])
        self._close_store()
        if self.is_damaged:
            shutil.rmtree(self._folder)

    def _compute(self, fetched: Mapping[str, list[Record]]) -> list[OutgoingRecords]:
        """Apply the records to the shard, in memory, and return all that must be sent."""
        shard = self.shard
        topology = self._topology
        names = topology.names

        # Receive subjects that were merged into ours, before any events that may concern them.
        for record in fetched.get(names.handovers, ()):
            shard.receive(exchange.HANDOVER.decode(record.value))

        # Handle our own subjects' events, and forward the rest.
        events = self.events_among(fetched)
        batch, forwarded = decode_and_route(events, self.number, topology, self._decoder)
        emitted = shard.process(batch)
        outgoing = [*forwarded, *self._outputs(emitted)]

        # Pass on what those events left for other partitions.
        outgoing += exchange.count_update_records(shard.unsent_updates, topology)
        outgoing += exchange.handover_records(shard.unsent_handovers, topology)
        outgoing.append(exchange.description_records(shard.descriptions.unstored, topology))
        shard.unsent_updates = []
        shard.unsent_handovers = []

        # Apply the count updates that were sent to this partition's share of the population.
        for update in exchange.decode_count_updates(fetched.get(names.learned, ())):
            shard.population.apply(update)

        # Each topic in a transaction costs the broker, so top rows and reports go out less often.
        self._row_allowance += len(batch.events) // _EVENTS_PER_ROW
        is_report_due = self.reporter.is_due or self._is_finishing
        outgoing.append(self._take_top_rows(is_idle=not fetched, is_report_due=is_report_due))
        if is_report_due:
            outgoing += self._take_reports()
        return outgoing

    def _take_top_rows(self, *, is_idle: bool, is_report_due: bool) -> OutgoingRecords:
        """Changed top rows: many when idle, and under load only beside a report."""
        if is_idle:
            most = _MOST_ROWS
        elif is_report_due:
            most = _LEAST_ROWS + self._row_allowance
        else:
            most = 0
        if most:
            self._row_allowance = 0
        top_rows = self.shard.population.take_rows(most)
        baskets = self.shard.population.counts.view.baskets
        return exchange.row_records(top_rows, baskets, self.number, self._topology)

    def _take_reports(self) -> list[OutgoingRecords]:
        """The status for the dashboards, and the totals if they have changed."""
        names = self._topology.names
        messages: dict[str, list[Message]] = {
            names.status: list(self.reporter.take_records().items())
        }
        totals = _json(self.shard.summary())
        if totals != self._reported_totals:
            self._reported_totals = totals
            messages[names.totals] = [(b"%d" % self.number, totals)]
        return self._addressed(messages)

    def _addressed(self, messages: Mapping[str, list[Message]]) -> list[OutgoingRecords]:
        """To one partition of each topic, always the same, so that a subject's stay in order."""
        counts = self._topology.partitions_of
        return [
            OutgoingRecords(topic, self.number % counts[topic], held)
            for topic, held in messages.items()
        ]

    def events_among(self, fetched: Mapping[str, list[Record]]) -> dict[str, list[Record]]:
        """The records that hold events, as opposed to count updates and merged subjects."""
        names = self._topology.names
        return {
            t: records
            for t, records in fetched.items()
            if t not in (names.learned, names.handovers)
        }

    async def _restore(self) -> None:
        store = self._store = Store(self._folder, self._engine.store_memory)
        self._checkpoint = await changelog.catch_up(
            self._context.connection, self._topology, self.number, store, self.note_progress
        )
        context = self._context
        count = self._topology.partitions
        self.shard = Shard(
            self._engine,
            store,
            context.statistics,
            Placement(self.number, count),
            lambda subject: home_partition(subject, count) == self.number,
        )
        self.reporter = Reporter(context.monitor, self.number, context.address, self.shard.totals)
        self._purger = Purger(store, self.shard.erasures)
        self.totals = copy.deepcopy(self.shard.totals)
        if self.totals == Totals():
            self._reported_totals = _json(self.shard.summary())

    def note_progress(self) -> None:
        self.progress_at = time.monotonic()

    async def _send(self, changes: OutgoingRecords, outgoing: list[OutgoingRecords]) -> int:
        """Begin the transaction and send it all. Returns the offset of the checkpoint."""
        await self._producer.begin_transaction()
        changelog_offset, *_ = await send_all(self._producer, [changes, *outgoing])
        return changelog_offset

    async def _commit(self) -> None:
        await self._producer.commit_transaction()

    def _apply(self, writes: Writes) -> None:
        assert self._store
        self._store.write(writes)
        self.totals = codec.TOTALS.decode(writes[codec.TOTALS_KEY])
        self.note_progress()

    def _outputs(self, emitted: Emitted) -> list[OutgoingRecords]:
        keys = map(str.encode, emitted.subjects)
        lines = chain.from_iterable(
            block.removesuffix(b"\n").split(b"\n") for block in emitted.lines if block
        )
        names = self._topology.names
        messages: dict[str, list[Message]] = {
            names.recommendations: list(zip(keys, lines, strict=True)),
            names.accuracy: [(each.subject.encode(), _json(each)) for each in emitted.accuracy],
            names.rejected: [(each.origin.encode(), _json(each)) for each in emitted.rejected],
            names.flags: [(each.subject.encode(), _json(each)) for each in emitted.flags],
        }
        return self._addressed(messages)

    def _close_store(self) -> None:
        store = self._store
        self._store = None
        if store:
            store.close()
