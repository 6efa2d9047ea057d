"""Restores a backup into a Kafka pipeline that holds no state, with any number of partitions.

The backup is checked whole before any topic is touched. The manifest says that a restore has begun
and, last of all, that it has ended, so no worker can start on half of one, and it can be run again.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import aclosing
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from nextevent.errors import InputError, StateError
from nextevent.runtime import remembering
from nextevent.runtime.backups.erasures import erasures_among, erasures_end, marks_in
from nextevent.runtime.backups.restoring import SHARED, Resharder, Restored
from nextevent.runtime.backups.snapshot import POSITIONS, POSITIONS_KEY
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.runtime.kafka.client.reading import oldest_held, records_in, written_so_far
from nextevent.runtime.kafka.client.sending import Outbox, sending
from nextevent.runtime.kafka.client.topic_ids import TopicIds
from nextevent.runtime.kafka.commits import checkpoint as checkpoints
from nextevent.runtime.kafka.commits.checkpoint import Checkpoint, position_key, source_of
from nextevent.runtime.kafka.exchange.rows import write_side_table
from nextevent.runtime.kafka.tools.reset import clear_state
from nextevent.runtime.kafka.topics import manifest, stored_settings
from nextevent.runtime.kafka.topics.carried import carried_marks
from nextevent.runtime.kafka.topics.catalogue import write_restored
from nextevent.runtime.kafka.topics.preparing import prepare
from nextevent.runtime.kafka.topics.topology import TopicNames, Topology
from nextevent.settings import Settings
from nextevent.settings.stored import TOPICS, StoredSettings, changes_between, to_store
from nextevent.state import codec
from nextevent.state.backup import read_backup
from nextevent.state.codec import Writes
from nextevent.state.migrations import settings_of_unit


async def restore_pipeline(
    settings: Settings, file: Path, newer: Sequence[Path], on_progress: Callable[[int], None]
) -> Restored:
    """`newer` is as for a folder. `on_progress` gets the bytes read: the file is read twice."""
    unit, stored, positions_then, ids_then = _check(file, on_progress)
    marks = [mark for source in newer for mark in marks_in(source)]
    # The topics are those of the pipeline that was here before, unless flags say otherwise.
    connection = await stored_settings.connection_to_pipeline(settings)
    replaced = await stored_settings.stored_in_pipeline(connection)
    stored = stored.with_guards_of(replaced) if replaced else stored
    stored = to_store(replace(settings, kafka=connection.kafka), stored, TOPICS)
    names = TopicNames.of(connection.kafka)
    await _make_way(connection, names)
    positions, topic_ids = await _still_valid(connection, positions_then, ids_then)
    topology, held = await prepare(connection, {manifest.RESTORE_BEGUN_KEY: True})
    population = {manifest.POPULATION_KEY: manifest.Population([], unit)}
    await held.propose(stored_settings.records_of(stored, version=1) | population)

    carried = [mark async for mark in carried_marks(connection)]
    erasures = erasures_among([*marks, *carried])
    listed = {record.key async for record in records_in(connection, names.catalogue)}
    resharder = Resharder(topology.partitions, erasures)
    size = file.stat().st_size
    pieces = resharder.placed(read_backup(file, lambda done: on_progress(size + done)))
    async with sending(connection, lambda: "in the middle of the restore") as sender:
        for placed in chain(pieces, [_checkpoints(positions, topic_ids, topology)]):
            await sender.send(_outbox_of(placed, topology, listed))
    await held.propose({manifest.RESTORE_ENDED_KEY: True})
    end = max(map(erasures_end, (file, *newer)))
    reset_at = max((mark.reset_at or 0 for _, mark in carried), default=0)
    is_whole = positions == positions_then
    if reset_at >= erasures_end(file) or (
        is_whole and await _misses_no_event(connection, positions, names)
    ):
        end = math.inf
    changes = changes_between(replaced, stored) if replaced else []
    return Restored(sum(resharder.subjects), end, changes)


def _check(
    file: Path, on_progress: Callable[[int], None]
) -> tuple[str, StoredSettings, dict[str, int], dict[str, str]]:
    """Read it to its checksum. Returns its unit, settings, input positions and topics' ids."""
    wanted = codec.UNIT_KEY, remembering.KEY, POSITIONS_KEY, checkpoints.TOPIC_IDS_KEY
    found: Writes = {}
    for writes in read_backup(file, on_progress):
        found |= {key: writes[key] for key in wanted if key in writes}
    if codec.UNIT_KEY not in found:
        raise InputError(f"{file} holds no state. Use another backup.")
    positions, ids = found.get(POSITIONS_KEY), found.get(checkpoints.TOPIC_IDS_KEY)
    unit = codec.UNIT.decode(found[codec.UNIT_KEY])
    stored = found.get(remembering.KEY)
    return (
        unit,
        remembering.STORED.decode(stored) if stored else settings_of_unit(unit),
        POSITIONS.decode(positions) if positions else {},
        checkpoints.TOPIC_IDS.decode(ids) if ids else {},
    )


async def _make_way(connection: Connection, names: TopicNames) -> None:
    """What only `publish`, or a restore that was cut short, has left may go. State may not."""
    held = await manifest.Manifest.of(connection)
    if held.population and not held.is_half_restored:
        raise StateError(
            f"The pipeline {connection.kafka.prefix!r} already holds state. Restore under another "
            "--prefix, or first run `nextevent reset`, which backs it up."
        )
    if held.layout:
        await clear_state(connection, names.internal)


async def _still_valid(
    connection: Connection, positions: dict[str, int], ids_then: dict[str, str]
) -> tuple[dict[str, int], dict[str, str]]:
    """The positions, less those in topics that have since been deleted, and the topics' ids now.

    Where a position has no id, only a topic that has become shorter shows that it was made anew.
    """
    topics = {source_of(key).topic for key in positions}
    present = [s for s in await connection.partitions_of(*topics) if position_key(s) in positions]
    if not present:
        return {}, {}
    ends = await written_so_far(connection, present)
    with connection.explaining_failures():
        async with aclosing(TopicIds(connection)) as topic_ids:
            ids = await topic_ids.of({source.topic for source in present})
    same = {
        key: source
        for source in present
        if ids_then.get(key := position_key(source)) in (None, ids.get(source.topic))
    }
    shorter = {source.topic for key, source in same.items() if ends[source] < positions[key]}
    return {key: positions[key] for key in same if same[key].topic not in shorter}, ids


async def _misses_no_event(
    connection: Connection, positions: dict[str, int], names: TopicNames
) -> bool:
    """Whether the workers will read all that came after the backup, and so its erasures."""
    sources = list(map(source_of, positions))
    if not sources or not all(source.topic in names.events for source in sources):
        return False
    starts = await oldest_held(connection, sources)
    return all(starts[source] <= positions[position_key(source)] for source in sources)


def _checkpoints(
    positions: dict[str, int], topic_ids: dict[str, str], topology: Topology
) -> dict[int, Writes]:
    made = [Checkpoint(topic_ids=topic_ids) for _ in range(topology.partitions)]
    for key, position in positions.items():
        made[topology.owner_of(source_of(key))].positions[key] = position
    for checkpoint in made:
        checkpoint.advance_clock()
    return {number: checkpoint.as_writes() for number, checkpoint in enumerate(made)}


def _outbox_of(placed: dict[int, Writes], topology: Topology, listed: set[bytes | None]) -> Outbox:
    """`listed` are the keys of the catalogue topic, whose word is newer than the backup's."""
    outbox = Outbox()
    shared = placed.pop(SHARED, {})
    for number, writes in placed.items():
        outbox.add(topology.names.changelog, number, writes.items())
    described = {key: value for key, value in shared.items() if key.startswith(codec.DESCRIPTIONS)}
    outbox.add(topology.names.changelog, 0, described.items())
    published = {codec.row_key(codec.LISTING.decode(v).item): v for v in described.values()}
    write_side_table(outbox, published, topology)
    write_restored(outbox, topology.names.catalogue, shared, listed)
    return outbox
