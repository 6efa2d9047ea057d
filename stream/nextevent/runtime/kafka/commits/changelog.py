"""A partition's changelog is the truth about its state. The local store is a copy that catches up.

Every transaction ends its changelog records with a checkpoint, and the store notes where it last
saw one. Catching up starts at that record, so a sound log always shows a checkpoint, and its
lineage tells whether the log is still the one that the store was copied from.
"""

import time
from collections.abc import Callable

from aiokafka import AIOKafkaConsumer, TopicPartition
from msgspec import Struct

from nextevent.runtime.kafka.client.internals import Record
from nextevent.runtime.kafka.commits import checkpoint as checkpoints
from nextevent.runtime.kafka.commits.checkpoint import CHECKPOINT, Checkpoint
from nextevent.state import codec
from nextevent.state.codec import Codec, Writes
from nextevent.state.purge import purge_notes
from nextevent.state.store import Store

FETCH_BYTES = 2**21
_SYNCED_KEY = b"local/synced"


class _SyncPoint(Struct, array_like=True):
    lineage: bytes
    offset: int
    time: float


_SYNCED = Codec(_SyncPoint)


def synced(checkpoint: Checkpoint, offset: int) -> Writes:
    """The store's note that it holds everything up to the checkpoint at this offset."""
    return {_SYNCED_KEY: _SYNCED.encode(_SyncPoint(checkpoint.lineage, offset, time.time()))}


class ChangelogReader:
    """Copies one partition of the changelog into a store.

    Its methods raise KafkaError if the broker fails, and CorruptStateError if the store is damaged.
    """

    def __init__(
        self,
        consumer: AIOKafkaConsumer,
        partition: TopicPartition,
        store: Store,
        on_progress: Callable[[int], None],
    ) -> None:
        """The consumer must be assigned the partition. `on_progress` gets how far it has moved."""
        self.checkpoint: Checkpoint | None = None
        self.position = 0
        self.records = 0
        self.is_within_transaction = False
        """Whether records have been stored since the last checkpoint."""
        self._consumer = consumer
        self._partition = partition
        self._store = store
        self._on_progress = on_progress

    async def catch_up(self, tombstone_retention_ms: int) -> str | None:
        """Bring the store up to the end. Returns why it had to be rebuilt from the start, if so."""
        stored = self._store.get(_SYNCED_KEY)
        sync_point = _SYNCED.decode(stored) if stored else None
        if sync_point is None:
            reason = "it is new or unfinished"
        # With half the retention to spare, no tombstone can expire while this runs.
        elif (time.time() - sync_point.time) * 1000 > tombstone_retention_ms / 2:
            reason = "it may have missed deletions"
        else:
            self.position = sync_point.offset
            await self.copy_to_end()
            if self.checkpoint and self.checkpoint.lineage == sync_point.lineage:
                return None
            reason = "the changelog is not the one that it copied"
        self._store.wipe()
        self.position = 0
        self.checkpoint = None
        self.is_within_transaction = False
        await self.copy_to_end()
        return reason

    async def copy_to_end(self) -> None:
        """Up to the last transaction that has ended."""
        end = (await self._consumer.end_offsets([self._partition]))[self._partition]
        self._consumer.seek(self._partition, self.position)
        while self.position < end:
            self.store(await self.fetch())

    async def fetch(self) -> list[Record]:
        """Transaction markers take offsets too, so `position` can move with no record."""
        fetched = await self._consumer.getmany(self._partition, timeout_ms=20)
        reached = await self._consumer.position(self._partition)
        if reached > self.position:
            self._on_progress(reached - self.position)
        self.position = reached
        records: list[Record] = fetched.get(self._partition, [])
        return records

    def store(self, records: list[Record]) -> None:
        writes: Writes = {record.key or b"": record.value for record in records}
        if checkpoints.KEY in writes:
            last = next(each for each in reversed(records) if each.key == checkpoints.KEY)
            # A changelog that `reset` may not delete is emptied with tombstones.
            self.checkpoint = CHECKPOINT.decode(last.value) if last.value else None
        self._store.write(writes | self._notes_for(writes))
        self.records += len(records)
        if records:
            self.is_within_transaction = records[-1].key != checkpoints.KEY

    def _notes_for(self, writes: Writes) -> Writes:
        """A subject that another owner deleted has passed through this disk too."""
        gone = [k for k, v in writes.items() if v is None and k.startswith(codec.SUBJECTS)]
        heads = [key for key in gone if len(key) == codec.HEAD_KEY_BYTES]
        return purge_notes([*heads, *codec.SHARED_PLACES]) if heads else {}
