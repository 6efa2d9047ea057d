"""A partition's changelog is the truth about its state. The local store is a copy that catches up.

Every transaction ends its changelog records with a checkpoint, and the store notes where it last
saw one. Catching up starts at that record, so a sound log always shows a checkpoint, and its
lineage tells whether the log is still the one that the store was copied from.
"""

import logging
import time
import uuid
from collections.abc import Callable

from aiokafka import AIOKafkaConsumer, TopicPartition
from msgspec import Struct

from nextevent.runtime.kafka.connection import Connection, plain_consumer
from nextevent.runtime.kafka.topics import Topology
from nextevent.state.codec import Codec, Writes
from nextevent.state.store import Store

log = logging.getLogger(__name__)

CHECKPOINT_KEY = b"p"
_SYNCED_KEY = b"local/synced"
_FETCH_BYTES = 2**21


class Checkpoint(Struct, array_like=True):
    lineage: bytes
    """Random, and chosen when the changelog is empty. A reset gives another."""
    positions: dict[str, int]
    """The next offset to read, by input topic."""


class _SyncPoint(Struct, array_like=True):
    lineage: bytes
    offset: int
    time: float


CHECKPOINT = Codec(Checkpoint)
_SYNCED = Codec(_SyncPoint)


def synced(checkpoint: Checkpoint, offset: int) -> Writes:
    """The store's note that it holds everything up to the checkpoint at this offset."""
    return {_SYNCED_KEY: _SYNCED.encode(_SyncPoint(checkpoint.lineage, offset, time.time()))}


async def catch_up(
    connection: Connection,
    topology: Topology,
    number: int,
    store: Store,
    on_progress: Callable[[], None],
) -> Checkpoint:
    """Bring the store up to the end of the changelog, and return the last checkpoint.

    The last owner must be fenced already. A store that cannot be trusted is wiped and rebuilt,
    which takes as long as reading the whole changelog. Raises KafkaError if the broker fails, and
    CorruptStateError if the store is damaged.
    """
    started = time.monotonic()
    partition = TopicPartition(topology.names.changelog, number)
    stored = store.get(_SYNCED_KEY)
    sync_point = _SYNCED.decode(stored) if stored else None
    async with plain_consumer(connection, max_partition_fetch_bytes=_FETCH_BYTES) as consumer:
        consumer.assign([partition])
        end = (await consumer.end_offsets([partition]))[partition]
        reader = _Reader(consumer, partition, end, store, on_progress)
        if sync_point is None:
            rebuild_reason = "it is new or unfinished"
        # With half the retention to spare, no tombstone can expire while this runs.
        elif (time.time() - sync_point.time) * 1000 > topology.tombstone_retention_ms / 2:
            rebuild_reason = "it may have missed deletions"
        elif not await reader.continues(sync_point):
            rebuild_reason = "the changelog is not the one that it copied"
        else:
            rebuild_reason = None
        if rebuild_reason:
            store.wipe()
            await reader.copy_from(0)
    checkpoint = reader.checkpoint or Checkpoint(uuid.uuid4().bytes, {})
    if reader.checkpoint:
        store.write(synced(checkpoint, reader.checkpoint_offset))
    facts = {"records": reader.records, "seconds": round(time.monotonic() - started, 3)}
    log.info("restored", extra={"partition": number, **facts, "rebuilt_because": rebuild_reason})
    return checkpoint


class _Reader:
    def __init__(
        self,
        consumer: AIOKafkaConsumer,
        partition: TopicPartition,
        end: int,
        store: Store,
        on_progress: Callable[[], None],
    ) -> None:
        self._consumer = consumer
        self._partition = partition
        self._end = end
        self._store = store
        self._on_progress = on_progress
        self.checkpoint: Checkpoint | None = None
        self.checkpoint_offset = 0
        self.records = 0

    async def continues(self, sync_point: _SyncPoint) -> bool:
        """Copy from the sync point on, and say whether this is the log that the store copied."""
        await self.copy_from(sync_point.offset)
        return self.checkpoint is not None and self.checkpoint.lineage == sync_point.lineage

    async def copy_from(self, position: int) -> None:
        self.checkpoint = None
        self._consumer.seek(self._partition, position)
        # Transaction markers take offsets too, so the last offset may never arrive as a record.
        while position < self._end:
            fetched = await self._consumer.getmany(timeout_ms=20)
            records = fetched.get(self._partition, [])
            writes: Writes = {record.key: record.value for record in records}
            if CHECKPOINT_KEY in writes:
                last = next(r for r in reversed(records) if r.key == CHECKPOINT_KEY)
                self.checkpoint = CHECKPOINT.decode(last.value)
                self.checkpoint_offset = last.offset
            self._store.write(writes)
            self.records += len(records)
            reached = await self._consumer.position(self._partition)
            if reached > position:
                self._on_progress()
            position = reached
