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

from nextevent.runtime.kafka.connection import plain_consumer
from nextevent.runtime.kafka.topics import Layout
from nextevent.settings import Settings
from nextevent.state.codec import Codec, Writes
from nextevent.state.store import Store

log = logging.getLogger(__name__)

CHECKPOINT_KEY = b"p"
_SYNCED_KEY = b"local/synced"
_FETCH_BYTES = 2**21


class Checkpoint(Struct, array_like=True):
    lineage: bytes
    positions: dict[str, int]
    """The next offset to read, by input topic."""


class _Synced(Struct, array_like=True):
    lineage: bytes
    offset: int
    time: float


CHECKPOINT = Codec(Checkpoint)
_SYNCED = Codec(_Synced)


def synced(checkpoint: Checkpoint, offset: int) -> Writes:
    """The store's note that it holds everything up to the checkpoint at this offset."""
    return {_SYNCED_KEY: _SYNCED.encode(_Synced(checkpoint.lineage, offset, time.time()))}


async def catch_up(
    settings: Settings, layout: Layout, number: int, store: Store, on_progress: Callable[[], None]
) -> Checkpoint:
    """Bring the store up to the end of the changelog. The last owner must be fenced already."""
    started, partition = time.monotonic(), TopicPartition(layout.names.changelog, number)
    stored = store.get(_SYNCED_KEY)
    note = _SYNCED.decode(stored) if stored else None
    async with plain_consumer(settings, max_partition_fetch_bytes=_FETCH_BYTES) as consumer:
        consumer.assign([partition])
        end = (await consumer.end_offsets([partition]))[partition]
        reader = _Reader(consumer, partition, end, store, on_progress)
        if note is None:
            doubt = "it is new or unfinished"
        # With half the retention to spare, no tombstone can expire while this runs.
        elif (time.time() - note.time) * 1000 > layout.tombstone_retention_ms / 2:
            doubt = "it may have missed deletions"
        elif not await reader.continues(note):
            doubt = "the changelog is not the one that it copied"
        else:
            doubt = None
        if doubt:
            store.wipe()
            await reader.copy_from(0)
    checkpoint = reader.checkpoint or Checkpoint(uuid.uuid4().bytes, {})
    if reader.checkpoint:
        store.write(synced(checkpoint, reader.checkpoint_offset))
    facts = {"records": reader.records, "seconds": round(time.monotonic() - started, 3)}
    log.info("restored", extra={"partition": number, **facts, "rebuilt_because": doubt})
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
        self._consumer, self._partition, self._end = consumer, partition, end
        self._store = store
        self._on_progress = on_progress
        self.checkpoint: Checkpoint | None = None
        self.checkpoint_offset = self.records = 0

    async def continues(self, note: _Synced) -> bool:
        await self.copy_from(note.offset)
        return self.checkpoint is not None and self.checkpoint.lineage == note.lineage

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
                self.checkpoint, self.checkpoint_offset = CHECKPOINT.decode(last.value), last.offset
            self._store.write(writes)
            self.records += len(records)
            if position < (position := await self._consumer.position(self._partition)):
                self._on_progress()
