"""The worker: rounds of fetch, compute and commit over the partitions that the group assigns.

A round's outputs, changes of state and input positions commit in one transaction, so each record
takes effect exactly once. The order is written down in `_commit`.
If a commit fails, every partition is dropped with all that it holds in memory: see `ownership`.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import aclosing, suppress
from pathlib import Path

from aiokafka import errors
from msgspec.structs import replace

from nextevent.core.population.shard import PopulationShard
from nextevent.core.subjects.subject import Subject
from nextevent.errors import BrokerError, CorruptStateError
from nextevent.runtime.embedded.warm_up import warm_up
from nextevent.runtime.kafka.client.reading import Fetched
from nextevent.runtime.kafka.client.sending import Outbox
from nextevent.runtime.kafka.exchange.broadcast import Broadcast
from nextevent.runtime.kafka.exchange.count_updates import CountUpdateReader
from nextevent.runtime.kafka.exchange.events import schemas_for, topic_decoders
from nextevent.runtime.kafka.worker.context import WorkerContext
from nextevent.runtime.kafka.worker.fetching import Fetcher
from nextevent.runtime.kafka.worker.group import Group
from nextevent.runtime.kafka.worker.health import Health
from nextevent.runtime.kafka.worker.joining import Joined
from nextevent.runtime.kafka.worker.ownership import Ownership
from nextevent.runtime.kafka.worker.pace import Due, Pace
from nextevent.runtime.kafka.worker.partition import Partition
from nextevent.runtime.kafka.worker.share import Share
from nextevent.runtime.metrics import Metrics
from nextevent.runtime.shard import Shard
from nextevent.runtime.training import Trainer
from nextevent.settings import milliseconds

log = logging.getLogger(__name__)

# Requests are answered between two partitions' work, if that has taken so long.
_MOST_SECONDS_UNBROKEN = 0.01
# The group is asked once a second. After so long with no answer, requests should go elsewhere.
_MOST_SECONDS_UNHEARD = 5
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

    def __init__(self, joined: Joined, state: Path, address: str) -> None:
        engine, topology = joined.engine, joined.topology
        settings = engine.settings
        warm_up(settings)
        health = Health(milliseconds(settings.worker.stall_timeout) / 1000)
        metrics = Metrics(lambda: self.why_unhealthy() is None)
        broadcast = Broadcast(
            engine, topology, joined.first_statistics, self._own_shards, health.note_progress
        )
        schemas = schemas_for(settings)
        decoders = topic_decoders(settings, schemas)
        context = WorkerContext(engine, topology, broadcast, decoders, health, metrics, address)
        self.context = context
        self._owned = Ownership(context, state, self._ask_the_group)
        self.active = self._owned.active
        self._fetcher = Fetcher(context, self._owned, schemas)
        session_ms = milliseconds(settings.worker.session_timeout)
        self._group = Group(topology, session_ms, self._owned.report, self._assigned)
        self._pace = Pace(engine, topology.names.learned)
        self._trainer = Trainer(engine, self._subjects_of)
        self._stopping = False
        self._has_arrived = False
        """Whether it has once had its own partitions, and its standbys warm."""

    def stop(self) -> None:
        self._stopping = True

    def why_unhealthy(self) -> str | None:
        return self.context.health.why_unhealthy(self._group.heard_at)

    def why_not_ready(self) -> str | None:
        if self._stopping:
            return "Stopping."
        is_cut_off = time.monotonic() - self._group.heard_at > _MOST_SECONDS_UNHEARD
        if (share := self._owned.share) is None or is_cut_off:
            return "Joining the group."
        warm = self._owned.warm
        if self._has_arrived:
            # Taking a warm copy over takes a moment, and requests for other subjects are unharmed.
            waiting = share.owned - warm - self.active.keys()
        else:
            # A rolling restart must not stop the next worker before this one can stand in for it.
            waiting = (share.owned | share.homes) - self.active.keys() | share.standbys - warm
        if waiting:
            return f"Restoring partitions {sorted(waiting)}."
        if not all(partition.shard.can_serve for partition in self.active.values()):
            return "Counting the population, or training, from the stored histories."
        return None

    async def run(self) -> None:
        try:
            async with self._group, self._fetcher.inputs, aclosing(self._fetcher.topic_ids):
                await self._run_rounds()
            # Only now, since its partitions are not served until it has left the group.
            await self._owned.standbys.purge_all()
        except _FATAL_ERRORS as error:
            raise BrokerError(
                f"The broker refused this worker ({type(error).__name__}). "
                "docs/kafka.md lists the permissions and limits that it needs."
            ) from None
        finally:
            await self._owned.standbys.close()

    async def _run_rounds(self) -> None:
        standbys = self._owned.standbys
        jobs = (
            self._group.stay(),
            self._keep_house(),
            standbys.follow(),
            *self.context.broadcast.jobs(),
        )
        background = [asyncio.create_task(job) for job in jobs]
        seconds_a_round = self.context.engine.settings.worker.commit_ms / 1000
        try:
            while not self._stopping:
                started = time.monotonic()
                try:
                    await self._round()
                except (errors.KafkaError, TimeoutError, CorruptStateError) as error:
                    await self._start_over(error)
                for ended in filter(asyncio.Task.done, background):
                    ended.result()
                await asyncio.sleep(started + seconds_a_round - time.monotonic())
            await self._finish()
        finally:
            self._stopping = True
            for task in background:
                task.cancel()
            await asyncio.wait(background, timeout=1)
            await self._owned.drop_all()

    async def _round(self) -> None:
        await self._owned.follow_assignment()
        self._note_standbys()
        at_once = Due(is_tick=False, is_idle=self._pace.is_idle)
        self._train()
        is_busy = any(partition.has_work(at_once) for partition in self.active.values())
        is_busy |= self._trainer.is_at_work
        fetched = await self._fetcher.fetch(self._pace.most_records, may_wait=not is_busy)
        due = self._pace.what_is_due(fetched)
        if due.is_tick:
            await self._fetcher.tick()
            for partition in self.active.values():
                with partition.noting_damage():
                    partition.tick()
            if self.active and self._owned.is_settled:
                self.context.broadcast.learning.average_in(self.active)
        await self._commit(fetched, due)
        if due.is_tick:
            self._group.positions = self._fetcher.positions()
        await self._owned.close_released()

    def _note_standbys(self) -> None:
        """Ask for the moves that waited for them."""
        if (share := self._owned.share) is None:
            return
        warm = self._owned.warm
        self.context.metrics.standbys = {number: number in warm for number in share.standbys}
        self._has_arrived = self._has_arrived or self.why_not_ready() is None
        if share.awaited and share.awaited <= warm:
            self._owned.share = replace(share, awaited=set())
            self._group.rejoin()

    def _train(self) -> None:
        """Not while a partition is being restored, since it may bring trained weights along."""
        partitions = list(self.active.values()) if self._owned.is_settled else []
        if self._trainer.step([partition.shard for partition in partitions]):
            for partition in partitions:
                partition.must_commit = True

    def _subjects_of(self, shard: Shard) -> Iterator[Subject]:
        (partition,) = (each for each in self.active.values() if each.shard is shard)
        with partition.noting_damage():
            yield from shard.stored_subjects()

    async def _commit(self, fetched: Fetched, due: Due) -> None:
        """Handle some records exactly once. Apart from takeovers, nothing else commits."""
        engine = self.context.engine
        by_owner: dict[Partition, Fetched] = defaultdict(dict)
        for source, records in fetched.items():
            by_owner[self._owned.owner_of(source)][source] = records
        working = [each for each in self.active.values() if each in by_owner or each.has_work(due)]
        if not working:
            return

        # 1. Compute each partition's outputs and changes of state, in memory.
        outbox = Outbox()
        updates = CountUpdateReader(engine.vocabulary)
        rested_at = time.monotonic()
        for partition in working:
            is_last = partition is working[-1]
            with partition.noting_damage():
                partition.compute(outbox, by_owner[partition], due, updates, is_last)
            if time.monotonic() - rested_at > _MOST_SECONDS_UNBROKEN:
                await asyncio.sleep(0)
                rested_at = time.monotonic()
        # The models need not wait for Kafka to see the counts of this worker's own rows.
        if any(source.topic == self.context.topology.names.learned for source in fetched):
            engine.copy.update([], self._own_shards())

        # 2. Commit outputs, changelogs and positions in one transaction. From here on the round has
        # happened, whatever befalls this process.
        offsets = await self._owned.writer.commit(outbox)

        # 3. Bring each local store up to date, in one write.
        for partition in working:
            with partition.noting_damage():
                partition.apply(by_owner[partition], offsets)

    async def _finish(self) -> None:
        """A clean stop: publish the totals, release the partitions, and purge what was erased."""
        for partition in self.active.values():
            partition.is_leaving = True
        self._group.positions = self._fetcher.positions()
        await self._group.commit_positions()
        # If it fails, memory may be ahead of the store, and the next owner does it all.
        with suppress(errors.KafkaError, TimeoutError):
            await self._commit({}, Due(is_tick=True, is_idle=False))
            await asyncio.gather(*(each.purging.finish() for each in self.active.values()))

    async def _start_over(self, error: Exception) -> None:
        """After a failed round, memory may be ahead of the changelog. None of it is kept."""
        self._group.positions = {}
        await self._owned.drop_all()
        self._owned.renew_writer()
        self.context.broadcast.learning.forget()
        self._ask_the_group(error)

    def _ask_the_group(self, error: Exception) -> None:
        """Only the group can say what is still ours. A takeover without it could oust the owner."""
        if isinstance(cause := error.__cause__ or error, _FATAL_ERRORS):
            raise cause
        name = type(error if isinstance(error, TimeoutError) else cause).__name__
        log.warning("dropped a batch; rejoining the group", extra={"cause": name})
        self.context.metrics.failures += 1
        self._owned.share = None
        self._group.rejoin()

    def _assigned(self, share: Share) -> None:
        facts = {"partitions": sorted(share.owned), "standbys": sorted(share.standbys)}
        log.info("assigned", extra=facts)
        self._owned.share = share
        self.context.health.note_assignment(share.owned)
        # If this worker was away for a while it has been fenced, which only a commit will show.
        for partition in self.active.values():
            partition.must_commit = True

    def _own_shards(self) -> dict[int, PopulationShard]:
        return {number: partition.shard.population for number, partition in self.active.items()}

    async def _keep_house(self) -> None:
        """Runs until it is cancelled."""
        while True:
            self.context.engine.catalogue_file.look()
            self._owned.delete_unowned_stores()
            await asyncio.sleep(1)
