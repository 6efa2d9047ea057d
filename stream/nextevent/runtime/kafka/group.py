"""The worker's Faust app: group membership, sticky co-partitioned assignment and its signals.

Faust's agents and tables are not started. They cost four tasks a message, and they lose and double
counts under faults. Every use of a private name of Faust is here.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition
from faust.app.base import BootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP

from nextevent.runtime.kafka import internals
from nextevent.runtime.kafka.connection import consumer_options
from nextevent.runtime.kafka.internals import Record
from nextevent.settings import Settings, milliseconds

T = TypeVar("T")
_FAUST_LOG = logging.getLogger("faust")
# aiokafka takes an empty list of partitions to mean all of them.
_NO_PARTITION = TopicPartition("", 0)
_TOP_UP_SECONDS = 0.008


class Fetch(NamedTuple):
    records: dict[TopicPartition, list[Record]]
    progress: dict[TopicPartition, tuple[int, int]]
    """The position after these records, and the end of the partition."""
    in_group: bool


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    logger = _FAUST_LOG

    def _create_worker_consumer(self, transport: object) -> AIOKafkaConsumer:
        assert isinstance(self.app, _App)
        settings = self.app.settings
        session = milliseconds(settings.worker.session_timeout)
        options = consumer_options(settings)
        options["request_timeout_ms"] = max(options["request_timeout_ms"], 2 * session)
        return AIOKafkaConsumer(
            **options,
            group_id=self.app.conf.id,
            partition_assignment_strategy=[self.app.assignor],
            session_timeout_ms=session,
            rebalance_timeout_ms=session,
            heartbeat_interval_ms=min(500, session // 3),
        )


class _Consumer(driver.Consumer):
    logger = _FAUST_LOG

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would report every partition as stuck, since no agent sees its records."""


class _Transport(driver.Transport):
    Consumer = _Consumer


class _ConsumerOnly(BootStrategy):
    def server(self) -> Iterable[Any]:
        return [self.app.consumer]


class _App(faust.App):
    BootStrategy = _ConsumerOnly
    logger = _FAUST_LOG
    settings: Settings

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """There are no Faust tables to keep."""

    async def _wait_for_table_recovery_completed(self) -> bool:
        return False


class Group:
    """One member of the workers' consumer group.

    The consumer lives in Faust's own thread, so heartbeats go on while a batch is computed.
    """

    def __init__(
        self,
        settings: Settings,
        on_assigned: Callable[[set[int]], Awaitable[None]],
        on_revoked: Callable[[], Awaitable[None]],
    ) -> None:
        app = self._app = _App(
            settings.kafka.prefix,
            loop=asyncio.get_running_loop(),
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,
            stream_wait_empty=False,
            broker_session_timeout=milliseconds(settings.worker.session_timeout) / 1000,
        )
        app.settings = settings

        async def assigned(*arguments: Any, **_: Any) -> None:
            await self._call(self._pause_all())
            await on_assigned({partition.partition for partition in arguments[1]})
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
        """Raises if Faust has crashed or the group has refused this member."""
        if self._app._crash_reason:
            raise self._app._crash_reason
        return await self._call(self._fetch(partitions, seconds, most))

    async def resume(self, positions: Mapping[TopicPartition, int]) -> None:
        """Fetch these partitions from here on. All others stay paused."""
        await self._call(self._resume(positions))

    async def commit(self, positions: Mapping[TopicPartition, int]) -> None:
        await self._call(self._consumer.commit(dict(positions)))

    def rejoin(self) -> None:
        self._thread.thread_loop.call_soon_threadsafe(internals.request_rejoin, self._consumer)

    @property
    def _thread(self) -> _ConsumerThread:
        assert isinstance(self._app.consumer, _Consumer)
        assert isinstance(self._app.consumer._thread, _ConsumerThread)
        return self._app.consumer._thread

    @property
    def _consumer(self) -> AIOKafkaConsumer:
        return self._thread._ensure_consumer()

    async def _call(self, coroutine: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(coroutine, self._thread.thread_loop)
        return await asyncio.wrap_future(future)

    async def _fetch(self, partitions: list[TopicPartition], seconds: float, most: int) -> Fetch:
        consumer = self._consumer
        # What aiokafka holds it fetched a whole round ago. Newer records should not wait another.
        records = await self._take(partitions, 0, most)
        if room := most - sum(map(len, records.values())):
            newer = await self._take(partitions, _TOP_UP_SECONDS if records else seconds, room)
            for partition, more in newer.items():
                records.setdefault(partition, []).extend(more)
        progress = {
            p: ends for p in partitions if (ends := internals.position_and_end(consumer, p))
        }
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
