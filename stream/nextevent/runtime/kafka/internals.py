"""Every use of a private name of aiokafka. Faust's are in group.py.

Both are pinned exactly, and tests/kafka/test_internals.py fails when an upgrade moves anything.
"""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.consumer import fetcher
from aiokafka.errors import IllegalOperation, KafkaError
from aiokafka.producer import sender

Headers = list[tuple[str, bytes]]
Message = tuple[bytes | None, bytes | None]


class Record(Protocol):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers


class _RawRecords(fetcher.PartitionRecords):  # type: ignore[misc]
    def __iter__(self) -> Iterator[Record]:
        records: Iterator[Record] = self._records_iterator
        return records

    def _consumer_record(self, _: object, record: Record) -> Record:
        # The decoded record has all that is needed. Copying it costs as much as scoring it.
        return record

    def _contains_abort_marker(self, batch: object) -> bool:
        # Compaction leaves empty control batches, at which aiokafka stops for good.
        with suppress(KafkaError):
            return bool(super()._contains_abort_marker(batch))
        return False


def read_raw_records() -> None:
    """Make this process's consumers return `Record`s, and read past compacted transactions."""
    fetcher.PartitionRecords = _RawRecords


def hasten_transactions() -> None:
    """A transaction that begins while the last is finishing must retry. That takes under 20 ms."""
    sender.BACKOFF_OVERRIDE = 0.004


def record_batches(
    producer: AIOKafkaProducer,
    messages: Sequence[Message],
    time: int,
    headers: Sequence[Headers] | None = None,
) -> Iterator[Any]:
    """The messages in as few batches as hold them. One larger than a batch gets its own."""
    batch, size = producer.create_batch(), 0
    append, none = batch._builder.append, []  # type: ignore[var-annotated]
    for index, (key, value) in enumerate(messages):
        own = headers[index] if headers else none
        if append(size, time, key, value, own) is None:
            batch._relative_offset = size
            yield batch
            batch, size = producer.create_batch(), 0
            append = batch._builder.append
            append(size, time, key, value, own)
        size += 1
    if size:
        batch._relative_offset = size
        yield batch


async def discard(producer: AIOKafkaProducer) -> None:
    """Stop without flushing. `stop` alone would wait for ever on a broker that is gone."""
    task = producer._sender.sender_task
    while task is not None and not task.done():
        task.cancel()
        await asyncio.wait([task], timeout=0.05)
    producer._closed = True
    await producer.client.close()


@contextmanager
def reporting_failure(producer: AIOKafkaProducer) -> Iterator[None]:
    """Once fenced, a producer answers each call as if the caller had misused it."""
    try:
        yield
    except (IllegalOperation, AssertionError) as error:
        if producer._txn_manager.state.name.endswith("_ERROR"):
            raise KafkaError("The transaction has failed.") from error
        raise


def request_rejoin(consumer: AIOKafkaConsumer) -> None:
    consumer._coordinator.request_rejoin()


def is_in_group(consumer: AIOKafkaConsumer) -> bool:
    coordinator = consumer._coordinator
    return (
        coordinator.coordinator_id is not None
        and not coordinator._rejoin_needed_fut.done()
        and not coordinator._coordination_task.done()
    )


def position_and_end(consumer: AIOKafkaConsumer, partition: object) -> tuple[int, int] | None:
    """Where the next fetch starts, and where the committed records ended at the last one."""
    subscription = consumer._subscription.subscription
    state = subscription.assignment and subscription.assignment.state_value(partition)
    if not state or not state.has_valid_position or state.lso is None:
        return None
    return state.position, state.lso
