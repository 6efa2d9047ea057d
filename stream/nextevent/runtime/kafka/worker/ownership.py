"""The partitions that a worker owns, is taking over or stands by for, and its one writer.

A new partition is taken over and restored in a task of its own, so a rebalance stops nothing:
partitions that stay keep their memory, and one that moves is released by the next commit. After a
failed commit every partition is dropped, with the writer, and comes back only through the group.
A partition's store is open in one place at a time: as a standby, in a takeover, or as active.
"""

import asyncio
import logging
import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from aiokafka import TopicPartition, errors

from nextevent.errors import BrokerError, CorruptStateError, StateError
from nextevent.runtime.kafka.commits.takeover import Takeover
from nextevent.runtime.kafka.commits.writer import Writer, new_worker_id
from nextevent.runtime.kafka.worker.context import WorkerContext
from nextevent.runtime.kafka.worker.partition import Partition
from nextevent.runtime.kafka.worker.share import Report, Share
from nextevent.runtime.kafka.worker.standbys import Standbys
from nextevent.settings import milliseconds
from nextevent.state.store import Store

log = logging.getLogger(__name__)

# A copy that was at its changelog's end so lately can take over at once.
_WARM_SECONDS = 10


class Ownership:
    def __init__(
        self, context: WorkerContext, state: Path, on_failure: Callable[[Exception], None]
    ) -> None:
        """`on_failure` is told of a takeover that has failed."""
        self.share: Share | None = None
        """What the group last said. None while it is being asked again."""
        self.active: dict[int, Partition] = {}
        self._coming: dict[int, tuple[Takeover, asyncio.Task[Partition]]] = {}
        self._context = context
        self._settings = context.engine.settings
        self._folder = state / self._settings.kafka.prefix
        self._on_failure = on_failure
        self._owned_at: dict[int, float] = {}
        self._warm_at: dict[int, float] = {}
        self._written: set[int] = set()
        memory = context.engine.memory.store
        self.standbys = Standbys(context.topology, memory, self._folder_of, self._note_warm)
        self.renew_writer()

    @property
    def is_settled(self) -> bool:
        return not self._coming and self.share is not None and self.share.owned == set(self.active)

    @property
    def warm(self) -> set[int]:
        """The partitions that it could serve at once, since its copy is all but up to date."""
        if not self._context.broadcast.is_caught_up:
            return set()
        since = time.monotonic() - _WARM_SECONDS
        return {number for number, at in self._warm_at.copy().items() if at > since}

    def report(self, last: Share) -> Report:
        """For the group's leader. Any thread may ask."""
        return Report(last, self._settings.worker.standbys, self.warm, self._written.copy())

    def owner_of(self, source: TopicPartition) -> Partition:
        return self.active[self._context.topology.owner_of(source)]

    async def follow_assignment(self) -> None:
        """Start taking over what has been assigned, and releasing what no longer is."""
        for number in self.active:
            self._note_warm(number)
        if (share := self.share) is None:
            return
        if not self.is_settled:
            await self._follow_owned(share)
        free = share.standbys - self.active.keys() - self._coming.keys()
        if self._coming:  # What is to be served is restored first.
            free &= self.standbys.numbers
        await self.standbys.arrange(sorted(free, key=lambda n: (n not in share.homes, n)))

    async def _follow_owned(self, share: Share) -> None:
        assigned = share.owned
        for number in sorted(assigned - self.active.keys() - self._coming.keys()):
            # Before any checkpoint names it: by starting later it would undo its own fencing.
            async with asyncio.timeout(3 * self.writer.timeout):
                await self.writer.start()
            topology = self._context.topology
            takeover = Takeover(topology, number, self.writer, number in share.abandoned)
            standby = await self.standbys.release(number)
            task = asyncio.create_task(self._take_over(takeover, standby))
            self._coming[number] = takeover, task
            self._written.add(number)
            # A task that is cancelled before its first turn would never close the store.
            await asyncio.sleep(0)
        for number, (takeover, task) in list(self._coming.items()):
            if number not in assigned and not takeover.is_committing:
                await self._abandon(number)
            elif task.done() and (self._context.broadcast.is_caught_up or number not in assigned):
                self._activate(number, task)
        for number, partition in self.active.items():
            partition.is_leaving = number not in assigned
            partition.shard.share_memory_among(max(1, len(assigned)))

    async def close_released(self) -> None:
        """Call this after a commit."""
        for number in [number for number, each in self.active.items() if each.is_leaving]:
            await self._close(self.active.pop(number))

    async def drop_all(self) -> None:
        # At once, so that no request is answered from memory that may be ahead of Kafka.
        partitions = list(self.active.values())
        self.active.clear()
        for number in list(self._coming):
            await self._abandon(number)
        for partition in partitions:
            await self._close(partition)
        await self.writer.aclose()

    def renew_writer(self) -> None:
        """After `drop_all`. The old one may have been fenced, and must not start again."""
        own_id = new_worker_id(self._settings.kafka.prefix, self._folder.parent)
        timeout = milliseconds(self._settings.worker.session_timeout) / 1000
        self.writer = Writer(self._context.topology.connection, own_id, timeout)

    def delete_unowned_stores(self) -> None:
        """A copy helps if its partition soon returns, but later erasures do not reach it."""
        now = time.monotonic()
        after_seconds = milliseconds(self._settings.worker.keep_unowned) / 1000
        for number in range(self._context.topology.partitions):
            in_use = number in self._written or number in self.standbys.numbers
            if in_use or self.share is None or number in self.share.owned | self.share.standbys:
                self._owned_at[number] = now
            if now - self._owned_at.setdefault(number, now) > after_seconds:
                self._delete(number)

    def _note_warm(self, number: int) -> None:
        self._warm_at[number] = time.monotonic()

    async def _take_over(self, takeover: Takeover, standby: Store | None) -> Partition:
        number = takeover.number
        try:
            return await self._open(takeover, standby)
        except CorruptStateError:
            log.warning("the local store is damaged; rebuilding", extra={"partition": number})
            self._delete(number)
        try:
            return await self._open(takeover, None)
        except CorruptStateError as error:
            # Rebuilding again would only copy the same fault.
            changelog = self._context.topology.names.changelog
            raise StateError(f"{changelog}, partition {number}: {error}") from None

    async def _open(self, takeover: Takeover, standby: Store | None) -> Partition:
        context = self._context
        number = takeover.number
        memory = context.engine.memory.store
        with ExitStack() as on_failure:
            store = standby or Store(self._folder_of(number), memory, witnessed=False)
            on_failure.callback(store.close)
            checkpoint = await takeover.run(store, partial(context.health.note_progress, number))
            partition = Partition(number, context, store, checkpoint)
            on_failure.pop_all()
        return partition

    def _activate(self, number: int, task: asyncio.Task[Partition]) -> None:
        try:
            partition = task.result()
        except (errors.KafkaError, TimeoutError, BrokerError) as error:
            del self._coming[number]
            self._written.discard(number)
            self._on_failure(error)
            return
        del self._coming[number]
        self.active[number] = partition
        partition.shard.arrange_models()
        partition.figures.note_commit({})
        self._context.health.note_progress(number)

    async def _abandon(self, number: int) -> None:
        _, task = self._coming.pop(number)
        task.cancel()
        (outcome,) = await asyncio.gather(task, return_exceptions=True)
        if isinstance(outcome, Partition):
            await self._close(outcome)
        self._written.discard(number)

    async def _close(self, partition: Partition) -> None:
        self._context.metrics.forget_partition(partition.number)
        await partition.close()
        self._written.discard(partition.number)
        if partition.is_damaged:
            self._delete(partition.number)

    def _delete(self, number: int) -> None:
        self._warm_at.pop(number, None)
        shutil.rmtree(self._folder_of(number), ignore_errors=True)

    def _folder_of(self, number: int) -> Path:
        return self._folder / f"partition-{number}"
