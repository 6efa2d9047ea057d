"""Asks the broker for topics' ids, which tell a topic from an earlier one of the same name.

An offset means something only in the topic that it was read from, and aiokafka fetches by name. So
each stored position goes with its topic's id. Ids came with version 10 of the Metadata request
(Kafka 2.8), which aiokafka lacks: it is declared here, from Kafka's protocol guide.
"""

import asyncio
from collections.abc import Iterable

from aiokafka import AIOKafkaClient, errors
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import (
    Boolean,
    CompactArray,
    CompactString,
    Int16,
    Int32,
    Int64,
    Schema,
    TaggedFields,
)

from nextevent.runtime.kafka.client.connection import Connection

_TRIES = 3
_SECONDS_A_TRY = 5
_TEXT = CompactString("utf-8")
_ID = Schema(("high", Int64), ("low", Int64))
_NO_ID = (0, 0)
_TAGS = ("tags", TaggedFields)
_BROKERS = CompactArray(("id", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT), _TAGS)
_PARTITIONS = CompactArray(
    ("error_code", Int16),
    *((name, Int32) for name in ("number", "leader", "leader_epoch")),
    *((name, CompactArray(Int32)) for name in ("replicas", "in_sync", "offline")),
    _TAGS,
)
_TOPICS = CompactArray(
    ("error_code", Int16),
    ("name", _TEXT),
    ("id", _ID),
    ("is_internal", Boolean),
    ("partitions", _PARTITIONS),
    ("operations", Int32),
    _TAGS,
)


class _Metadata(Response):  # type: ignore[misc]
    API_KEY = 3
    API_VERSION = 10
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("brokers", _BROKERS),
        ("cluster_id", _TEXT),
        ("controller_id", Int32),
        ("topics", _TOPICS),
        ("operations", Int32),
        _TAGS,
    )


class _MetadataQuery(RequestStruct):  # type: ignore[misc]
    API_KEY = 3
    API_VERSION = 10
    FLEXIBLE_VERSION = True
    RESPONSE_TYPE = _Metadata
    SCHEMA = Schema(
        ("topics", CompactArray(("id", _ID), ("name", _TEXT), _TAGS)),
        ("may_create_topics", Boolean),
        ("with_cluster_operations", Boolean),
        ("with_topic_operations", Boolean),
        _TAGS,
    )


class _MetadataRequest(Request[_MetadataQuery]):  # type: ignore[misc]
    API_KEY = 3

    def __init__(self, topics: Iterable[str]) -> None:
        self._names = list(topics)

    def build(self, query: type[_MetadataQuery]) -> _MetadataQuery:
        return query([(_NO_ID, name, {}) for name in self._names], False, False, False, {})


class TopicIds:
    """It has a connection of its own, since a consumer's is taken up by fetches that wait."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._client: AIOKafkaClient | None = None
        self._broker: int | None = None
        """The same one for as long as it answers. Another might not have heard of a change yet."""

    async def of(self, topics: Iterable[str]) -> dict[str, str]:
        """Leaves out a topic that does not exist or has no id. Raises KafkaError."""
        request = _MetadataRequest(topics)
        for _ in range(_TRIES):
            try:
                async with asyncio.timeout(_SECONDS_A_TRY):
                    answer = await self._ask(request)
            except NotImplementedError:  # The broker is older than topic ids.
                return {}
            except (errors.KafkaError, TimeoutError):
                await self.aclose()
            else:
                return {
                    name: "".join(f"{half % 2**64:016x}" for half in halves)
                    for _, name, halves, *_ in answer.topics
                    if halves != _NO_ID
                }
        raise errors.KafkaConnectionError("No broker gave the topics' ids.")

    async def aclose(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.close()

    async def _ask(self, request: _MetadataRequest) -> _Metadata:
        if self._client is None:
            self._client = AIOKafkaClient(**self._connection.options())
            await self._client.bootstrap()
            self._broker = self._client.get_random_node()
        answer: _Metadata = await self._client.send(self._broker, request)
        return answer
