"""Restores a backup into a Kafka pipeline that holds no state, with any number of partitions.

The backup is checked whole before any topic is touched. The manifest says that a restore has begun
and, last of all, that it has ended, so no worker can start on half of one, and it can be run again.
"""

import math
import uuid
from collections.abc import Callable, Sequence
from contextlib import aclosing
from pathlib import Path

from aiokafka import AIOKafkaProducer, TopicPartition
from msgspec.structs import replace

from nextevent.core.events import Listing
from nextevent.errors import InputError, StateError
from nextevent.runtime import remembering
from nextevent.runtime.backups.erasures import erasures_among, erasures_end, marks_in
from nextevent.runtime.backups.restoring import SHARED, Resharder, Restored
from nextevent.runtime.backups.snapshot import POSITIONS, POSITIONS_KEY
from nextevent.runtime.kafka.client import internals
from nextevent.runtime.kafka.client.connection import (
    Connection,
    admin_client,
    explaining_failures,
    plain_consumer,
)
from nextevent.runtime.kafka.client.outbox import (
    OutgoingRecords,
    merge_by_partition,
    new_producer,
    send_all,
)
from nextevent.runtime.kafka.client.tail import read_if_present
from nextevent.runtime.kafka.commits import checkpoint as checkpoints
from nextevent.runtime.kafka.commits.checkpoint import (
    CHECKPOINT,
    Checkpoint,
    position_key,
    source_of,
)
from nextevent.runtime.kafka.exchange import records as exchange
from nextevent.runtime.kafka.tools.reset import clear_state
from nextevent.runtime.kafka.topics import manifest, stored_settings
from nextevent.runtime.kafka.topics.carried import carried_marks
from nextevent.runtime.kafka.topics.catalogue import records_to_restore
from nextevent.runtime.kafka.topics.ids import TopicIds
from nextevent.runtime.kafka.topics.topology import (
    TopicNames,
    Topology,
    existing_manifest,
    partition_counts,
    prepare,
)
from nextevent.settings import Settings
from nextevent.settings.stored import (
    TOPICS,
    StoredSettings,
    before_format_3,
    changes_between,
    to_store,
)
from nextevent.state import codec
from nextevent.state.backup import read_backup
from nextevent.state.codec import Writes


async def restore_pipeline(
    settings: Settings, file: Path, newer: Sequence[Path], report: Callable[[int], None]
) -> Restored:
    """`newer` is as for a folder. `report` gets the bytes read: the file is read twice."""
    unit, stored, positions, ids_then = _check(file, report)
    marks = [mark for source in newer for mark in marks_in(source)]
    # The topics are those of the pipeline that was here before, unless flags say otherwise.
    connection = await stored_settings.connection_to_pipeline(settings)
    replaced = await stored_settings.stored_in_pipeline(connection)
    stored = stored.with_guards_of(replaced) if replaced else stored
    stored = to_store(replace(settings, kafka=connection.kafka), stored, TOPICS)
    names = TopicNames.of(connection.kafka)
    await _make_way(connection, names)
    positions, topic_ids = await _still_valid(connection, positions, ids_then)
    topology, held = await prepare(connection, {manifest.RESTORE_BEGUN_KEY: True})
    population = {manifest.POPULATION_KEY: manifest.Population([], unit)}
    await held.propose(stored_settings.records_of(stored, version=1) | population)

    carried = [mark async for mark in carried_marks(connection, names)]
    erasures = erasures_among([*marks, *carried])
    listed = {record.key async for record in read_if_present(connection, names.catalogue)}
    resharder = Resharder(topology.partitions, erasures)
    size = file.stat().st_size
    producer = new_producer(connection)
    with explaining_failures(connection, lambda: "in the middle of the restore"):
        try:
            await producer.start()
            for placed in resharder.placed(read_backup(file, lambda done: report(size + done))):
                await _send(producer, placed, topology, listed)
            await _send(producer, _checkpoints(positions, topic_ids, topology), topology, listed)
        finally:
            await internals.discard(producer)
    await held.propose({manifest.RESTORE_ENDED_KEY: True})
    # Where the same input is read on from the backup's positions, so are the later erasures.
    end = math.inf if carried or positions else max(map(erasures_end, (file, *newer)))
    changes = changes_between(replaced, stored) if replaced else []
    return Restored(sum(resharder.subjects), end, changes)


def _check(
    file: Path, report: Callable[[int], None]
) -> tuple[str, StoredSettings, dict[str, int], dict[str, str]]:
    """Read it to its checksum. Returns its unit, settings, input positions and topics' ids."""
    wanted = codec.UNIT_KEY, remembering.KEY, POSITIONS_KEY, checkpoints.TOPIC_IDS_KEY
    found: Writes = {}
    for writes in read_backup(file, report):
        found |= {key: writes[key] for key in wanted if key in writes}
    if codec.UNIT_KEY not in found:
        raise InputError(f"{file} holds no state. Use another backup.")
    positions, ids = found.get(POSITIONS_KEY), found.get(checkpoints.TOPIC_IDS_KEY)
    unit = codec.UNIT.decode(found[codec.UNIT_KEY])
    stored = found.get(remembering.KEY)
    return (
        unit,
        remembering.STORED.decode(stored) if stored else before_format_3(unit),
        POSITIONS.decode(positions) if positions else {},
        checkpoints.TOPIC_IDS.decode(ids) if ids else {},
    )


async def _make_way(connection: Connection, names: TopicNames) -> None:
    """What only `publish`, or a restore that was cut short, has left may go. State may not."""
    held = await existing_manifest(connection, names)
    if held is None:
        return
    if manifest.POPULATION_KEY in held.records and not held.is_half_restored:
        raise StateError(
            f"The pipeline {connection.kafka.prefix!r} already holds state. Restore under another "
            "--prefix, or first run `nextevent reset`, which backs it up."
        )
    await clear_state(connection, names.internal)


async def _still_valid(
    connection: Connection, positions: dict[str, int], ids_then: dict[str, str]
) -> tuple[dict[str, int], dict[str, str]]:
    """The positions, less those in topics that have since been deleted, and the topics' ids now.

    Where a position has no id, only a topic that has become shorter shows that it was made anew.
    """
    sources = {source_of(key, 0): position for key, position in positions.items()}
    async with admin_client(connection) as admin:
        counts = await partition_counts(admin, {source.topic for source in sources})
    present = [source for source in sources if source.partition < counts.get(source.topic, 0)]
    if not present:
        return {}, {}
    with explaining_failures(connection):
        async with plain_consumer(connection, isolation_level="read_uncommitted") as consumer:
            consumer.assign(present)
            ends: dict[TopicPartition, int] = await consumer.end_offsets(present)
        async with aclosing(TopicIds(connection)) as topic_ids:
            ids = await topic_ids.of(counts)
    same = [s for s in present if ids_then.get(position_key(s, None)) in (None, ids.get(s.topic))]
    shorter = {source.topic for source in same if ends[source] < sources[source]}
    return {position_key(s, None): sources[s] for s in same if s.topic not in shorter}, ids


def _checkpoints(
    positions: dict[str, int], topic_ids: dict[str, str], topology: Topology
) -> dict[int, Writes]:
    made = [
        Checkpoint(uuid.uuid4().bytes, {}, topic_ids=topic_ids) for _ in range(topology.partitions)
    ]
    for key, position in positions.items():
        source = source_of(key, 0)
        owner = source.partition % topology.partitions
        made[owner].positions[position_key(source, owner)] = position
    for checkpoint in made:
        checkpoint.advance_clock()
    return {number: {checkpoints.KEY: CHECKPOINT.encode(each)} for number, each in enumerate(made)}


async def _send(
    producer: AIOKafkaProducer,
    placed: dict[int, Writes],
    topology: Topology,
    listed: set[bytes | None],
) -> None:
    """`listed` are the keys of the catalogue topic, whose word is newer than the backup's."""
    shared = placed.pop(SHARED, {})
    changelog = topology.names.changelog
    outgoing = [OutgoingRecords(changelog, n, list(each.items())) for n, each in placed.items()]

    def listings_under(prefix: bytes) -> list[Listing]:
        return [codec.LISTING.decode(v) for key, v in shared.items() if key.startswith(prefix)]

    described = [each for each in shared.items() if each[0].startswith(codec.DESCRIPTIONS)]
    outgoing.append(OutgoingRecords(changelog, 0, described))
    outgoing.append(exchange.description_records(listings_under(codec.DESCRIPTIONS), topology))
    outgoing += records_to_restore(topology.names.catalogue, shared, listed)
    await send_all(producer, merge_by_partition(outgoing))
