"""The worker: rounds of fetch, process and commit over the partitions that the group assigns.

An assigned partition is first restored, in a task of its own, and only then fetched. A rebalance
waits for the round's commits. A partition whose commit fails is dropped with all that it holds in
memory, and comes back only through the group, restored from its changelog.
"""

import asyncio
import logging
import shutil
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from aiokafka import TopicPartition, errors

from nextevent.decoding import EventDecoder
from nextevent.errors import BrokerError, CorruptStateError
from nextevent.formats.feeds import FeedDecoder
from nextevent.population.statistic import Statistic
from nextevent.runtime.engine import Engine
from nextevent.runtime.kafka.broadcast import Broadcast
from nextevent.runtime.kafka.connection import Connection
from nextevent.runtime.kafka.group import Fetch, Group
from nextevent.runtime.kafka.internals import Record, shorten_transaction_backoff
from nextevent.runtime.kafka.partition import Partition, WorkerContext
from nextevent.runtime.kafka.topics import Topology
from nextevent.runtime.metrics import Metrics
from nextevent.runtime.warm_up import warm_up
from nextevent.settings import milliseconds

log = logging.getLogger(__name__)

_FETCH_SECONDS = 0.1
_LIST_ITEMS_PER_ROUND = 8192 * 5
_MAINTENANCE_SECONDS = 1.0
# Stands for the consumer group among the partition numbers whose progress is watched.
_GROUP = -1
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
        self,
        engine: Engine,
        topology: Topology,
        statistics: set[Statistic],
        state: Path,
        address: str,
    ) -> None:
        settings = engine.settings
        self.metrics = Metrics(lambda: self.why_unhealthy() is None)
        connection = Connection(settings.kafka, settings.security)
        session_ms = milliseconds(settings.worker.session_timeout)
        self._settings = settings.worker
        self._records_per_round = max(1, _LIST_ITEMS_PER_ROUND // settings.ranking.top)
        self._topology = topology
        self.address = address
        self._folder = state / settings.kafka.prefix
        self.engine = engine
        warm_up(settings)
        shorten_transaction_backoff()
        self._broadcast = Broadcast(
            engine, connection, topology, EventDecoder(settings.records), self._note_broadcast
        )
        self._broadcast_at = 0.0
        self.monitor = self._broadcast.monitor
        self._context = WorkerContext(
            engine=engine,
            connection=connection,
            topology=topology,
            statistics=statistics,
            monitor=self.monitor,
            address=address,
            session_ms=session_ms,
            new_decoder=lambda: FeedDecoder(settings.inputs),
        )
        self._group = Group(connection, session_ms, self._on_assigned, self._on_revoked)
        self._acquiring: dict[Partition, asyncio.Task[None]] = {}
        self.active: dict[int, Partition] = {}
        self._assigned: set[int] | None = None
        self._owned_at: dict[int, float] = {}
        self._progress_at = {_GROUP: time.monotonic()}
        self._positions: dict[TopicPartition, int] = {}
        self._in_group = False
        self._stopping = False
        # Held for a round, so that partitions are never taken away in the middle of a commit.
        self._lock = asyncio.Lock()

    def stop(self) -> None:
        self._stopping = True

    def why_unhealthy(self) -> str | None:
        """Why this worker is unhealthy, if it is."""
        progress = self._progress_at | {
            p.number: max(p.progress_at, self._broadcast_at, self._progress_at.get(p.number, 0))
            for p in self._acquiring
        }
        number = min(progress, key=progress.__getitem__)
        idle = time.monotonic() - progress[number]
        if idle * 1000 < milliseconds(self._settings.stall_timeout):
            return None
        what = "No contact with the group" if number == _GROUP else f"Partition {number} is stuck"
        return f"{what} for {idle:.0f} s."

    def why_not_ready(self) -> str | None:
        """Why this worker is not serving all of its partitions, if it is not."""
        if self._stopping:
            return "Stopping."
        if self._assigned is None or not self._in_group:
            return "Joining the group."
        waiting = self._assigned - self.active.keys()
        return f"Restoring partitions {sorted(waiting)}." if waiting else None

    async def run(self) -> None:
        background = [
            asyncio.create_task(job) for job in (self._maintain(), self._broadcast.follow())
        ]
        try:
            await self._group.join(self._topology.names.inputs)
            while not self._stopping:
                started = time.monotonic()
                await self._round()
                for ended in filter(asyncio.Task.done, background):
                    ended.result()
                await asyncio.sleep(started + self._settings.commit_ms / 1000 - time.monotonic())
            await self._commit_offsets()
            async with self._lock:
                await asyncio.gather(*(partition.finish() for partition in self.active.values()))
        except _FATAL_ERRORS as error:
            raise BrokerError(
                f"The broker refused this worker ({type(error).__name__}). "
                "docs/operations.md lists the permissions and limits that it needs."
            ) from None
        finally:
            for task in background:
                task.cancel()
            await asyncio.wait(background, timeout=_MAINTENANCE_SECONDS)
            self._stopping = True
            await self._on_revoked()
            await self._group.leave()

    async def _round(self) -> None:
        async with self._lock:
            await self._activate_restored()
        # Only this task resumes partitions, so what is fetched follows on from their positions.
        partitions = list(self.active.values())
        inputs = [each for partition in partitions for each in partition.inputs]
        wait = (
            0.001 if any(partition.has_pending_work for partition in partitions) else _FETCH_SECONDS
        )
        fetch = await self._group.fetch(inputs, wait, self._records_per_round)
        self._in_group = fetch.in_group
        if fetch.in_group:
            self._progress_at[_GROUP] = time.monotonic()
        async with self._lock:
            still_ours = [p for p in partitions if self.active.get(p.number) is p]
            work = (self._advance(partition, fetch) for partition in still_ours)
            # Let every commit end before raising the first failure.
            for outcome in await asyncio.gather(*work, return_exceptions=True):
                if outcome is not None:
                    raise outcome

    async def _advance(self, partition: Partition, fetch: Fetch) -> None:
        """Commit one partition's part of the fetch, or give the partition up if that fails."""
        fetched: dict[str, list[Record]] = {
            each.topic: fetch.records[each] for each in partition.inputs if each in fetch.records
        }
        try:
            if fetched or partition.has_pending_work:
                await partition.process(fetched)
                self.metrics.totals[partition.number] = partition.totals
            if fetched:
                events = partition.events_among(fetched).values()
                produced = np.array([record.timestamp for records in events for record in records])
                waits = np.maximum(0.0, time.time() * 1000 - produced)
                self.metrics.observe(waits)
                partition.reporter.note(waits)
            partition.purge_if_due()
        except (errors.KafkaError, TimeoutError, CorruptStateError) as error:
            del self.active[partition.number]
            await self._give_up(partition, error)
            return
        progress = {p: fetch.progress[p] for p in partition.inputs if p in fetch.progress}
        self._positions |= {each: position for each, (position, _) in progress.items()}
        lag = sum(max(0, end - position) for position, end in progress.values())
        self.metrics.lag[partition.number] = partition.reporter.lag = lag
        if fetched or (progress and not lag):
            self._progress_at[partition.number] = time.monotonic()

    async def _activate_restored(self) -> None:
        """Start fetching the partitions whose restore has ended."""
        for partition, task in list(self._acquiring.items()):
            if task.done() and self._broadcast.is_caught_up:
                del self._acquiring[partition]
                try:
                    task.result()
                    await self._group.resume(partition.positions)
                except (errors.KafkaError, TimeoutError) as error:
                    await self._give_up(partition, error)
                    continue
                self.active[partition.number] = partition
                self._progress_at[partition.number] = max(
                    partition.progress_at, self._progress_at[partition.number]
                )
                if self._assigned:
                    # The worker's partitions share one budget.
                    partition.shard.cache.budget //= len(self._assigned)
                self.metrics.totals[partition.number] = partition.totals

    async def _give_up(self, partition: Partition, error: Exception) -> None:
        """Only the group can say whether the partition is still ours: a new producer must wait."""
        partition.is_damaged = isinstance(error, CorruptStateError)
        await partition.release()
        if isinstance(cause := error.__cause__ or error, _FATAL_ERRORS):
            raise cause
        facts = {"partition": partition.number, "cause": type(cause).__name__}
        log.warning("dropped a batch; rejoining the group", extra=facts)
        self.metrics.failures += 1
        self._group.rejoin()

    async def _on_assigned(self, numbers: set[int]) -> None:
        log.info("assigned", extra={"partitions": sorted(numbers)})
        now = time.monotonic()
        async with self._lock:
            self._assigned = numbers
            self._progress_at = {n: self._progress_at.get(n, now) for n in (_GROUP, *numbers)}
            if self._stopping:
                return
            for number in sorted(numbers):
                partition = Partition(number, self._context, self._folder_of(number))
                self._acquiring[partition] = asyncio.create_task(partition.acquire())

    async def _on_revoked(self) -> None:
        async with self._lock:
            partitions = [*self._acquiring, *self.active.values()]
            for task in self._acquiring.values():
                task.cancel()
            await asyncio.gather(*self._acquiring.values(), return_exceptions=True)
            self._acquiring = {}
            self.active = {}
            self._assigned = None
            self._positions = {}
            self.metrics.forget_partitions()
            await asyncio.gather(*(partition.release() for partition in partitions))

    async def _maintain(self) -> None:
        """Periodic work that no commit depends on. Runs until it is cancelled."""
        while True:
            await asyncio.sleep(_MAINTENANCE_SECONDS)
            self.engine.follow_catalogue_file()
            self._delete_unowned_stores()
            await self._commit_offsets()

    async def _commit_offsets(self) -> None:
        """For the usual lag tools only. Workers go by the positions in the changelog."""
        if self._positions:
            with suppress(errors.KafkaError, TimeoutError):
                await asyncio.wait_for(
                    self._group.commit(self._positions), 2 * _MAINTENANCE_SECONDS
                )

    def _delete_unowned_stores(self) -> None:
        """A copy helps if its partition soon returns, but later erasures do not reach it."""
        now = time.monotonic()
        for number in range(self._topology.partitions):
            if self._assigned is None or number in self._assigned:
                self._owned_at[number] = now
            idle = now - self._owned_at.setdefault(number, now)
            if idle * 1000 > milliseconds(self._settings.keep_unowned):
                shutil.rmtree(self._folder_of(number), ignore_errors=True)

    def _note_broadcast(self) -> None:
        if not self._broadcast.is_caught_up:
            self._broadcast_at = time.monotonic()

    def _folder_of(self, number: int) -> Path:
        return self._folder / f"partition-{number}"
