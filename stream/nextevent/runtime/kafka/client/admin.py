"""The admin client, with the questions that nextevent asks about topics."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import KafkaConnectionError

from nextevent.errors import BrokerError

Config = Mapping[str, str]
"""A topic's settings, by Kafka's names."""


def _reconnecting(call: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    async def retried(*arguments: Any, **options: Any) -> Any:
        try:
            return await call(*arguments, **options)
        except KafkaConnectionError:
            return await call(*arguments, **options)

    return retried


class Admin(AIOKafkaAdminClient):  # type: ignore[misc]
    """Get one from `Connection.admin`."""

    # A broker answers the first request after a SASL session's end by closing the connection.
    # Producers and consumers then ask again by themselves. These calls are all safe to repeat too.
    create_topics = _reconnecting(AIOKafkaAdminClient.create_topics)
    delete_records = _reconnecting(AIOKafkaAdminClient.delete_records)
    delete_topics = _reconnecting(AIOKafkaAdminClient.delete_topics)
    describe_cluster = _reconnecting(AIOKafkaAdminClient.describe_cluster)
    describe_configs = _reconnecting(AIOKafkaAdminClient.describe_configs)
    describe_consumer_groups = _reconnecting(AIOKafkaAdminClient.describe_consumer_groups)
    describe_topics = _reconnecting(AIOKafkaAdminClient.describe_topics)

    async def partition_counts(self, topics: Collection[str]) -> dict[str, int]:
        """Of those that exist."""
        # Asking by name could make the broker create the topic, with its own defaults.
        return {
            found["topic"]: len(found["partitions"])
            for found in await self.describe_topics()
            if found["topic"] in topics and found["partitions"]
        }

    async def until_shown(self, topics: Collection[str], *, present: bool) -> None:
        """Wait until the broker shows all these topics, or none. It learns of a change late."""
        for _ in range(300):
            if len(await self.partition_counts(topics)) == (len(topics) if present else 0):
                return
            await asyncio.sleep(0.1)
        raise BrokerError(f"The broker is slow to change {min(topics)} and others. Try again.")

    async def topic_configs(self, topics: Iterable[str]) -> dict[str, Config]:
        """A topic that this client may not describe has an empty one."""
        resources = [ConfigResource(ConfigResourceType.TOPIC, topic) for topic in topics]
        return {
            described["resource_name"]: {
                each["config_names"]: each["config_value"]
                for each in described["config_entries"]
                if each["config_value"] is not None
            }
            for response in await self.describe_configs(resources)
            for described in response.to_object()["resources"]
        }
