"""Every patch to aiokafka, and every use of its private names, each with its reason.

aiokafka is pinned exactly. tests/runtime/kafka/test_internals.py fails when an upgrade moves a name
used here, and when any other module reads or overrides a private name of a library.
"""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition, conn
from aiokafka.client import CoordinationType
from aiokafka.consumer import fetcher
from aiokafka.errors import KafkaError, SaslAuthenticationFailed
from aiokafka.producer import sender
from aiokafka.protocol.group import LeaveGroupRequest
from aiokafka.structs import OffsetAndMetadata

from nextevent.runtime.kafka.client.batches import Batches, Record

_close_politely = conn.AIOKafkaConnection.close
_send_unchecked = conn.AIOKafkaConnection.send


def patch_aiokafka() -> None:
    """For every client in this process. Calling it again changes nothing."""
    fetcher.MemoryRecords = Batches
    fetcher.PartitionRecords = _PartitionRecords
    conn.OAuthAuthenticator = _TokenAuthenticator
    conn.AIOKafkaConnection.close = _close_at_once
    conn.AIOKafkaConnection.send = _send_if_open
    # A transaction that begins while the last is finishing must retry. That takes under 20 ms.
    sender.BACKOFF_OVERRIDE = 0.004


class _PartitionRecords(fetcher.PartitionRecords):  # type: ignore[misc]
    """One partition's part of a fetch. `batches` says why aiokafka may not open those itself."""

    def __init__(self, source: TopicPartition, batches: Batches, *others: Any) -> None:
        batches.source = source
        super().__init__(source, batches, *others)

    def _consumer_record(self, _: object, record: Record) -> Record:
        # aiokafka's copy of a record would not say that it is an `UnreadBatch`.
        return record

    def _contains_abort_marker(self, batch: Iterable[Record]) -> bool:
        # Compaction leaves empty control batches, at which aiokafka stops for good.
        with suppress(KafkaError):
            return bool(super()._contains_abort_marker(iter(batch)))
        return False


class _TokenAuthenticator(conn.OAuthAuthenticator):  # type: ignore[misc]
    """A broker refuses a token with a challenge (RFC 7628), which aiokafka takes for a welcome."""

    def __init__(self, *, sasl_oauth_token_provider: Any) -> None:
        super().__init__(sasl_oauth_token_provider=sasl_oauth_token_provider)
        self._provider = sasl_oauth_token_provider

    async def step(self, payload: bytes | None) -> Any:
        # A welcome is empty, or on MSK some JSON with no status.
        if payload and b'"status"' in payload:
            self._provider.note_refusal()
            raise SaslAuthenticationFailed(payload[:200].decode(errors="replace"))
        return await super().step(payload)


def _close_at_once(connection: Any, reason: Any = None, exc: Any = None) -> Any:
    """Without waiting for the broker to end TLS.

    With a fetch in flight, or a broker that is away, that wait lasts 30 seconds. Cutting it short
    loses nothing: closing fails every request that has not been answered.
    """
    writer = connection._writer
    is_open = writer is not None and not writer.is_closing()
    closed = _close_politely(connection, reason, exc)
    if is_open:
        writer.transport.abort()
    return closed


def _send_if_open(connection: Any, request: Any, expect_response: bool = True) -> Any:
    """For a moment after a broker has gone, aiokafka still takes its connection to be open.

    uvloop answers a write then with RuntimeError, which would kill the task that made it.
    """
    if connection._writer is not None and connection._writer.is_closing():
        connection.close(conn.CloseReason.CONNECTION_BROKEN)
    return _send_unchecked(connection, request, expect_response)


async def discard(producer: AIOKafkaProducer) -> None:
    """Stop without flushing. The public `stop` would wait for ever on a broker that is gone."""
    task = producer._sender.sender_task
    while task is not None and not task.done():
        task.cancel()
        await asyncio.wait([task], timeout=0.05)
    producer._closed = True
    await producer.client.close()


def request_rejoin(consumer: AIOKafkaConsumer) -> None:
    """Start a rebalance, without waiting for it. Call this in the consumer's own thread.

    Subscribing again would do that too, but kills a consumer that is looking for its coordinator.
    """
    consumer._coordinator.request_rejoin()


async def stop_and_leave(consumer: AIOKafkaConsumer, seconds: float) -> None:
    """Stop, and keep trying for so long to tell the group. Call this in the consumer's own thread.

    `stop` asks once, and only within a generation. A broker ends a connection whose token has
    expired, so that request may be lost, and the partitions would then wait out the session.
    """
    group, member = consumer._coordinator.group_id, consumer._coordinator.member_id
    await consumer._coordinator.close()
    client = consumer._client
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while member:
                with suppress(KafkaError):
                    node = await client.coordinator_lookup(CoordinationType.GROUP, group)
                    await client.send(node, LeaveGroupRequest(group, member))
                    break
                await asyncio.sleep(0.1)
    await consumer.stop()


async def commit_offsets(
    consumer: AIOKafkaConsumer, positions: Mapping[TopicPartition, int]
) -> None:
    """The public `commit` refuses a partition that the group has assigned to another member.

    A worker reads such partitions wherever an input's count is not that of the state.
    """
    offsets = {source: OffsetAndMetadata(position, "") for source, position in positions.items()}
    await consumer._coordinator.commit_offsets(None, offsets)
