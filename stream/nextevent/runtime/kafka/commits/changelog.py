"""A partition's changelog is the truth about its state. The local store is a copy that catches up.

Every transaction ends its changelog records with a checkpoint, and the store notes where it last
saw one. Catching up starts at that record, so a sound log always shows a checkpoint, and its
lineage tells whether the log is still the one that the store was copied from.

What the owner notes for purging is in the changelog too, so every copy purges the same. A note goes
as a tombstone, which the broker drops in time.
"""

import time
from collections.abc import AsyncIterator, Callable, Iterator

from aiokafka import TopicPartition
from msgspec import Struct

from nextevent.runtime.kafka.client.batches import Record
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.runtime.kafka.client.reading import Reader
from nextevent.runtime.kafka.commits.checkpoint import CHECKPOINT, CHECKPOINT_KEY, Checkpoint
from nextevent.state import codec, migrations
from nextevent.state.codec import LOCAL, Codec, Writes
from nextevent.state.purge import NOTES, purge_notes
from nextevent.state.store import Store

_SYNCED_KEY = b"local/synced"
# Copying blocks the event loop, which may have partitions to serve.
MOST_RECORDS_AT_ONCE = 2048


class _SyncPoint(Struct, array_like=True):
    lineage: bytes
    offset: int
    time: float


_SYNCED = Codec(_SyncPoint)


def synced(checkpoint: Checkpoint, offset: int) -> Writes:
    """The store's note that it holds everything up to the checkpoint at this offset."""
    return {_SYNCED_KEY: _SYNCED.encode(_SyncPoint(checkpoint.lineage, offset, time.time()))}


def changelog_records(writes: Writes) -> Iterator[tuple[bytes, bytes | None]]:
    for key, value in writes.items():
        if not key.startswith(LOCAL):
            yield key, value
        elif key.startswith(NOTES):
            yield key, None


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
        self.position = 0
        """The offset of the next record to copy."""
        self._checkpoint_offset = 0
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
            self.position = sync_point.offset
            await self.copy_to_end()
            if self.checkpoint and self.checkpoint.lineage == sync_point.lineage:
                return None
            reason = "the changelog is not the one that it copied"
        self._store.wipe()
        self.position = 0
        self.checkpoint = None
        await self.copy_to_end()
        return reason

    async def copy_to_end(self) -> None:
        """Up to the last transaction that has ended.

        A changelog has one writer at a time, so the end of what is committed splits no transaction.
        """
        end = (await self._reader.end_offsets([self.source]))[self.source]
        async for records in self._records_before(end):
            self.write(records)
        self.position = max(self.position, end)

    async def copy_up_to(self, clock: int, end: int) -> None:
        """The transactions that are whole before the offset `end`, and no later than `clock`."""
        transaction: list[Record] = []
        async for records in self._records_before(end):
            for record in records:
                transaction.append(record)
                if record.key == CHECKPOINT_KEY:
                    if CHECKPOINT.decode(record.value).clock > clock:
                        return
                    self.write(transaction)
                    transaction = []

    def note_synced(self) -> None:
        """Call this only at the end of the changelog. A later `catch_up` then starts from here."""
        if self.checkpoint:
            self._store.write(synced(self.checkpoint, self._checkpoint_offset))

    async def _records_before(self, end: int) -> AsyncIterator[list[Record]]:
        if self.position < end:
            self._reader.read_from({self.source: self.position})
            async for fetched in self._reader.up_to({self.source: end}, MOST_RECORDS_AT_ONCE):
                if records := [each for each in fetched.get(self.source, ()) if each.offset < end]:
                    yield records

    def write(self, records: list[Record]) -> Writes:
        """Store the next records, and return what that took."""
        writes: Writes = {record.key or b"": record.value for record in records}
        if stored := writes.get(CHECKPOINT_KEY):
            found = self.checkpoint = CHECKPOINT.decode(stored)
            found.positions = migrations.with_partitions(found.positions, self.source.partition)
            last = next(each for each in reversed(records) if each.key == CHECKPOINT_KEY)
            self._checkpoint_offset = last.offset
        elif CHECKPOINT_KEY in writes:
            # A changelog that `reset` may not delete is emptied with tombstones.
            self.checkpoint = None
        writes |= _purge_notes_for(writes)
        self._store.write(writes)
        self.position = records[-1].offset + 1
        self.records += len(records)
        self._on_progress()
        return writes


def _purge_notes_for(writes: Writes) -> Writes:
    """What the owner deleted has passed through this disk too."""
    gone = [key for key, value in writes.items() if value is None]
    if notes := [key for key in gone if key.startswith(NOTES)]:
        return dict.fromkeys(notes, b"")
    # The changelogs of formats 1 and 2 have no notes.
    heads = [k for k in gone if k.startswith(codec.SUBJECTS) and len(k) == codec.HEAD_KEY_BYTES]
    return purge_notes([*heads, *codec.SHARED_PLACES]) if heads else {}
