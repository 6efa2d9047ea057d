"""How every Kafka client of nextevent connects."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from nextevent.errors import BrokerError
from nextevent.runtime.kafka.internals import read_raw_records
from nextevent.runtime.kafka.security import diagnose, security_options
from nextevent.settings import Settings

REQUEST_TIMEOUT_MS = 20_000
_CONNECT_SECONDS = 10


def client_options(settings: Settings) -> dict[str, Any]:
    return {
        "bootstrap_servers": [address.strip() for address in settings.kafka.broker.split(",")],
        "client_id": "nextevent",
        "request_timeout_ms": REQUEST_TIMEOUT_MS,
        **security_options(settings),
    }


def consumer_options(settings: Settings) -> dict[str, Any]:
    read_raw_records()
    return client_options(settings) | {
        "isolation_level": "read_committed",
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "fetch_max_wait_ms": 100,
    }


@contextmanager
def explaining(settings: Settings, when: Callable[[], str] = lambda: "") -> Iterator[None]:
    try:
        yield
    except (KafkaError, TimeoutError) as error:
        cause = f"{type(error.__cause__ or error).__name__} {when()}".strip()
        raise BrokerError(
            f"Kafka at {settings.kafka.broker} failed ({cause}). "
            "Check the broker and this client's permissions, and try again."
        ) from None


@asynccontextmanager
async def admin_client(settings: Settings) -> AsyncIterator[AIOKafkaAdminClient]:
    """Every command starts here, so this is where an unreachable broker is explained."""
    admin = AIOKafkaAdminClient(**client_options(settings))
    try:
        try:
            await asyncio.wait_for(admin.start(), _CONNECT_SECONDS)
        except (KafkaError, OSError, ValueError, TimeoutError):
            raise BrokerError(await diagnose(settings)) from None
        with explaining(settings):
            yield admin
    finally:
        await admin.close()


@asynccontextmanager
async def plain_consumer(settings: Settings, **options: Any) -> AsyncIterator[AIOKafkaConsumer]:
    """A reader of committed records, outside any group."""
    consumer = AIOKafkaConsumer(**consumer_options(settings) | options)
    try:
        await consumer.start()
        yield consumer
    finally:
        await consumer.stop()
