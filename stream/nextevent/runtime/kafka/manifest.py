"""What all workers of a pipeline must agree on. The first record under each key counts."""

from typing import TypeVar

import msgspec
from aiokafka import AIOKafkaProducer, TopicPartition

from nextevent.errors import StateError
from nextevent.kinds import Kind, kinds_for, unit_of
from nextevent.runtime.kafka.connection import client_options, explaining, plain_consumer
from nextevent.settings import Settings

T = TypeVar("T")


async def agree(settings: Settings, topic: str, key: bytes, proposal: T) -> T:
    """Workers that start together may each propose, and all get the same answer."""
    partition, has_proposed = TopicPartition(topic, 0), False
    with explaining(settings):
        async with plain_consumer(settings) as consumer:
            consumer.assign([partition])
            end = (await consumer.end_offsets([partition]))[partition]
            while True:
                if not has_proposed and await consumer.position(partition) >= end:
                    async with AIOKafkaProducer(**client_options(settings), acks="all") as producer:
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
    kinds: list[Kind]
    unit: str


async def agree_on_kinds(settings: Settings, topic: str) -> set[Kind]:
    """The population's tables: those that the pipeline's first worker needed."""
    wanted = _Tables(sorted(kinds_for(settings)), unit_of(settings))
    held = await agree(settings, topic, b"population", wanted)
    missing = [kind.needed_by for kind in wanted.kinds if kind not in held.kinds]
    if needy := (wanted.unit if held.unit != wanted.unit else missing and missing[0]):
        raise StateError(
            f"The pipeline {settings.kafka.prefix!r} has not been counting what {needy} needs. Keep the "
            "earlier settings, or rebuild: stop the workers, run `nextevent reset`, and start "
            "them again."
        )
    return set(held.kinds)
