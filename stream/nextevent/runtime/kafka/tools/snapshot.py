"""A consistent cut of a Kafka pipeline, taken while its workers run, and without their help.

Each changelog is copied to a scratch store. A partition on its own is consistent at any checkpoint,
but partitions also send each other events and handovers. So all are read up to the same clock,
after which nothing has been received that was not also sent. What has been sent and not yet
received is taken from the topics. Count updates in flight are not needed, since a restore counts
afresh.
"""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager, closing
from itertools import count

from aiokafka import AIOKafkaConsumer, TopicPartition

from nextevent.core.arrival import as_live, wall_clock
from nextevent.core.events import Event
from nextevent.core.subjects.claim import Claim
from nextevent.errors import StateError
from nextevent.io.feeds import FeedDecoder
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.runtime import remembering
from nextevent.runtime.backups.snapshot import POSITIONS, POSITIONS_KEY, SCRATCH_MEMORY, Snapshot
from nextevent.runtime.kafka.client.connection import (
    Connection,
    admin_client,
    explaining_failures,
    plain_consumer,
)
from nextevent.runtime.kafka.client.internals import Record
from nextevent.runtime.kafka.commits import checkpoint as checkpoints
from nextevent.runtime.kafka.commits.changelog import FETCH_BYTES, ChangelogReader
from nextevent.runtime.kafka.commits.checkpoint import CHECKPOINT, Stamp, position_key, source_of
from nextevent.runtime.kafka.exchange import records as exchange
from nextevent.runtime.kafka.topics import manifest
from nextevent.runtime.kafka.topics.catalogue import read_catalogue_topic
from nextevent.runtime.kafka.topics.stored_settings import latest_in
from nextevent.runtime.kafka.topics.topology import TopicNames, existing_manifest, partition_counts
from nextevent.runtime.kafka.worker.intake import FROM_A_FILE
from nextevent.settings import Settings
from nextevent.settings.stored import TOPICS
from nextevent.state import codec, inbox
from nextevent.state.cache import SubjectCache
from nextevent.state.codec import Writes
from nextevent.state.inbox import InFlight
from nextevent.state.patches import PatchLog
from nextevent.state.store import Store, StoreMemory
from nextevent.temporary import temporary_folder

# The workers have already held these records to their own limits.
_ANY_SIZE = Settings().changed(max_event_bytes=2**30, max_id_bytes=2**30, max_event_depth=2**10)
_MOST_PASSES = 20
_QUICK_PASS_SECONDS = 1.0


@asynccontextmanager
async def snapshot_of_pipeline(
    connection: Connection,
    progress: Callable[[], AbstractContextManager[Callable[[int, str], None]]],
) -> AsyncIterator[Snapshot | None]:
    """None if no worker has ever run. `progress` makes a display, to be shown while it is taken."""
    names = TopicNames.of(connection.kafka)
    held = await existing_manifest(connection, names)
    layout = held and held.get(manifest.LAYOUT_KEY, manifest.Layout)
    population = held and held.get(manifest.POPULATION_KEY, manifest.Population)
    if (
        not (held and layout and population)
        or held.is_half_restored
        or not await _has_state(connection, names)
    ):
        yield None
        return
    started = wall_clock()
    async with AsyncExitStack() as resources:
        folder = resources.enter_context(temporary_folder())
        memory = StoreMemory(SCRATCH_MEMORY)
        *shards, shared = (
            resources.enter_context(closing(Store(folder / str(number), memory, durable=False)))
            for number in range(layout.partitions + 1)
        )
        with explaining_failures(connection), progress() as advance:

            def report(offsets: int) -> None:
                advance(offsets, f"{offsets:,} records")

            async with _Cut.of(connection, names, shards, report) as cut:
                await cut.copy_changelogs()
                await cut.copy_in_flight(shared)
                shared.write(cut.input_positions())
            await _copy_catalogue(connection, names, shared)
        shared.write({codec.UNIT_KEY: codec.UNIT.encode(population.unit)})
        if stored := latest_in(held.records)[1]:
            shared.write({remembering.KEY: remembering.STORED.encode(stored.without(TOPICS))})
        for shard in shards:
            _apply_patches(shard)
        yield Snapshot(shards, shared, started)


async def _has_state(connection: Connection, names: TopicNames) -> bool:
    """A `reset` that was cut short can leave a manifest with no changelog."""
    async with admin_client(connection) as admin:
        needed = {names.changelog, *names.between_partitions}
        return (await partition_counts(admin, needed)).keys() == needed


class _Cut:
    def __init__(
        self,
        consumer: AIOKafkaConsumer,
        uncommitted: AIOKafkaConsumer,
        names: TopicNames,
        shards: list[Store],
        report: Callable[[int], None],
    ) -> None:
        self._consumer = consumer
        self._uncommitted = uncommitted
        self._names = names
        self._shards = shards
        self._report = report
        self._offsets_read = 0
        self._readers = {
            (partition := TopicPartition(names.changelog, number)): ChangelogReader(
                consumer, partition, store, self._note_progress
            )
            for number, store in enumerate(shards)
        }

    @classmethod
    @asynccontextmanager
    async def of(
        cls,
        connection: Connection,
        names: TopicNames,
        shards: list[Store],
        report: Callable[[int], None],
    ) -> AsyncIterator["_Cut"]:
        async with (
            plain_consumer(connection, max_partition_fetch_bytes=FETCH_BYTES) as consumer,
            plain_consumer(connection, isolation_level="read_uncommitted") as uncommitted,
        ):
            yield cls(consumer, uncommitted, names, shards, report)

    async def copy_changelogs(self) -> None:
        # Compaction may drop a value while its successor is still unread, so get near the end
        # first.
        for _ in range(_MOST_PASSES):
            started = time.monotonic()
            for partition, reader in self._readers.items():
                self._consumer.assign([partition])
                await reader.copy_to_end()
            if time.monotonic() - started < _QUICK_PASS_SECONDS:
                break
        # A fetch can end within a transaction. From here on only whole ones are stored.
        for partition, reader in self._readers.items():
            await self._finish_transaction(partition, reader)
        clock = max(map(self._clock_of, range(len(self._shards))))
        open_ended = dict(self._readers)
        for _ in range(_MOST_PASSES):
            records = sum(reader.records for reader in self._readers.values())
            for partition, reader in list(open_ended.items()):
                if await self._copy_up_to(clock, partition, reader):
                    del open_ended[partition]
            if records == sum(reader.records for reader in self._readers.values()):
                return
        raise StateError(
            "Workers of release 1 are writing, and their state cannot be cut while they do. "
            "Upgrade them first, or stop them."
        )

    async def copy_in_flight(self, shared: Store) -> None:
        decoder = FeedDecoder(_ANY_SIZE.inputs)
        serials = count()

        def keep(found: InFlight) -> None:
            key = codec.numbered_key(inbox.PREFIX, next(serials))
            shared.write({key: inbox.IN_FLIGHT.encode(found)})

        for number, shard in enumerate(self._shards):
            for _, value in shard.scan(inbox.PREFIX):
                keep(inbox.IN_FLIGHT.decode(value))
            async for record in self._unreceived(TopicPartition(self._names.handovers, number)):
                (handover,) = exchange.decode_handovers([record])
                if isinstance(handover, Claim):
                    keep(InFlight("", claim=handover))
                else:
                    handover.is_subtracted = True
                    keep(InFlight(handover.into, handover=handover))
            async for record in self._unreceived(TopicPartition(self._names.forwarded, number)):
                if isinstance(event := decoder.decode(record.value), Event):
                    stamp = Stamp.of(record)
                    arrival = (stamp.arrival if stamp else record.timestamp) or wall_clock()
                    is_live = FROM_A_FILE not in record.headers
                    taken = as_live(event, arrival, wall_clock()) if is_live else event
                    if isinstance(taken, Event):
                        keep(InFlight(taken.subject, taken, arrival))

    def input_positions(self) -> Writes:
        positions = {}
        topic_ids = {}
        for partition, reader in self._readers.items():
            if (checkpoint := reader.checkpoint) is None:
                continue
            for key, position in checkpoint.positions.items():
                source = source_of(key, partition.partition)
                if source.topic not in self._names.between_partitions:
                    positions[position_key(source, None)] = position
                    if topic_id := checkpoint.topic_ids.get(source.topic):
                        topic_ids[position_key(source, None)] = topic_id
        return {
            POSITIONS_KEY: POSITIONS.encode(positions),
            checkpoints.TOPIC_IDS_KEY: checkpoints.TOPIC_IDS.encode(topic_ids),
        }

    def _clock_of(self, number: int) -> int:
        checkpoint = self._readers[TopicPartition(self._names.changelog, number)].checkpoint
        return checkpoint.clock if checkpoint else 0

    def _note_progress(self, offsets: int) -> None:
        self._offsets_read += offsets
        self._report(self._offsets_read)

    async def _written_so_far(self, partition: TopicPartition) -> int:
        """With the transactions that are open, or whose ends have yet to reach this partition."""
        return int((await self._uncommitted.end_offsets([partition]))[partition])

    async def _finish_transaction(self, partition: TopicPartition, reader: ChangelogReader) -> None:
        self._consumer.assign([partition])
        self._consumer.seek(partition, reader.position)
        while reader.is_within_transaction:
            records = await reader.fetch()
            keys = [record.key for record in records]
            if checkpoints.KEY in keys:
                records = records[: keys.index(checkpoints.KEY) + 1]
                reader.position = records[-1].offset + 1
            reader.store(records)

    async def _copy_up_to(
        self, clock: int, partition: TopicPartition, reader: ChangelogReader
    ) -> bool:
        """Store the transactions up to this clock. Returns whether a later one has been seen."""
        end = await self._written_so_far(partition)
        self._consumer.assign([partition])
        self._consumer.seek(partition, reader.position)
        transaction: list[Record] = []
        while reader.position < end or transaction:
            for record in await reader.fetch():
                transaction.append(record)
                if record.key == checkpoints.KEY:
                    if CHECKPOINT.decode(record.value).clock > clock:
                        return True
                    reader.store(transaction)
                    transaction = []
        return False

    async def _unreceived(self, source: TopicPartition) -> AsyncIterator[Record]:
        """What was sent within the cut, and not received within it."""
        checkpoint = self._readers[
            TopicPartition(self._names.changelog, source.partition)
        ].checkpoint
        position = checkpoint.positions.get(source.topic, 0) if checkpoint else 0
        end = await self._written_so_far(source)
        self._consumer.assign([source])
        self._consumer.seek(source, position)
        while await self._consumer.position(source) < end:
            for record in (await self._consumer.getmany(timeout_ms=20)).get(source, ()):
                stamp = Stamp.of(record)
                if stamp is None or stamp.clock <= self._clock_of(stamp.sender):
                    yield record


async def _copy_catalogue(connection: Connection, names: TopicNames, shared: Store) -> None:
    held = await read_catalogue_topic(connection, names.catalogue)
    shared.write(
        {codec.LISTINGS + k.encode(): codec.LISTING.encode(v) for k, v in held.ledger().items()}
    )


def _apply_patches(shard: Store) -> None:
    cache = SubjectCache(shard, Vocabulary(), 2**31, 2**62, PatchLog(shard))
    shard.write(cache.take_writes(whole=True))
