"""Sending many records at once, to partitions of the caller's choice.

The messages of one `OutgoingRecords` arrive in order. Two that are bound for the same partition may
interleave, so merge them first where order matters.
"""

import asyncio
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from aiokafka import AIOKafkaProducer

from nextevent.runtime.kafka.client.connection import Connection, client_options
from nextevent.runtime.kafka.client.internals import Headers, Message, record_batches

# Under the 1 MiB that a topic accepts by default.
_BATCH_BYTES = 900_000


class OutgoingRecords(NamedTuple):
    """Messages for one partition of one topic. `headers`, if given, has an entry a message."""

    topic: str
    partition: int
    messages: Sequence[Message]
    headers: Sequence[Headers] | None = None


def merge_by_partition(outgoing: Iterable[OutgoingRecords]) -> list[OutgoingRecords]:
    """One entry for each partition, so that its messages keep their order."""
    merged: dict[tuple[str, int], OutgoingRecords] = {}
    for records in outgoing:
        if earlier := merged.get((records.topic, records.partition)):
            records = _joined(earlier, records)
        merged[records.topic, records.partition] = records
    return list(merged.values())


def _joined(*both: OutgoingRecords) -> OutgoingRecords:
    messages = [message for each in both for message in each.messages]
    headers: list[Headers] | None = None
    if any(each.headers for each in both):
        headers = [own for each in both for own in each.headers or [[] for _ in each.messages]]
    return both[0]._replace(messages=messages, headers=headers)


def new_producer(connection: Connection, **options: object) -> AIOKafkaProducer:
    """An idempotent producer, not yet started."""
    compression = connection.kafka.compression
    return AIOKafkaProducer(
        **client_options(connection),
        enable_idempotence=True,
        compression_type=None if compression == "none" else compression,
        max_batch_size=_BATCH_BYTES,
        **options,
    )


async def send_all(producer: AIOKafkaProducer, outgoing: Sequence[OutgoingRecords]) -> list[int]:
    """Returns when the broker has every record, with the offset of each entry's last.

    Raises if any send fails. aiokafka itself would go on to commit a transaction with a gap in it.
    """
    now = int(time.time() * 1000)
    waiting = {
        index: record_batches(producer, records.messages, now, records.headers)
        for index, records in enumerate(outgoing)
    }
    sent = []
    try:
        # A batch of each entry in turn, so that they share requests.
        while waiting:
            for index, batches in list(waiting.items()):
                if (batch := next(batches, None)) is None:
                    del waiting[index]
                    continue
                records = outgoing[index]
                future = await producer.send_batch(
                    batch, records.topic, partition=records.partition
                )
                sent.append((index, batch.record_count(), future))
        await asyncio.gather(*(future for _, _, future in sent))
    except BaseException:
        for _, _, future in sent:
            future.cancel()
        raise
    offsets = [-1] * len(outgoing)
    for index, size, future in sent:
        offsets[index] = future.result().offset + size - 1
    return offsets
