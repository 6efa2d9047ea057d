"""Sending many records at once, to partitions of the caller's choice.

Messages are collected in an `Outbox`, and those for one partition arrive in the order of their
adding. A `Sender` sends it without a transaction, and `commits.writer` within one.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import aclosing, asynccontextmanager
from itertools import islice, repeat, zip_longest

from aiokafka import AIOKafkaProducer
from aiokafka.producer.message_accumulator import BatchBuilder

from nextevent.runtime.kafka.client.batches import Headers, Message
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.runtime.kafka.client.internals import discard

Keyed = Iterable[tuple[bytes | None, bytes | None]]
"""Keys and their values. A value of None is a tombstone."""
Offsets = dict[tuple[str, int], int]
"""By topic and partition: the offset of the last record that was sent."""

# Under the 1 MiB that a topic accepts by default.
_BATCH_BYTES = 900_000
_MESSAGES_AT_ONCE = 10_000
_NO_HEADERS: Headers = []


class Outbox:
    """What is to be sent, by topic and partition."""

    def __init__(self) -> None:
        self.messages: dict[tuple[str, int], list[Message]] = defaultdict(list)

    def add(self, topic: str, partition: int, keyed: Keyed) -> None:
        self.messages[topic, partition] += [(key, value, _NO_HEADERS) for key, value in keyed]

    def add_one(
        self,
        topic: str,
        partition: int,
        key: bytes | None,
        value: bytes | None,
        headers: Headers = _NO_HEADERS,
    ) -> None:
        self.messages[topic, partition].append((key, value, headers))


def new_producer(connection: Connection, **options: object) -> AIOKafkaProducer:
    """An idempotent producer, not yet started."""
    compression = connection.kafka.compression
    return AIOKafkaProducer(
        **connection.options(),
        enable_idempotence=True,
        compression_type=None if compression == "none" else compression,
        max_batch_size=_BATCH_BYTES,
        **options,
    )


async def send_all(producer: AIOKafkaProducer, outbox: Outbox) -> Offsets:
    """Returns when the broker has every record.

    Raises if any send fails. aiokafka itself would go on to commit a transaction with a gap in it.
    """
    now = int(time.time() * 1000)
    queues = [
        zip(repeat(place), record_batches(producer, messages, now))
        for place, messages in outbox.messages.items()
        if messages
    ]
    sent = []
    try:
        # A batch of each partition in turn, so that they share requests.
        for turn in zip_longest(*queues):
            for (topic, partition), batch in filter(None, turn):
                future = await producer.send_batch(batch, topic, partition=partition)
                sent.append(((topic, partition), batch.record_count(), future))
        await asyncio.gather(*(future for _, _, future in sent))
    except BaseException:
        for _, _, future in sent:
            future.cancel()
        raise
    return {place: future.result().offset + size - 1 for place, size, future in sent}


def record_batches(
    producer: AIOKafkaProducer, messages: Iterable[Message], now: int
) -> Iterator[BatchBuilder]:
    """One or more messages, in as few batches as hold them. A very large one gets its own."""
    batch = producer.create_batch()
    for key, value, headers in messages:
        # A batch answers None when it is full.
        while batch.append(timestamp=now, key=key, value=value, headers=headers) is None:
            yield batch
            batch = producer.create_batch()
    yield batch


class Sender:
    """Sends one outbox at a time. It connects when first used, and anew after a failure."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._producer: AIOKafkaProducer | None = None

    async def send(self, outbox: Outbox, seconds: float | None = None) -> Offsets:
        """After KafkaError or TimeoutError, some of it may have arrived."""
        try:
            async with asyncio.timeout(seconds):
                if self._producer is None:
                    self._producer = new_producer(self._connection)
                    await self._producer.start()
                return await send_all(self._producer, outbox)
        except BaseException:
            await self.aclose()
            raise

    async def aclose(self) -> None:
        """Without waiting for the broker."""
        producer, self._producer = self._producer, None
        if producer:
            await discard(producer)


@asynccontextmanager
async def sending(
    connection: Connection, when: Callable[[], str] = lambda: ""
) -> AsyncIterator[Sender]:
    """For a command. A failure becomes a BrokerError, in which `when` says how far it had got."""
    with connection.explaining_failures(when):
        async with aclosing(Sender(connection)) as sender:
            yield sender


async def send_to(connection: Connection, topic: str, partition: int, keyed: Keyed) -> None:
    """Any number of messages, of which only some are in memory at once. Raises BrokerError."""
    remaining = iter(keyed)
    async with sending(connection) as sender:
        while some := list(islice(remaining, _MESSAGES_AT_ONCE)):
            outbox = Outbox()
            outbox.add(topic, partition, some)
            await sender.send(outbox)
