"""How a worker's writer gets the sole right to write a partition, and its store catches up.

A takeover commits under a transactional id of the partition's own. So if a later one has begun, its
commit fails. If its commit succeeds, any later one finds the new writer's id and fences that.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import aclosing

from aiokafka import TopicPartition

from nextevent.runtime.kafka.client.sending import Outbox
from nextevent.runtime.kafka.commits.changelog import ChangelogCopy, changelog_reader, synced
from nextevent.runtime.kafka.commits.checkpoint import Checkpoint
from nextevent.runtime.kafka.commits.writer import Writer, are_of_one_worker, fence
from nextevent.runtime.kafka.topics.carried import carried_marks
from nextevent.runtime.kafka.topics.topology import Topology
from nextevent.state import codec
from nextevent.state.codec import Writes
from nextevent.state.store import Store

log = logging.getLogger(__name__)

# Fencing a live worker costs it all its partitions, so give it time to release this one.
_RELEASE_SECONDS = 1.5


class Takeover:
    def __init__(self, topology: Topology, number: int, writer: Writer, is_abandoned: bool) -> None:
        """A partition `is_abandoned` if no worker is left that could release it.

        The writer must have been started, or fencing it would do nothing.
        """
        self.number = number
        self.is_committing = False
        """From then on let it finish, and release the partition. Or its next owner fences us."""
        self._topology = topology
        self._writer = writer
        self._release_seconds = 0 if is_abandoned else _RELEASE_SECONDS

    async def run(self, store: Store, on_progress: Callable[[], None]) -> Checkpoint:
        """Takes as long as the changelog needs. Raises KafkaError if it or the broker fails."""
        started = time.monotonic()
        connection = self._topology.connection
        source = TopicPartition(self._topology.names.changelog, self.number)
        own_id = f"{connection.kafka.prefix}.partition-{self.number}"
        async with aclosing(Writer(connection, own_id, self._writer.timeout)) as lock:
            # 1. Fence any earlier takeover that is still under way.
            await lock.start()

            async with changelog_reader(connection) as reader:
                # 2. Read the changelog. Its last checkpoint names the writer, if there is one.
                copy = ChangelogCopy(reader, source, store, on_progress)
                reason = await copy.catch_up(self._topology.tombstone_retention_ms)

                # 3. Fence that writer, which also settles its open transaction, and read the rest.
                await self._take_from_last_writer(copy)

            # 4. Commit a checkpoint that names the new writer.
            writes = {} if copy.checkpoint else await self._carried_marks()
            checkpoint = copy.checkpoint or Checkpoint()
            checkpoint.writer = self._writer.id
            checkpoint.advance_clock()
            writes |= checkpoint.as_writes()
            outbox = Outbox()
            outbox.add(source.topic, self.number, writes.items())
            self.is_committing = True
            offsets = await lock.commit(outbox)
            store.write(writes | synced(checkpoint, offsets[source]))
        facts = {"records": copy.records, "seconds": round(time.monotonic() - started, 3)}
        log.info("restored", extra={"partition": self.number, **facts, "rebuilt_because": reason})
        return checkpoint

    async def _take_from_last_writer(self, copy: ChangelogCopy) -> None:
        deadline = time.monotonic() + self._release_seconds
        while copy.checkpoint and (last := copy.checkpoint.writer) not in ("", self._writer.id):
            # An earlier life of this worker will release nothing.
            if are_of_one_worker(last, self._writer.id) or time.monotonic() >= deadline:
                await fence(self._topology.connection, last, self._writer.timeout)
                await copy.copy_to_end()
                return
            await asyncio.sleep(0.05)
            await copy.copy_to_end()

    async def _carried_marks(self) -> Writes:
        """A partition with an empty changelog starts from the marks that `reset` carried over."""
        return {
            key: codec.MARK.encode(mark)
            async for key, mark in carried_marks(self._topology.connection)
            if mark.placing_hash % self._topology.partitions == self.number
        }
