"""Claims a partition for a worker's writer, and restores its store. `writer` has the steps and why.

A partition that starts with an empty changelog also takes in the marks that `reset` carried over.
"""

import asyncio
import logging
import time
import uuid
from collections.abc import Callable
from typing import NamedTuple

from aiokafka import TopicPartition

from nextevent.runtime.kafka.client.connection import Connection, plain_consumer
from nextevent.runtime.kafka.client.outbox import OutgoingRecords
from nextevent.runtime.kafka.commits import changelog, writer
from nextevent.runtime.kafka.commits import checkpoint as checkpoints
from nextevent.runtime.kafka.commits.changelog import ChangelogReader
from nextevent.runtime.kafka.commits.checkpoint import CHECKPOINT, Checkpoint
from nextevent.runtime.kafka.topics.carried import carried_marks
from nextevent.runtime.kafka.topics.topology import Topology
from nextevent.state import codec
from nextevent.state.codec import Writes
from nextevent.state.store import Store

log = logging.getLogger(__name__)

# Fencing a live worker costs it all its partitions, so give it time to release this one.
_RELEASE_SECONDS = 1.5


class Claimant(NamedTuple):
    connection: Connection
    topology: Topology
    timeout: float
    stem: str
    """Of this worker's ids. A writer with the same stem is an earlier life of it."""


async def claim(
    claimant: Claimant,
    number: int,
    writer_id: str,
    store: Store,
    on_progress: Callable[[], None],
    on_committing: Callable[[], None],
) -> Checkpoint:
    """Takes as long as the changelog needs. Raises KafkaError if the broker or the claim fails."""
    connection, topology, timeout, _ = claimant
    started = time.monotonic()
    lock = writer.Writer(connection, writer.partition_id(connection.kafka.prefix, number), timeout)
    try:
        await lock.start()
        partition = TopicPartition(topology.names.changelog, number)
        async with plain_consumer(
            connection, max_partition_fetch_bytes=changelog.FETCH_BYTES
        ) as consumer:
            consumer.assign([partition])
            reader = ChangelogReader(consumer, partition, store, lambda _: on_progress())
            rebuild_reason = await reader.catch_up(topology.tombstone_retention_ms)
            await _take_from_last_writer(claimant, reader, writer_id)

        checkpoint = reader.checkpoint or Checkpoint(uuid.uuid4().bytes, {})
        writes = {} if reader.checkpoint else await _own_carried_marks(claimant, number)
        checkpoint.writer = writer_id
        checkpoint.advance_clock()
        writes[checkpoints.KEY] = CHECKPOINT.encode(checkpoint)
        on_committing()
        (offset,) = await lock.commit(
            [OutgoingRecords(partition.topic, number, list(writes.items()))]
        )
        store.write(writes | changelog.synced(checkpoint, offset))
    finally:
        await lock.close()
    facts = {"records": reader.records, "seconds": round(time.monotonic() - started, 3)}
    log.info("restored", extra={"partition": number, **facts, "rebuilt_because": rebuild_reason})
    return checkpoint


async def _take_from_last_writer(claimant: Claimant, reader: ChangelogReader, own_id: str) -> None:
    def last_writer() -> str:
        found = reader.checkpoint.writer if reader.checkpoint else ""
        return "" if found == own_id else found

    deadline = time.monotonic() + _RELEASE_SECONDS
    while (
        last_writer()
        and not last_writer().startswith(claimant.stem)
        and time.monotonic() < deadline
    ):
        await asyncio.sleep(0.05)
        await reader.copy_to_end()
    if last_writer():
        await writer.fence(claimant.connection, last_writer(), claimant.timeout)
        await reader.copy_to_end()


async def _own_carried_marks(claimant: Claimant, number: int) -> Writes:
    return {
        key: codec.MARK.encode(mark)
        async for key, mark in carried_marks(claimant.connection, claimant.topology.names)
        if mark.placing_hash % claimant.topology.partitions == number
    }
