"""What all workers of a pipeline must agree on: the format, the partitions, what is counted.

The manifest topic has one partition and is never compacted. The first record under each key counts,
so agreeing needs no lock, and the answer never changes.
"""

from collections.abc import Iterable
from typing import TypeVar

import msgspec
from aiokafka import AIOKafkaProducer, TopicPartition

from nextevent.errors import StateError
from nextevent.population.statistic import Statistic
from nextevent.population.statistics import STATISTICS
from nextevent.runtime.kafka.connection import (
    Connection,
    client_options,
    explaining_failures,
    plain_consumer,
)

T = TypeVar("T")


async def agree(connection: Connection, topic: str, key: bytes, proposal: T) -> T:
    """The first value under the key, which is `proposal` if there was none. Waits for the broker.

    Workers that start together may each propose, and all get the same answer. Raises StateError if
    the topic holds another program's records.
    """
    partition = TopicPartition(topic, 0)
    has_proposed = False
    with explaining_failures(connection):
        async with plain_consumer(connection) as consumer:
            consumer.assign([partition])
            end = (await consumer.end_offsets([partition]))[partition]
            while True:
                if not has_proposed and await consumer.position(partition) >= end:
                    async with AIOKafkaProducer(
                        **client_options(connection), acks="all"
                    ) as producer:
                        await producer.send_and_wait(topic, msgspec.json.encode(proposal), key=key)
                    has_proposed = True
                record = await consumer.getone()
                if record.key == key or (record.offset == 0 and record.key != b"manifest"):
                    break
    try:
        return msgspec.json.decode(record.value if record.key == key else b"", type=type(proposal))
    except (msgspec.DecodeError, TypeError):
        raise StateError(f"{topic} is not nextevent's. Choose another --prefix.") from None


class _Tables(msgspec.Struct):
    kinds: list[int]
    unit: str


async def agree_on_statistics(
    connection: Connection, topic: str, statistics: Iterable[Statistic], unit: str
) -> set[Statistic]:
    """What the population counts: whatever the pipeline's first worker needed.

    Raises StateError if this worker needs more, or counts in another unit.
    """
    wanted = _Tables(sorted(each.number for each in statistics), unit)
    held = await agree(connection, topic, b"population", wanted)
    missing = [number for number in wanted.kinds if number not in held.kinds]
    if held.unit != wanted.unit:
        raise _not_counted(connection.kafka.prefix, wanted.unit)
    if missing:
        raise _not_counted(connection.kafka.prefix, "this model")
    return {STATISTICS[number] for number in held.kinds}


def _not_counted(prefix: str, needed_by: str) -> StateError:
    return StateError(
        f"The pipeline {prefix!r} has not been counting what {needed_by} needs. Keep the "
        "earlier settings, or rebuild: stop the workers, run `nextevent reset`, and start "
        "them again."
    )
