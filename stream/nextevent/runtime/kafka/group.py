"""Membership of the workers' consumer group, with Faust's sticky co-partitioned assignment.

A newly assigned partition stays paused until `resume` gives its position, so the group's own
offsets never decide what is read. Faust's agents and tables are not started. They cost four tasks a
message, and they lose and double counts under faults.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from aiokafka import AIOKafkaConsumer, TopicPartition

from nextevent.runtime.kafka import internals
from nextevent.runtime.kafka.connection import Connection, consumer_options
from nextevent.runtime.kafka.internals import Progress, Record

T = TypeVar("T")
# aiokafka takes an empty list of partitions to mean all of them.
_NO_PARTITION = TopicPartition("", 0)
_TOP_UP_SECONDS = 0.008


class Fetch(NamedTuple):
    records: dict[TopicPartition, list[Record]]
    progress: dict[TopicPartition, Progress]
    """The position after these records, and the end of the partition."""
    in_group: bool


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
        on_assigned: Callable[[set[int]], Awaitable[None]],
        on_revoked: Callable[[], Awaitable[None]],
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
            await on_assigned({partition.partition for partition in partitions})
            app.rebalancing = False

        async def revoked(*arguments: Any, **_: Any) -> None:
            await on_revoked()

        app.on_partitions_assigned.connect(assigned)
        app.on_partitions_revoked.connect(revoked)

    async def join(self, topics: Iterable[str]) -> None:
        await self._app.start()
        await self._app.consumer.subscribe(topics)

    async def leave(self) -> None:
        await self._app.stop()

    async def fetch(self, partitions: list[TopicPartition], seconds: float, most: int) -> Fetch:
        """At most `most` records. Waits about `seconds` if there are none.

        Raises if Faust has crashed or the group has refused this member.
        """
        internals.raise_if_crashed(self._app)
        return await self._call(self._fetch(partitions, seconds, most))

    async def resume(self, positions: Mapping[TopicPartition, int]) -> None:
        """Fetch these partitions from here on. All others stay paused."""
        await self._call(self._resume(positions))

    async def commit(self, positions: Mapping[TopicPartition, int]) -> None:
        """Store the group's offsets. Waits for the broker, and raises KafkaError if it refuses."""
        await self._call(self._consumer.commit(dict(positions)))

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

    async def _fetch(self, partitions: list[TopicPartition], seconds: float, most: int) -> Fetch:
        consumer = self._consumer
        # What aiokafka holds it fetched a whole round ago. Newer records should not wait another.
        records = await self._take(partitions, 0, most)
        if room := most - sum(map(len, records.values())):
            newer = await self._take(partitions, _TOP_UP_SECONDS if records else seconds, room)
            for partition, more in newer.items():
                records.setdefault(partition, []).extend(more)
        progress = {p: ends for p in partitions if (ends := internals.progress_of(consumer, p))}
        return Fetch(records, progress, internals.is_in_group(consumer))

    async def _take(
        self, partitions: list[TopicPartition], seconds: float, most: int
    ) -> dict[TopicPartition, list[Record]]:
        records: dict[TopicPartition, list[Record]] = {}
        # During a rebalance, `getmany` ignores its own timeout.
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds + 0.1):
                records = await self._consumer.getmany(
                    *partitions or [_NO_PARTITION], timeout_ms=1000 * seconds, max_records=most
                )
        return records

    async def _pause_all(self) -> None:
        self._consumer.pause(*self._consumer.assignment())

    async def _resume(self, positions: Mapping[TopicPartition, int]) -> None:
        for partition, position in positions.items():
            self._consumer.seek(partition, position)
            self._consumer.resume(partition)
