"""How every Kafka client of nextevent connects.

All clients get their options here, so all sign in alike, and no consumer ever sees a record of an
open or aborted transaction.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaConnectionError, KafkaError

from nextevent.errors import BrokerError
from nextevent.runtime.kafka.client.internals import read_raw_records
from nextevent.runtime.kafka.client.security import diagnose, security_options
from nextevent.settings import KafkaSettings, SecuritySettings

REQUEST_TIMEOUT_MS = 20_000
_CONNECT_SECONDS = 10


class Connection(NamedTuple):
    """Which pipeline to reach, and how to sign in to its broker. It holds no socket."""

    kafka: KafkaSettings
    security: SecuritySettings


def client_options(connection: Connection) -> dict[str, Any]:
    """Options for any client. Reads the TLS and password files, or raises SettingsError."""
    return {
        "bootstrap_servers": [address.strip() for address in connection.kafka.broker.split(",")],
        "client_id": "nextevent",
        "request_timeout_ms": REQUEST_TIMEOUT_MS,
        **security_options(connection.kafka.broker, connection.security),
    }


def consumer_options(connection: Connection) -> dict[str, Any]:
    read_raw_records()
    return client_options(connection) | {
        "isolation_level": "read_committed",
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "fetch_max_wait_ms": 100,
    }


@contextmanager
def explaining_failures(
    connection: Connection, when: Callable[[], str] = lambda: ""
) -> Iterator[None]:
    """Turn Kafka's errors and timeouts into a BrokerError. `when` says how far the work had got."""
    try:
        yield
    except (KafkaError, TimeoutError) as error:
        cause = f"{type(error.__cause__ or error).__name__} {when()}".strip()
        raise BrokerError(
            f"Kafka at {connection.kafka.broker} failed ({cause}). "
            "Check the broker and this client's permissions, and try again."
        ) from None


def _reconnecting(call: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    async def retried(*arguments: Any, **options: Any) -> Any:
        try:
            return await call(*arguments, **options)
        except KafkaConnectionError:
            return await call(*arguments, **options)

    return retried


class _Admin(AIOKafkaAdminClient):  # type: ignore[misc]
    """A broker answers the first request after a SASL session's end by closing the connection.

    Producers and consumers then ask again by themselves. These calls are all safe to repeat too.
    """

    create_topics = _reconnecting(AIOKafkaAdminClient.create_topics)
    delete_records = _reconnecting(AIOKafkaAdminClient.delete_records)
    delete_topics = _reconnecting(AIOKafkaAdminClient.delete_topics)
    describe_cluster = _reconnecting(AIOKafkaAdminClient.describe_cluster)
    describe_configs = _reconnecting(AIOKafkaAdminClient.describe_configs)
    describe_consumer_groups = _reconnecting(AIOKafkaAdminClient.describe_consumer_groups)
    describe_topics = _reconnecting(AIOKafkaAdminClient.describe_topics)


@asynccontextmanager
async def admin_client(connection: Connection) -> AsyncIterator[AIOKafkaAdminClient]:
    """Waits for the broker, and raises BrokerError if it cannot be reached in time.

    Every command starts here, so this is where a failure to connect is diagnosed.
    """
    admin = _Admin(**client_options(connection))
    try:
        try:
            await asyncio.wait_for(admin.start(), _CONNECT_SECONDS)
        except (KafkaError, OSError, ValueError, TimeoutError):
            raise BrokerError(
                await diagnose(connection.kafka.broker, connection.security)
            ) from None
        with explaining_failures(connection):
            yield admin
    finally:
        await admin.close()


@asynccontextmanager
async def plain_consumer(connection: Connection, **options: Any) -> AsyncIterator[AIOKafkaConsumer]:
    """A reader of committed records, outside any group."""
    consumer = AIOKafkaConsumer(**consumer_options(connection) | options)
    try:
        await consumer.start()
        yield consumer
    finally:
        await consumer.stop()
