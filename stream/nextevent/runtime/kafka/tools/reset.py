"""Clears a pipeline's topics, so that its workers start over from the events.

Only a topic that nextevent created is deleted. One of its internal topics that somebody else made
is emptied, and any other is left as it is. Marks and settings are carried over first, so no erased
subject returns, and nothing is unblocked.
"""

import asyncio
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import msgspec
from aiokafka import TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete

from nextevent.errors import BrokerError
from nextevent.runtime.backups.snapshot import Snapshot
from nextevent.runtime.kafka.client import internals
from nextevent.runtime.kafka.client.connection import (
    Connection,
    admin_client,
    explaining_failures,
    plain_consumer,
)
from nextevent.runtime.kafka.client.internals import Message
from nextevent.runtime.kafka.client.outbox import OutgoingRecords, new_producer, send_all
from nextevent.runtime.kafka.client.tail import read_if_present, read_partitions
from nextevent.runtime.kafka.topics import manifest, stored_settings
from nextevent.runtime.kafka.topics.topology import (
    TopicNames,
    create_carried,
    delete_topics,
    existing_manifest,
    partition_counts,
    topic_configs,
)
from nextevent.state import codec

_MESSAGES_AT_ONCE = 10_000
# While its coordinator starts or moves.
_TRIES_FOR_THE_GROUP = 50


class Cleared(NamedTuple):
    deleted: list[str]
    emptied: list[str]
    kept: list[str]
    """Those that nextevent did not create."""


async def require_no_workers(connection: Connection) -> None:
    """Raises BrokerError unless the broker says that the group is empty."""
    async with admin_client(connection) as admin:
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
            f"Workers of {connection.kafka.prefix!r} are running ({len(members)}). Stop them first."
        )


async def carry_marks(connection: Connection, snapshot: Snapshot, lifetime_ms: int | None) -> None:
    now = int(time.time() * 1000)

    def carried() -> Iterable[Message]:
        for shard in snapshot.shards:
            for key, value in shard.scan(codec.MARKS):
                mark = codec.MARK.decode(value)
                mark.reset_at = now
                # What changed nothing the first time will come again in its place.
                if mark.is_of_a_removal:
                    yield key, codec.MARK.encode(mark)

    await _carry(connection, carried(), lifetime_ms)


async def carry_settings(connection: Connection, lifetime_ms: int | None) -> None:
    """The workers that start over then block, hide and keep what these did."""
    if stored := await stored_settings.stored_in_pipeline(connection):
        records = stored_settings.records_of(stored, version=1).items()
        await _carry(connection, [(k, msgspec.json.encode(v)) for k, v in records], lifetime_ms)


async def clear_state(connection: Connection, topics: Collection[str]) -> Cleared:
    """No worker may be running. It can be run again if it is cut short."""
    names = TopicNames.of(connection.kafka)
    await require_no_workers(connection)
    ours = await _created_by_us(connection, names)
    async with admin_client(connection) as admin:
        present = await partition_counts(admin, {*topics, *ours})
        asked = [topic for topic in topics if topic in present]
        cleared = Cleared(
            deleted=sorted(topic for topic in asked if topic in ours),
            emptied=sorted(
                topic for topic in asked if topic not in ours and topic in names.internal
            ),
            kept=sorted(
                topic for topic in asked if topic not in ours and topic not in names.internal
            ),
        )
        # The manifest knows whose the topics are, so that is carried over, and it goes last.
        staying = manifest.created_records(
            topic for topic in ours if topic in present and topic not in asked
        )
        gone = manifest.created_records(cleared.deleted)
        if cleared.deleted or cleared.emptied:
            with suppress(
                BrokerError
            ):  # Without the note, they are only safer from the next reset.
                await _carry(connection, [(key, b"true") for key in staying], None)
        for is_last in (False, True):
            for topic in cleared.emptied:
                if (topic == names.manifest) == is_last:
                    await _empty(connection, admin, topic, present[topic])
            await delete_topics(
                admin, [t for t in cleared.deleted if (t == names.manifest) == is_last]
            )
        with suppress(BrokerError):
            await _carry(connection, [(key, None) for key in gone], None)
    return cleared


async def _created_by_us(connection: Connection, names: TopicNames) -> set[str]:
    """Release 1 kept no list. A topic of its pipelines is taken for ours if it has our name."""
    notes = {
        record.key: record.value async for record in read_if_present(connection, names.carried)
    }
    ours = manifest.created_topics(key for key, value in notes.items() if key and value)
    if held := await existing_manifest(connection, names):
        ours |= manifest.created_topics(held.records)
        layout = held.get(manifest.LAYOUT_KEY, manifest.Layout)
        if layout and layout.format == 1:
            ours |= set(names.all) & set(TopicNames.default(connection.kafka.prefix).all)
    return ours


async def _carry(
    connection: Connection, messages: Iterable[Message], lifetime_ms: int | None
) -> None:
    topic = TopicNames.of(connection.kafka).carried
    await create_carried(connection, topic, lifetime_ms)
    await _send(connection, TopicPartition(topic, 0), messages)


async def _send(connection: Connection, to: TopicPartition, messages: Iterable[Message]) -> None:
    remaining = iter(messages)
    producer = new_producer(connection)
    with explaining_failures(connection):
        try:
            await producer.start()
            while some := list(islice(remaining, _MESSAGES_AT_ONCE)):
                await send_all(producer, [OutgoingRecords(to.topic, to.partition, some)])
        finally:
            await internals.discard(producer)


async def _empty(
    connection: Connection, admin: AIOKafkaAdminClient, topic: str, count: int
) -> None:
    partitions = [TopicPartition(topic, number) for number in range(count)]
    configs = await topic_configs(admin, [topic])
    if "delete" in configs[topic].get("cleanup.policy", "delete"):
        async with plain_consumer(connection, isolation_level="read_uncommitted") as consumer:
            consumer.assign(partitions)
            ends = await consumer.end_offsets(partitions)
        await admin.delete_records({each: RecordsToDelete(end) for each, end in ends.items()})
        return
    # Kafka will not cut a compacted topic, so each key gets a tombstone.
    for partition in partitions:
        keys: dict[bytes | None, None] = {}
        async for records in read_partitions(connection, [partition]):
            keys |= dict.fromkeys(record.key for record in records)
        await _send(connection, partition, list(keys.items()))
