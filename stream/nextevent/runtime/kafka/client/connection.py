"""How every Kafka client of nextevent connects, and what a person is told when that fails.

All clients get their options here, so all sign in alike.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, NamedTuple

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from nextevent.errors import BrokerError
from nextevent.runtime.kafka.client.admin import Admin
from nextevent.runtime.kafka.client.diagnosis import diagnose
from nextevent.runtime.kafka.client.internals import patch_aiokafka
from nextevent.runtime.kafka.client.security import security_options
from nextevent.settings import KafkaSettings, SecuritySettings

REQUEST_TIMEOUT_MS = 20_000
_CONNECT_SECONDS = 10


class Connection(NamedTuple):
    """Which pipeline to reach, and how to sign in to its broker. It holds no socket."""

    kafka: KafkaSettings
    security: SecuritySettings

    def options(self) -> dict[str, Any]:
        """For any client. Reads the TLS and password files, or raises SettingsError."""
        patch_aiokafka()
        return {
            "bootstrap_servers": [address.strip() for address in self.kafka.broker.split(",")],
            "client_id": "nextevent",
            "request_timeout_ms": REQUEST_TIMEOUT_MS,
            **security_options(self.kafka.broker, self.security),
        }

    @contextmanager
    def explaining_failures(self, when: Callable[[], str] = lambda: "") -> Iterator[None]:
        """Turn Kafka's errors and timeouts into a BrokerError. `when` says how far work had got."""
        try:
            yield
        except (KafkaError, TimeoutError) as error:
            cause = f"{type(error.__cause__ or error).__name__} {when()}".strip()
            raise BrokerError(
                f"Kafka at {self.kafka.broker} failed ({cause}). "
                "Check the broker and this client's permissions, and try again."
            ) from None

    @asynccontextmanager
    async def admin(self) -> AsyncIterator[Admin]:
        """Waits for the broker, and raises BrokerError if it cannot be reached in time.

        Every command starts here, so this is where a failure to connect is diagnosed.
        """
        admin = Admin(**self.options())
        try:
            try:
                await asyncio.wait_for(admin.start(), _CONNECT_SECONDS)
            except (KafkaError, OSError, ValueError, TimeoutError):
                raise BrokerError(await diagnose(self.kafka.broker, self.security)) from None
            with self.explaining_failures():
                yield admin
        finally:
            await admin.close()

    async def partitions_of(self, *topics: str) -> list[TopicPartition]:
        """A topic that does not exist has none."""
        async with self.admin() as admin:
            counts = await admin.partition_counts(topics)
        return [TopicPartition(topic, n) for topic, count in counts.items() for n in range(count)]
