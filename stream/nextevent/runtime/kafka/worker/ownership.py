"""The partitions that a worker owns or is taking over, and the one writer that commits for them.

A new partition is taken over and restored in a task of its own, so a rebalance stops nothing:
partitions that stay keep their memory, and one that moves is released by the next commit. After a
failed commit every partition is dropped, with the writer, and comes back only through the group.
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
from nextevent.settings import milliseconds
from nextevent.state.store import Store

log = logging.getLogger(__name__)


class Ownership:
    def __init__(
        self, context: WorkerContext, state: Path, on_failure: Callable[[Exception], None]
    ) -> None:
        """`on_failure` is told of a takeover that has failed."""
        self.assigned: set[int] | None = None
        """What the group last said. None while it is being asked again."""
        self.active: dict[int, Partition] = {}
        self._coming: dict[int, tuple[Takeover, asyncio.Task[Partition]]] = {}
        self._context = context
        self._settings = context.engine.settings
        self._folder = state / self._settings.kafka.prefix
        self._on_failure = on_failure
        self._owned_at: dict[int, float] = {}
        self.renew_writer()

    @property
    def is_settled(self) -> bool:
        return not self._coming and self.assigned == self.active.keys()

    def owner_of(self, source: TopicPartition) -> Partition:
        return self.active[self._context.topology.owner_of(source)]

    async def follow_assignment(self) -> None:
        """Start taking over what has been assigned, and releasing what no longer is."""
        assigned = self.assigned
        if assigned is None or self.is_settled:
            return
        for number in sorted(assigned - self.active.keys() - self._coming.keys()):
            takeover = Takeover(self._context.topology, number, self.writer)
            self._coming[number] = takeover, asyncio.create_task(self._take_over(takeover))
        for number, (takeover, task) in list(self._coming.items()):
            if number not in assigned and not takeover.is_committing:
                await self._abandon(number)
            elif task.done() and (self._context.broadcast.is_caught_up or number not in assigned):
                await self._activate(number, task)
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
            in_use = number in self.active or number in self._coming
            if in_use or self.assigned is None or number in self.assigned:
                self._owned_at[number] = now
            if now - self._owned_at.setdefault(number, now) > after_seconds:
                shutil.rmtree(self._folder_of(number), ignore_errors=True)

    async def _take_over(self, takeover: Takeover) -> Partition:
        number = takeover.number
        try:
            return await self._open(takeover)
        except CorruptStateError:
            log.warning("the local store is damaged; rebuilding", extra={"partition": number})
            shutil.rmtree(self._folder_of(number))
        try:
            return await self._open(takeover)
        except CorruptStateError as error:
            # Rebuilding again would only copy the same fault.
            changelog = self._context.topology.names.changelog
            raise StateError(f"{changelog}, partition {number}: {error}") from None

    async def _open(self, takeover: Takeover) -> Partition:
        context = self._context
        number = takeover.number
        with ExitStack() as on_failure:
            store = Store(self._folder_of(number), context.engine.memory.store, witnessed=False)
            on_failure.callback(store.close)
            checkpoint = await takeover.run(store, partial(context.health.note_progress, number))
            partition = Partition(number, context, store, checkpoint)
            on_failure.pop_all()
        return partition

    async def _activate(self, number: int, task: asyncio.Task[Partition]) -> None:
        try:
            partition = task.result()
        except (errors.KafkaError, TimeoutError, BrokerError) as error:
            del self._coming[number]
            self._on_failure(error)
            return
        async with asyncio.timeout(3 * self.writer.timeout):
            await self.writer.start()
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

    async def _close(self, partition: Partition) -> None:
        self._context.metrics.forget_partition(partition.number)
        await partition.close()
        if partition.is_damaged:
            shutil.rmtree(self._folder_of(partition.number))

    def _folder_of(self, number: int) -> Path:
        return self._folder / f"partition-{number}"
