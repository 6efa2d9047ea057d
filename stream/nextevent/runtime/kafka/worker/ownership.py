"""The partitions that a worker owns or is claiming, and the one writer that may commit for them.

A new partition is claimed and restored in a task of its own, so a rebalance stops nothing:
partitions that stay keep their memory, and one that moves is released by the next commit. After a
failed commit every partition is dropped, with the writer, and comes back only through the group.
"""

import asyncio
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from aiokafka import errors

from nextevent.errors import BrokerError
from nextevent.runtime.kafka.commits.writer import Writer, new_worker_id
from nextevent.runtime.kafka.worker.partition import Partition, WorkerContext


class Ownership:
    def __init__(
        self,
        context: WorkerContext,
        folder: Path,
        on_failed_claim: Callable[[Exception], None],
        on_closed: Callable[[int], None],
    ) -> None:
        self.assigned: set[int] | None = None
        """What the group last said. None while it is being asked again."""
        self.active: dict[int, Partition] = {}
        self._claiming: dict[int, tuple[Partition, asyncio.Task[None]]] = {}
        self._context = context
        self._folder = folder
        self._on_failed_claim = on_failed_claim
        self._on_closed = on_closed
        self._owned_at: dict[int, float] = {}
        self.writer = self._new_writer()

    @property
    def is_settled(self) -> bool:
        return not self._claiming and self.assigned == self.active.keys()

    def being_claimed(self) -> list[Partition]:
        return [partition for partition, _ in self._claiming.values()]

    async def follow_assignment(self, may_serve: bool) -> list[Partition]:
        """Start claiming what has been assigned, and releasing what no longer is.

        Returns the partitions that have just become active.
        """
        assigned = self.assigned
        if assigned is None or self.is_settled:
            return []
        for number in sorted(assigned - self.active.keys() - self._claiming.keys()):
            partition = Partition(number, self._context, self._folder_of(number))
            task = asyncio.create_task(partition.acquire(self.writer.id))
            self._claiming[number] = partition, task
        before = set(self.active)
        for number, (partition, task) in list(self._claiming.items()):
            if number not in assigned and not partition.is_claim_committing:
                await self._abandon_claim(number)
            elif task.done() and (may_serve or number not in assigned):
                await self._activate(partition, task)
        for number, partition in self.active.items():
            partition.is_leaving = number not in assigned
            partition.shard.share_memory_among(max(1, len(assigned)))
        return [partition for number, partition in self.active.items() if number not in before]

    async def close_released(self) -> None:
        """Call this after a commit."""
        for partition in [each for each in self.active.values() if each.is_leaving]:
            del self.active[partition.number]
            self._on_closed(partition.number)
            await partition.close()

    async def drop_all(self) -> None:
        for number in list(self._claiming):
            await self._abandon_claim(number)
        partitions = list(self.active.values())
        self.active.clear()
        for partition in partitions:
            self._on_closed(partition.number)
            await partition.close()
        await self.writer.close()

    def renew_writer(self) -> None:
        """After `drop_all`. The old one may have been fenced, and must not start again."""
        self.writer = self._new_writer()

    def delete_unowned_stores(self, after_seconds: float) -> None:
        """A copy helps if its partition soon returns, but later erasures do not reach it."""
        now = time.monotonic()
        for number in range(self._context.claimant.topology.partitions):
            in_use = number in self.active or number in self._claiming
            if in_use or self.assigned is None or number in self.assigned:
                self._owned_at[number] = now
            if now - self._owned_at.setdefault(number, now) > after_seconds:
                shutil.rmtree(self._folder_of(number), ignore_errors=True)

    async def _activate(self, partition: Partition, task: asyncio.Task[None]) -> None:
        try:
            task.result()
        except (errors.KafkaError, TimeoutError, BrokerError) as error:
            await self._abandon_claim(partition.number)
            self._on_failed_claim(error)
            return
        async with asyncio.timeout(3 * self._context.claimant.timeout):
            await self.writer.start()
        del self._claiming[partition.number]
        self.active[partition.number] = partition
        partition.shard.arrange_models()

    async def _abandon_claim(self, number: int) -> None:
        partition, task = self._claiming.pop(number)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        await partition.close()

    def _new_writer(self) -> Writer:
        claimant = self._context.claimant
        return Writer(claimant.connection, new_worker_id(claimant.stem), claimant.timeout)

    def _folder_of(self, number: int) -> Path:
        return self._folder / f"partition-{number}"
