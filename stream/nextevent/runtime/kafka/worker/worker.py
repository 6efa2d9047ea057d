"""The worker: rounds of fetch, compute and commit over the partitions that the group assigns.

A round's outputs, changes of state and input positions commit in one transaction, so each record
takes effect exactly once. The order is written down in `_commit`.
If a commit fails, every partition is dropped with all that it holds in memory: see `ownership`.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from aiokafka import TopicPartition, errors

from nextevent.core.decoding import EventDecoder
from nextevent.core.population.shard import PopulationShard
from nextevent.errors import BrokerError, CorruptStateError
from nextevent.runtime.embedded.warm_up import warm_up
from nextevent.runtime.engine import Engine
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.runtime.kafka.client.decompression import Allowance
from nextevent.runtime.kafka.client.internals import Record, shorten_transaction_backoff
from nextevent.runtime.kafka.client.outbox import merge_by_partition
from nextevent.runtime.kafka.commits.claim import Claimant
from nextevent.runtime.kafka.commits.writer import worker_stem
from nextevent.runtime.kafka.exchange.broadcast import Broadcast
from nextevent.runtime.kafka.exchange.count_updates import CountUpdateReader
from nextevent.runtime.kafka.topics.ids import TopicIds
from nextevent.runtime.kafka.topics.topology import Topology
from nextevent.runtime.kafka.worker.group import Group
from nextevent.runtime.kafka.worker.inputs import Inputs
from nextevent.runtime.kafka.worker.intake import topic_decoders
from nextevent.runtime.kafka.worker.ownership import Ownership
from nextevent.runtime.kafka.worker.partition import Partition, Round, WorkerContext
from nextevent.runtime.kafka.worker.schema_wait import SchemaWait, schemas_for
from nextevent.runtime.metrics import Metrics
from nextevent.settings import milliseconds

log = logging.getLogger(__name__)

Fetched = Mapping[TopicPartition, list[Record]]

_FETCH_SECONDS = 0.1
_TICK_SECONDS = 0.5
_IDLE_SECONDS = 0.25
_SECONDS_BETWEEN_ID_CHECKS = 2.0
_LIST_ITEMS_PER_ROUND = 8192 * 5
# Count updates wait for a tick. Trends go stale with the events, however fast those come.
_RECORDS_BETWEEN_TREND_UPDATES = 256
_MOST_RECORDS_WITH_TRENDS = 512
# Requests are answered between two partitions' work, if that has taken so long.
_MOST_SECONDS_UNBROKEN = 0.01
# Rejoining cannot cure these.
_FATAL_ERRORS = (
    errors.MessageSizeTooLargeError,
    errors.RecordListTooLargeError,
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
    errors.InconsistentGroupProtocolError,
    errors.InvalidSessionTimeoutError,
)


class Worker:
    """`run` returns after `stop`, and raises on a bug or a failed write, before committing more."""

    def __init__(
        self, engine: Engine, topology: Topology, first_statistics: int, state: Path, address: str
    ) -> None:
        settings = engine.settings
        connection = Connection(settings.kafka, settings.security)
        session_ms = milliseconds(settings.worker.session_timeout)
        self.engine = engine
        self.address = address
        self.metrics = Metrics(lambda: self.why_unhealthy() is None)
        self._settings = settings.worker
        self._records_per_round = max(1, _LIST_ITEMS_PER_ROUND // settings.ranking.top)
        self._records_since_updates = 0
        self._topology = topology
        schemas = schemas_for(settings)
        decoders = topic_decoders(settings, topology.names, schemas)
        self._schema_wait = SchemaWait(schemas, decoders, self.metrics) if schemas else None
        warm_up(settings)
        shorten_transaction_backoff()

        decoder = EventDecoder(settings.records)
        self._broadcast = Broadcast(
            engine, connection, topology, decoder, first_statistics, self._own_shards
        )
        self.monitor = self._broadcast.monitor
        self.catalogue_topic = self._broadcast.catalogue_topic
        stem = worker_stem(settings.kafka.prefix, state)
        claimant = Claimant(connection, topology, session_ms / 1000, stem)
        context = WorkerContext(
            engine,
            claimant,
            first_statistics,
            self.monitor,
            address,
            decoders,
            self._broadcast.learning,
        )
        self._group = Group(connection, session_ms, self._on_assigned)
        allowance = Allowance(topology.names.events, settings.records)
        self._inputs = Inputs(connection, topology.names.learned, allowance)
        self._topic_ids = TopicIds(connection)
        self._ids_checked_at = 0.0
        folder = state / settings.kafka.prefix
        self._owned = Ownership(context, folder, self._ask_the_group, self.metrics.forget_partition)
        self.active = self._owned.active

        self._reading_for: object = None
        """What decided which inputs are being read. When it changes, so must they."""
        self._waits: dict[int, list[float]] = defaultdict(list)
        """By partition: how many milliseconds each event since the last tick took."""
        self._committed_positions: dict[TopicPartition, int] = {}
        self._in_group = False
        self._stopping = False
        now = time.monotonic()
        self._in_group_at = now
        self._tick_at = now
        self._event_at = now
        self._stuck_since: dict[int, float] = {}
        """By assigned partition: when it last made progress, across failures."""

    def stop(self) -> None:
        self._stopping = True

    def why_unhealthy(self) -> str | None:
        now = time.monotonic()
        limit = milliseconds(self._settings.stall_timeout) / 1000
        if now - self._in_group_at >= limit:
            return f"No contact with the group for {now - self._in_group_at:.0f} s."
        wait = self._schema_wait
        if wait and wait.refused_since is not None and now - wait.refused_since >= limit:
            return f"No schema for {now - wait.refused_since:.0f} s. {self.metrics.waiting}"
        claimed = {partition.number: partition for partition in self._owned.being_claimed()}
        for number, since in self._stuck_since.items():
            if partition := claimed.get(number):
                since = max(since, partition.progress_at, self._broadcast.progress_at)
            if now - since >= limit:
                return f"Partition {number} is stuck for {now - since:.0f} s."
        return None

    def why_not_ready(self) -> str | None:
        if self._stopping:
            return "Stopping."
        if self._owned.assigned is None or not self._in_group:
            return "Joining the group."
        if waiting := self._owned.assigned - self.active.keys():
            return f"Restoring partitions {sorted(waiting)}."
        if not all(partition.shard.can_serve for partition in self.active.values()):
            return "Counting the population."
        return None

    async def run(self) -> None:
        background: list[asyncio.Task[None]] = []
        try:
            await self._inputs.start()
            await self._group.join(self._topology.names.inputs)
            jobs = self._maintain(), self._broadcast.follow(), self._broadcast.send_underlays()
            background = [asyncio.create_task(job) for job in jobs]
            while not self._stopping:
                started = time.monotonic()
                await self._round()
                for ended in filter(asyncio.Task.done, background):
                    ended.result()
                await asyncio.sleep(started + self._settings.commit_ms / 1000 - time.monotonic())
            await self._finish()
        except _FATAL_ERRORS as error:
            raise BrokerError(
                f"The broker refused this worker ({type(error).__name__}). "
                "docs/operations.md lists the permissions and limits that it needs."
            ) from None
        finally:
            self._stopping = True
            for task in background:
                task.cancel()
            if background:
                await asyncio.wait(background, timeout=1)
            await self._drop_all()
            await self._inputs.close()
            await self._topic_ids.aclose()
            await self._group.leave()

    async def _round(self) -> None:
        try:
            await self._follow_assignment()
            fetched = await self._fetch()
            now = time.monotonic()
            if any(source.topic != self._topology.names.learned for source in fetched):
                self._event_at = now
            due = self._what_is_due(now, sum(map(len, fetched.values())))
            if due.is_tick:
                self._tick_at = now
                self._note_positions()
                if self.active and self._owned.is_settled:
                    self._broadcast.learning.average_in(self.active)
            await self._commit(fetched, due)
            if due.is_tick:
                self._committed_positions = self._positions()
            await self._owned.close_released()
        except (errors.KafkaError, TimeoutError, CorruptStateError) as error:
            await self._drop_all()
            self._owned.renew_writer()
            self._ask_the_group(error)

    @property
    def _counts_trends(self) -> bool:
        return any(self.engine.statistics & each.bit for each in self.engine.domain.declared.sums)

    def _what_is_due(self, now: float, records: int) -> Round:
        is_tick = now - self._tick_at >= _TICK_SECONDS
        self._records_since_updates += records
        are_trends_old = self._records_since_updates >= _RECORDS_BETWEEN_TREND_UPDATES
        sends_updates = is_tick or (are_trends_old and self._counts_trends)
        if sends_updates:
            self._records_since_updates = 0
        return Round(is_tick, now - self._event_at >= _IDLE_SECONDS, sends_updates)

    async def _fetch(self) -> Fetched:
        counts = self._topology.partitions_of
        serving = [(number, each.shard.can_serve) for number, each in self.active.items()]
        reading_for = serving, [counts[topic] for topic in self._topology.names.events]
        if reading_for != self._reading_for:
            self._reading_for = reading_for
            self._ids_checked_at = 0.0
            self._inputs.read_from(self._positions())
        if not self._inputs.is_reading:
            await asyncio.sleep(0.02)
            return {}
        is_idle = time.monotonic() - self._event_at >= _IDLE_SECONDS
        is_busy = any(each.has_work(Round(False, is_idle)) for each in self.active.values())
        most = self._records_per_round
        if self._counts_trends:
            most = min(most, _MOST_RECORDS_WITH_TRENDS)
        fetched = await self._inputs.fetch(0.001 if is_busy else _FETCH_SECONDS, most)
        if not await self._are_topics_the_same(fetched):
            self._inputs.read_from(self._positions())
            return {}
        while self._inputs.gaps:
            gap = self._inputs.gaps.pop()
            self._owner_of(gap.source).note_gap(gap)
        if self._schema_wait:
            await self._schema_wait.hold_back(fetched, self._inputs)
            # A restart would not bring the registry back, so waiting for it is not being stuck.
            for source in self._schema_wait.sources:
                if (number := source.partition % self._topology.partitions) in self._stuck_since:
                    self._stuck_since[number] = time.monotonic()
        return fetched

    async def _are_topics_the_same(self, fetched: Fetched) -> bool:
        """False if what was fetched may be from another topic than the positions are in.

        It is asked after the fetch, so no record of a new topic is taken at an old position.
        Quiet topics are checked too, since a new one may end just where the old one did.
        """
        topics = {source.topic for source in fetched}
        now = time.monotonic()
        checks_all = self._inputs.gaps or now - self._ids_checked_at >= _SECONDS_BETWEEN_ID_CHECKS
        if not topics and not checks_all:
            return True
        try:
            ids = await self._topic_ids.of(self._topology.names.inputs if checks_all else topics)
        except errors.KafkaError:
            await asyncio.sleep(_FETCH_SECONDS)
            return False
        if checks_all:
            self._ids_checked_at = now
        remade = [partition.follow_topic_ids(ids) for partition in self.active.values()]
        return not any(remade)

    async def _commit(self, fetched: Fetched, due: Round) -> None:
        """Handle some records exactly once.

        Apart from claims, this is the only place that commits.
        """
        by_owner: dict[Partition, dict[TopicPartition, list[Record]]] = defaultdict(dict)
        for source, records in fetched.items():
            by_owner[self._owner_of(source)][source] = records
        working = [each for each in self.active.values() if each in by_owner or each.has_work(due)]
        if not working:
            return

        # 1. Compute each partition's outputs and changes of state, in memory.
        changes = []
        others = []
        updates = CountUpdateReader(self.engine.vocabulary)
        rested_at = time.monotonic()
        for partition in working:
            try:
                own_changes, own_others = partition.compute(
                    by_owner[partition], due, updates, is_last=partition is working[-1]
                )
            except CorruptStateError:
                partition.is_damaged = True
                raise
            changes.append(own_changes)
            others += own_others
            if time.monotonic() - rested_at > _MOST_SECONDS_UNBROKEN:
                await asyncio.sleep(0)
                rested_at = time.monotonic()

        if any(source.topic == self._topology.names.learned for source in fetched):
            self.engine.copy.update([], self._own_shards())

        # 2. Commit outputs, changelogs and positions in one transaction. From here on the round has
        # happened, whatever befalls this process.
        offsets = await self._owned.writer.commit([*changes, *merge_by_partition(others)])

        # 3. Bring each local store up to date, in one write.
        for partition, offset in zip(working, offsets, strict=False):
            try:
                partition.apply(offset)
            except CorruptStateError:
                partition.is_damaged = True
                raise
            self._note_commit(partition, by_owner[partition])

    def _note_commit(self, partition: Partition, fetched: Fetched) -> None:
        self.metrics.totals[partition.number] = partition.totals
        if fetched:
            self._stuck_since[partition.number] = time.monotonic()
            events = partition.events_among(fetched).values()
            now = time.time() * 1000
            produced = (record.timestamp for records in events for record in records)
            self._waits[partition.number] += [now - each for each in produced if each is not None]
            partition.reporter.note_news()

    def _note_positions(self) -> None:
        """Once a tick: the inputs' partitions, the lag, and what has been waiting to be counted."""
        counts = self._topology.partitions_of
        for topic in self._topology.names.events:
            # One that has been made anew may have fewer.
            if (count := self._inputs.partition_count(topic)) not in (0, counts[topic]):
                change = "gained" if count > counts[topic] else "lost"
                facts = {"topic": topic, "partitions": count}
                log.info(f"an input has {change} partitions", extra=facts)
                counts[topic] = count
        lags: dict[Partition, int] = defaultdict(int)
        for source, (position, end) in self._inputs.progress().items():
            partition = self._owner_of(source)
            partition.move_to(source, position)
            lags[partition] += max(0, end - position)
        for partition, lag in lags.items():
            self.metrics.lag[partition.number] = partition.reporter.lag = lag
            if not lag:
                self._stuck_since[partition.number] = time.monotonic()
        for number, partition in self.active.items():
            if waited := self._waits.pop(number, None):
                waits = np.maximum(0.0, waited)
                self.metrics.observe(waits)
                partition.reporter.note(waits)
            recounted = partition.shard.recounter.share_done
            self.metrics.recounted[number] = partition.reporter.recounted = recounted
            partition.shard.arrange_models()
            partition.purge_if_due()

    def _positions(self) -> dict[TopicPartition, int]:
        counts = self._topology.partitions_of
        positions = (partition.positions(counts) for partition in self.active.values())
        return {source: position for each in positions for source, position in each.items()}

    def _own_shards(self) -> dict[int, PopulationShard]:
        return {number: partition.shard.population for number, partition in self.active.items()}

    def _owner_of(self, source: TopicPartition) -> Partition:
        return self.active[source.partition % self._topology.partitions]

    def _on_assigned(self, sources: set[TopicPartition]) -> None:
        numbers = {
            each.partition for each in sources if each.topic == self._topology.names.forwarded
        }
        log.info("assigned", extra={"partitions": sorted(numbers)})
        now = time.monotonic()
        self._owned.assigned = numbers
        self._stuck_since = {number: self._stuck_since.get(number, now) for number in numbers}
        # If this worker was away for a while it has been fenced, which only a commit will show.
        for partition in self.active.values():
            partition.must_commit = True

    async def _follow_assignment(self) -> None:
        for partition in await self._owned.follow_assignment(self._broadcast.is_caught_up):
            if partition.number in self._stuck_since:
                progress_at = max(partition.progress_at, self._broadcast.progress_at)
                self._stuck_since[partition.number] = progress_at
            self.metrics.totals[partition.number] = partition.totals

    async def _drop_all(self) -> None:
        self._reading_for = None
        self._committed_positions = {}
        await self._owned.drop_all()
        self._broadcast.learning.forget()

    def _ask_the_group(self, error: Exception) -> None:
        """Only the group can say what is still ours.

        A claim made without it could oust the owner.
        """
        if isinstance(cause := error.__cause__ or error, _FATAL_ERRORS):
            raise cause
        log.warning("dropped a batch; rejoining the group", extra={"cause": type(cause).__name__})
        self.metrics.failures += 1
        self._owned.assigned = None
        self._group.rejoin()

    async def _finish(self) -> None:
        """A clean stop: publish the totals, release the partitions, and purge what was erased."""
        for partition in self.active.values():
            partition.is_leaving = True
        self._committed_positions = self._positions()
        await self._commit_offsets()
        # If it fails, memory may be ahead of the store, and the next owner does it all.
        with suppress(errors.KafkaError, TimeoutError):
            await self._commit({}, Round(is_tick=True, is_idle=False))
            await asyncio.gather(*(partition.purge_all() for partition in self.active.values()))

    async def _maintain(self) -> None:
        """Periodic work that no commit depends on. Runs until it is cancelled."""
        while True:
            self._in_group = await self._group.is_member()
            if self._in_group:
                self._in_group_at = time.monotonic()
            self.engine.follow_catalogue_file()
            self._owned.delete_unowned_stores(milliseconds(self._settings.keep_unowned) / 1000)
            await self._commit_offsets()
            await asyncio.sleep(1.0 if self._in_group else 0.1)

    async def _commit_offsets(self) -> None:
        """For the usual lag tools only. Workers go by the positions in the changelog."""
        positions = self._committed_positions
        if positions and self._in_group:
            with suppress(errors.KafkaError, TimeoutError):
                await asyncio.wait_for(self._group.commit(positions), 2)
