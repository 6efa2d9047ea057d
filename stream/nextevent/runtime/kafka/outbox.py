"""Sending many records at once, to partitions of the caller's choice."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from aiokafka import AIOKafkaProducer

from nextevent.runtime.kafka.connection import client_options
from nextevent.runtime.kafka.internals import Headers, Message, record_batches
from nextevent.settings import Settings

# Under the 1 MiB that a topic accepts by default.
_BATCH_BYTES = 900_000


class Parcel(NamedTuple):
    topic: str
    partition: int
    messages: Sequence[Message]
    headers: Sequence[Headers] | None = None


def united(parcels: Iterable[Parcel]) -> list[Parcel]:
    """One parcel for each partition, since only a parcel keeps its order. Headers are dropped."""
    messages: dict[tuple[str, int], list[Message]] = {}
    for topic, partition, held, _ in parcels:
        messages.setdefault((topic, partition), []).extend(held)
    return [Parcel(*place, held) for place, held in messages.items()]


def new_producer(settings: Settings, **options: object) -> AIOKafkaProducer:
    return AIOKafkaProducer(
        **client_options(settings),
        enable_idempotence=True,
        compression_type=None
        if settings.kafka.compression == "none"
        else settings.kafka.compression,
        max_batch_size=_BATCH_BYTES,
        **options,
    )


async def send_all(producer: AIOKafkaProducer, parcels: Sequence[Parcel]) -> list[int]:
    """Returns when the broker has every record, with the offset of each parcel's last.

    Raises if any send fails. aiokafka itself would go on to commit a transaction with a gap in it.
    """
    now = int(time.time() * 1000)
    waiting = {
        index: record_batches(producer, parcel.messages, now, parcel.headers)
        for index, parcel in enumerate(parcels)
    }
    sent = []
    try:
        # A batch of each parcel in turn, so that they share requests.
        while waiting:
            for index, batches in list(waiting.items()):
                if (batch := next(batches, None)) is None:
                    del waiting[index]
                    continue
                topic, partition = parcels[index][:2]
                future = await producer.send_batch(batch, topic, partition=partition)
                sent.append((index, batch.record_count(), future))
        await asyncio.gather(*(future for _, _, future in sent))
    except BaseException:
        for _, _, future in sent:
            future.cancel()
        raise
    offsets = [-1] * len(parcels)
    for index, size, future in sent:
        offsets[index] = future.result().offset + size - 1
    return offsets
