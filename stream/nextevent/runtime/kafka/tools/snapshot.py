"""A consistent cut of a Kafka pipeline, taken while its workers run, and without their help.

Each changelog is copied to a scratch store. A partition on its own is consistent at any checkpoint,
but partitions also send each other events and handovers. So all are read up to the same clock,
after which nothing has been received that was not also sent. What has been sent and not yet
received is taken from the topics. Count updates in flight are not needed, since a restore counts
afresh.
"""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, closing
from itertools import chain

from aiokafka import TopicPartition

from nextevent.core.arrival import as_live, wall_clock
from nextevent.core.domain import Domain
from nextevent.core.events import Event
from nextevent.core.subjects.claim import Claim
from nextevent.errors import StateError
from nextevent.io.feeds import FeedDecoder
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.runtime import remembering
from nextevent.runtime.backups.snapshot import POSITIONS, POSITIONS_KEY, SCRATCH_MEMORY, Snapshot
from nextevent.runtime.kafka.client.batches import Record
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.runtime.kafka.client.reading import Reader, written_so_far
from nextevent.runtime.kafka.commits.changelog import ChangelogCopy, changelog_reader
from nextevent.runtime.kafka.commits.checkpoint import (
    TOPIC_IDS,
    TOPIC_IDS_KEY,
    Checkpoint,
    Stamp,
    position_key,
    source_of,
)
from nextevent.runtime.kafka.exchange.events import FROM_A_FILE, arrival_of
from nextevent.runtime.kafka.exchange.handovers import decode_handovers
from nextevent.runtime.kafka.topics.catalogue import read_catalogue_topic
from nextevent.runtime.kafka.topics.manifest import Manifest
from nextevent.runtime.kafka.topics.stored_settings import latest_in
from nextevent.runtime.kafka.topics.topology import TopicNames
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
    manifest = await Manifest.of(connection)
    layout, population = manifest.layout, manifest.population
    # A `reset` that was cut short can leave a manifest with no changelog.
    needed = {names.changelog, *names.between_partitions}
    present = {source.topic for source in await connection.partitions_of(*needed)}
    if not (layout and population) or manifest.is_half_restored or present != needed:
        yield None
        return
    started = wall_clock()
    domain = remembering.domain_counted_as(population.unit)
    with temporary_folder() as folder, ExitStack() as stores:
        memory = StoreMemory(SCRATCH_MEMORY)
        *shards, shared = (
            stores.enter_context(closing(Store(folder / str(number), memory, durable=False)))
            for number in range(layout.partitions + 1)
        )
        with connection.explaining_failures(), progress() as advance:
            checkpoints = await _copy_changelogs(connection, shards, advance)
            in_flight = [each for shard in shards for _, each in shard.scan(inbox.PREFIX)]
            unreceived = _unreceived(connection, checkpoints, domain)
            in_flight += [inbox.IN_FLIGHT.encode(each) async for each in unreceived]
            catalogue = await read_catalogue_topic(connection, names.catalogue)
        writes = _input_positions(checkpoints, names)
        writes |= {codec.numbered_key(inbox.PREFIX, n): each for n, each in enumerate(in_flight)}
        ledger = catalogue.ledger()
        writes |= codec.campaign_writes(catalogue.campaigns)
        writes |= {codec.LISTINGS + k.encode(): codec.LISTING.encode(v) for k, v in ledger.items()}
        writes[codec.UNIT_KEY] = codec.UNIT.encode(population.unit)
        if stored := latest_in(manifest.records)[1]:
            writes[remembering.KEY] = remembering.STORED.encode(stored.without(TOPICS))
        shared.write(writes)
        for shard in shards:
            _apply_patches(shard, domain)
        yield Snapshot(shards, shared, started)


async def _copy_changelogs(
    connection: Connection, shards: list[Store], advance: Callable[[int, str], None]
) -> list[Checkpoint]:
    """All up to one clock. Returns the checkpoint at which each partition was cut."""
    changelog = TopicNames.of(connection.kafka).changelog

    def records() -> int:
        return sum(copy.records for copy in copies)

    def show_progress() -> None:
        advance(records(), f"{records():,} records")

    async with changelog_reader(connection) as reader:
        copies = [
            ChangelogCopy(reader, TopicPartition(changelog, number), store, show_progress)
            for number, store in enumerate(shards)
        ]
        # Compaction may drop a value while its successor is still unread, so get near the end.
        for _ in range(_MOST_PASSES):
            started = time.monotonic()
            for copy in copies:
                await copy.copy_to_end()
            if time.monotonic() - started < _QUICK_PASS_SECONDS:
                break
        clock = max(copy.checkpoint.clock if copy.checkpoint else 0 for copy in copies)
        # One partition may commit within the clock after it has been read, and another receive
        # that before it is read. A pass that finds nothing new shows that none has.
        for _ in range(_MOST_PASSES):
            before = records()
            ends = await written_so_far(connection, [copy.source for copy in copies])
            for copy in copies:
                await copy.copy_up_to(clock, ends[copy.source])
            if records() == before:
                return [copy.checkpoint or Checkpoint() for copy in copies]
    raise StateError(
        "Some workers' clocks are far behind the others', so their state cannot be cut while they "
        "write. Set the clocks, or stop the workers."
    )


async def _unreceived(
    connection: Connection, checkpoints: list[Checkpoint], domain: Domain
) -> AsyncIterator[InFlight]:
    """What was sent within the cut, and not received within it."""
    names = TopicNames.of(connection.kafka)
    decoder = FeedDecoder(_ANY_SIZE.inputs._replace(subjects=domain.settings))
    # A merged subject comes before any event that may concern it.
    for topic in (names.handovers, names.forwarded):
        sources = [TopicPartition(topic, number) for number in range(len(checkpoints))]
        starts = {s: checkpoints[s.partition].positions.get(position_key(s), 0) for s in sources}
        ends = await written_so_far(connection, sources)
        async with Reader(connection) as reader:
            reader.read_from(starts)
            async for fetched in reader.up_to(ends):
                for record in chain.from_iterable(fetched.values()):
                    stamp = Stamp.of(record)
                    if stamp and stamp.clock > checkpoints[stamp.sender].clock:
                        continue
                    if topic == names.handovers:
                        yield _handover_in(record)
                    elif event := _event_in(record, decoder):
                        yield event


def _handover_in(record: Record) -> InFlight:
    (handover,) = decode_handovers([record])
    if isinstance(handover, Claim):
        return InFlight("", claim=handover)
    return InFlight(handover.into, handover=handover)


def _event_in(record: Record, decoder: FeedDecoder) -> InFlight | None:
    """None if a worker would reject it."""
    now = wall_clock()
    arrival = arrival_of(record, now)
    event: object = decoder.decode(record.value)
    if isinstance(event, Event) and FROM_A_FILE not in record.headers:
        event = as_live(event, arrival, now)
    return InFlight(event.subject, event, arrival) if isinstance(event, Event) else None


def _input_positions(checkpoints: list[Checkpoint], names: TopicNames) -> Writes:
    positions = {}
    topic_ids = {}
    for checkpoint in checkpoints:
        for key, position in checkpoint.positions.items():
            if (topic := source_of(key).topic) not in names.between_partitions:
                positions[key] = position
                if topic in checkpoint.topic_ids:
                    topic_ids[key] = checkpoint.topic_ids[topic]
    return {POSITIONS_KEY: POSITIONS.encode(positions), TOPIC_IDS_KEY: TOPIC_IDS.encode(topic_ids)}


def _apply_patches(shard: Store, domain: Domain) -> None:
    cache = SubjectCache(shard.get, domain, Vocabulary(), 2**31, 2**62, PatchLog(shard))
    shard.write(cache.take_writes(whole=True))
