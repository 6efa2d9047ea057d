"""A partition's changelog is the truth about its state. The local store is a copy that catches up.

Every transaction ends its changelog records with a checkpoint, and the store notes where it last
saw one. Catching up starts at that record, so a sound log always shows a checkpoint, and its
lineage tells whether the log is still the one that the store was copied from.
"""

import time
from collections.abc import AsyncIterator, Callable

from aiokafka import TopicPartition
from msgspec import Struct

from nextevent.runtime.kafka.client.batches import Record
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.runtime.kafka.client.reading import Reader
from nextevent.runtime.kafka.commits.checkpoint import CHECKPOINT, CHECKPOINT_KEY, Checkpoint
from nextevent.state import codec, migrations
from nextevent.state.codec import Codec, Writes
from nextevent.state.purge import purge_notes
from nextevent.state.store import Store

_SYNCED_KEY = b"local/synced"


class _SyncPoint(Struct, array_like=True):
    lineage: bytes
    offset: int
    time: float


_SYNCED = Codec(_SyncPoint)


def synced(checkpoint: Checkpoint, offset: int) -> Writes:
    """The store's note that it holds everything up to the checkpoint at this offset."""
    return {_SYNCED_KEY: _SYNCED.encode(_SyncPoint(checkpoint.lineage, offset, time.time()))}


def changelog_reader(connection: Connection) -> Reader:
    return Reader(connection, max_partition_fetch_bytes=2**21)


class ChangelogCopy:
    """Copies one partition of the changelog into a store, and stops only between transactions.

    Its methods raise KafkaError if the broker fails, and CorruptStateError if the store is damaged.
    """

    def __init__(
        self, reader: Reader, source: TopicPartition, store: Store, on_progress: Callable[[], None]
    ) -> None:
        """Several may share a reader, if they take turns."""
        self.source = source
        self.checkpoint: Checkpoint | None = None
        """The last that has been copied."""
        self.records = 0
        self._position = 0
        self._reader = reader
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
            self._position = sync_point.offset
            await self.copy_to_end()
            if self.checkpoint and self.checkpoint.lineage == sync_point.lineage:
                return None
            reason = "the changelog is not the one that it copied"
        self._store.wipe()
        self._position = 0
        self.checkpoint = None
        await self.copy_to_end()
        return reason

    async def copy_to_end(self) -> None:
        """Up to the last transaction that has ended.

        A changelog has one writer at a time, so the end of what is committed splits no transaction.
        """
        end = (await self._reader.end_offsets([self.source]))[self.source]
        async for records in self._records_before(end):
            self._write(records)
        self._position = max(self._position, end)

    async def copy_up_to(self, clock: int, end: int) -> None:
        """The transactions that are whole before the offset `end`, and no later than `clock`."""
        transaction: list[Record] = []
        async for records in self._records_before(end):
            for record in records:
                transaction.append(record)
                if record.key == CHECKPOINT_KEY:
                    if CHECKPOINT.decode(record.value).clock > clock:
                        return
                    self._write(transaction)
                    self._position = record.offset + 1
                    transaction = []

    async def _records_before(self, end: int) -> AsyncIterator[list[Record]]:
        if self._position < end:
            self._reader.read_from({self.source: self._position})
            async for fetched in self._reader.up_to({self.source: end}):
                if records := [each for each in fetched.get(self.source, ()) if each.offset < end]:
                    yield records

    def _write(self, records: list[Record]) -> None:
        writes: Writes = {record.key or b"": record.value for record in records}
        if stored := writes.get(CHECKPOINT_KEY):
            found = self.checkpoint = CHECKPOINT.decode(stored)
            found.positions = migrations.with_partitions(found.positions, self.source.partition)
        elif CHECKPOINT_KEY in writes:
            # A changelog that `reset` may not delete is emptied with tombstones.
            self.checkpoint = None
        self._store.write(writes | _purge_notes_for(writes))
        self.records += len(records)
        self._on_progress()


def _purge_notes_for(writes: Writes) -> Writes:
    """A subject that another owner deleted has passed through this disk too."""
    gone = [k for k, v in writes.items() if v is None and k.startswith(codec.SUBJECTS)]
    heads = [key for key in gone if len(key) == codec.HEAD_KEY_BYTES]
    return purge_notes([*heads, *codec.SHARED_PLACES]) if heads else {}
