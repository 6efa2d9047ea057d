"""Membership of the workers' consumer group, with Faust's sticky assignment.

The group says which partitions of the state a worker should own, and nothing else. Its consumer
reads no record: see `inputs`. Faust's agents and tables are not started. They cost four tasks a
message, and they lose and double counts under faults.
"""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, TopicPartition

from nextevent.runtime.kafka.client import internals
from nextevent.runtime.kafka.client.connection import Connection, consumer_options

T = TypeVar("T")
# aiokafka takes an empty list of partitions to mean all of them.
_NO_PARTITION = TopicPartition("", 0)


def _new_consumer(connection: Connection, session_ms: int, assignor: object) -> AIOKafkaConsumer:
    options = consumer_options(connection)
    options["request_timeout_ms"] = max(options["request_timeout_ms"], 2 * session_ms)
    return AIOKafkaConsumer(
        **options,
        group_id=connection.kafka.prefix,
        partition_assignment_strategy=[assignor],
        session_timeout_ms=session_ms,
        rebalance_timeout_ms=session_ms,
        heartbeat_interval_ms=min(500, session_ms // 3),
    )


class Group:
    """One member of the workers' consumer group.

    The consumer lives in Faust's own thread, so heartbeats go on while a batch is computed.
    """

    def __init__(
        self,
        connection: Connection,
        session_ms: int,
        on_assigned: Callable[[set[TopicPartition]], None],
    ) -> None:
        app = self._app = internals.new_faust_app(
            connection.kafka.prefix,
            lambda assignor: _new_consumer(connection, session_ms, assignor),
            loop=asyncio.get_running_loop(),
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,
            stream_wait_empty=False,
            broker_session_timeout=session_ms / 1000,
        )

        async def assigned(*arguments: Any, **_: Any) -> None:
            _sender, partitions, *_rest = arguments
            await self._call(self._pause_all())
            on_assigned({TopicPartition(*partition) for partition in partitions})
            app.rebalancing = False

        app.on_partitions_assigned.connect(assigned)

    async def join(self, topics: Iterable[str]) -> None:
        await self._app.start()
        await self._app.consumer.subscribe(topics)

    async def leave(self) -> None:
        await self._app.stop()

    async def is_member(self) -> bool:
        """Ask often: a worker that stops asking is in the end put out of the group.

        Raises if Faust has crashed or the group has refused this member.
        """
        internals.raise_if_crashed(self._app)
        return await self._call(self._poll())

    async def commit(self, positions: Mapping[TopicPartition, int]) -> None:
        """Store the group's offsets. Waits for the broker, and raises KafkaError if it refuses."""
        await self._call(internals.commit_offsets(self._consumer, positions))

    def rejoin(self) -> None:
        """Ask for a rebalance, and return at once."""
        self._loop.call_soon_threadsafe(internals.request_rejoin, self._consumer)

    @property
    def _loop(self) -> asyncio.AbstractEventLoop:
        return internals.consumer_loop(self._app)

    @property
    def _consumer(self) -> AIOKafkaConsumer:
        return internals.consumer_of(self._app)

    async def _call(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run the coroutine in the consumer's thread, and wait for it."""
        future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        return await asyncio.wrap_future(future)

    async def _poll(self) -> bool:
        # During a rebalance, `getmany` ignores its own timeout.
        with suppress(TimeoutError):
            async with asyncio.timeout(0.1):
                await self._consumer.getmany(_NO_PARTITION)
        return internals.is_in_group(self._consumer)

    async def _pause_all(self) -> None:
        self._consumer.pause(*self._consumer.assignment())
