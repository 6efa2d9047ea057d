"""Clears a pipeline's topics, so that its workers start over from the events.

Only a topic that nextevent created is deleted. One of its internal topics that somebody else made
is emptied, and any other is left as it is. Marks and settings are carried over first, so no erased
subject returns, and nothing is unblocked.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from aiokafka import errors
from aiokafka.admin import RecordsToDelete

from nextevent.errors import BrokerError
from nextevent.runtime.backups.snapshot import Snapshot
from nextevent.runtime.kafka.client.admin import Admin
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.runtime.kafka.client.reading import read_topic, written_so_far
from nextevent.runtime.kafka.client.sending import Keyed, send_to
from nextevent.runtime.kafka.topics import stored_settings
from nextevent.runtime.kafka.topics.carried import carried_notes, carry
from nextevent.runtime.kafka.topics.creation import delete_topics
from nextevent.runtime.kafka.topics.manifest import (
    Manifest,
    as_json,
    created_records,
    created_topics,
)
from nextevent.runtime.kafka.topics.topology import TopicNames
from nextevent.state import codec, migrations

# While its coordinator starts or moves.
_TRIES_FOR_THE_GROUP = 50


class Cleared(NamedTuple):
    deleted: list[str]
    emptied: list[str]
    kept: list[str]
    """Those that nextevent did not create."""


async def require_no_workers(connection: Connection) -> None:
    """Raises BrokerError unless the broker says that the group is empty."""
    async with connection.admin() as admin:
        for _ in range(_TRIES_FOR_THE_GROUP):
            (described,) = await admin.describe_consumer_groups([connection.kafka.prefix])
            (group,) = described.to_object()["groups"]
            # An answer with an error lists no members either.
            error = errors.for_code(group["error_code"])
            if not error.retriable:
                break
            await asyncio.sleep(0.1)
    if error is not errors.NoError:
        raise BrokerError(
            f"The broker did not say whether workers of {connection.kafka.prefix!r} are running "
            f"({error.__name__}). Check that this client may describe their group, and try again."
        )
    if members := group["members"]:
        raise BrokerError(
            f"Workers of {connection.kafka.prefix!r} are running ({len(members)}). Stop them "
            "first. One that was killed counts until its --session-timeout has passed."
        )


async def carry_marks(connection: Connection, snapshot: Snapshot, lifetime_ms: int | None) -> None:
    now = int(time.time() * 1000)

    def carried() -> Keyed:
        for shard in snapshot.shards:
            for key, value in shard.scan(codec.MARKS):
                mark = codec.MARK.decode(value)
                mark.reset_at = now
                # What changed nothing the first time will come again in its place.
                if mark.is_of_a_removal:
                    yield key, codec.MARK.encode(mark)

    await carry(connection, carried(), lifetime_ms)


async def carry_settings(connection: Connection, lifetime_ms: int | None) -> None:
    """The workers that start over then block, hide and keep what these did."""
    if stored := await stored_settings.stored_in_pipeline(connection):
        await carry(connection, as_json(stored_settings.records_of(stored, version=1)), lifetime_ms)


async def clear_state(connection: Connection, topics: Collection[str]) -> Cleared:
    """No worker may be running. It can be run again if it is cut short."""
    names = TopicNames.of(connection.kafka)
    await require_no_workers(connection)
    ours = await _created_by_us(connection)
    async with connection.admin() as admin:
        present = set(await admin.partition_counts({*topics, *ours}))
        asked = present.intersection(topics)
        deleted = asked & ours
        emptied = (asked - ours).intersection(names.internal)
        # The manifest knows whose the topics are, so that is carried over, and it goes last.
        if deleted or emptied:
            # Without the note, those that stay are only safer from the next reset.
            with suppress(BrokerError):
                await carry(connection, as_json(created_records((ours & present) - asked)))
        for turn in (asked - {names.manifest}, {names.manifest}):
            for topic in sorted(turn & emptied):
                await _empty(connection, admin, topic)
            await delete_topics(admin, turn & deleted)
    with suppress(BrokerError):
        await carry(connection, dict.fromkeys(created_records(deleted)).items())
    return Cleared(sorted(deleted), sorted(emptied), sorted(asked - deleted - emptied))


async def _created_by_us(connection: Connection) -> set[str]:
    manifest = await Manifest.of(connection)
    ours = created_topics([*await carried_notes(connection), *manifest.records])
    if manifest.layout:
        names = TopicNames.of(connection.kafka)
        named_by_default = set(names.all) & set(TopicNames.default(connection.kafka.prefix).all)
        ours |= migrations.unlisted_topics(manifest.layout.format, named_by_default)
    return ours


async def _empty(connection: Connection, admin: Admin, topic: str) -> None:
    configs = await admin.topic_configs([topic])
    if "delete" in configs[topic].get("cleanup.policy", "delete"):
        ends = await written_so_far(connection, await connection.partitions_of(topic))
        await admin.delete_records({each: RecordsToDelete(end) for each, end in ends.items()})
        return
    # Kafka will not cut a compacted topic, so each key gets a tombstone.
    tombstones: dict[int, dict[bytes | None, None]] = defaultdict(dict)
    async for number, records in read_topic(connection, topic):
        tombstones[number] |= dict.fromkeys(record.key for record in records)
    for number, held in tombstones.items():
        await send_to(connection, topic, number, held.items())
