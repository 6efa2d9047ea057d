"""Membership of the workers' consumer group.

The group says which partitions of the state a worker should hold, and nothing else: see `placing`.
Its consumer reads no record: see `inputs`. It lives in a thread of its own, so heartbeats go on
while a round is computed. Faust's agents and tables are not started. They cost four tasks a
message, and they lose and double counts under faults.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import closing, suppress
from threading import Thread
from typing import Any

from aiokafka import ConsumerRebalanceListener, TopicPartition, errors

from nextevent.runtime.kafka.client.connection import REQUEST_TIMEOUT_MS
from nextevent.runtime.kafka.client.internals import commit_offsets, request_rejoin, stop_and_leave
from nextevent.runtime.kafka.client.reading import Positions, Reader
from nextevent.runtime.kafka.topics.topology import Topology
from nextevent.runtime.kafka.worker.assignor import Assignor
from nextevent.runtime.kafka.worker.share import Report, Share

# aiokafka takes an empty list of partitions to mean all of them.
_NO_PARTITION = TopicPartition("", 0)
_PATIENCE_SECONDS = 2


class Group(ConsumerRebalanceListener):  # type: ignore[misc]
    """One member of the workers' consumer group. Call its methods from the worker's event loop."""

    def __init__(
        self,
        topology: Topology,
        session_ms: int,
        report: Callable[[Share], Report],
        on_assigned: Callable[[Share], None],
    ) -> None:
        """`report` is called before each rebalance, in another thread, and `on_assigned` after."""
        self.heard_at = time.monotonic()
        """When the group's coordinator last answered, with no rebalance under way."""
        self.positions: Positions = {}
        """What to store as the group's offsets, for lag tools. Workers go by their checkpoints."""
        self._topology = topology
        self._session_ms = session_ms
        self._on_assigned = on_assigned
        self._assignor = Assignor(topology, report)
        self._workers_loop = asyncio.get_running_loop()
        self._loop = asyncio.new_event_loop()

    async def __aenter__(self) -> None:
        Thread(target=self._run_loop, daemon=True).start()
        await self._in_own_thread(self._join())

    async def __aexit__(self, *_: object) -> None:
        await self._in_own_thread(stop_and_leave(self._consumer, _PATIENCE_SECONDS))
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def stay(self) -> None:
        """Runs until it is cancelled. Raises if the group refuses this member.

        A worker whose event loop hangs stops asking, and is in the end put out of the group.
        """
        any_input = TopicPartition(self._topology.names.forwarded, 0)
        while True:
            # The first waits for a rebalance to end, and the second for a broker that is away.
            await self._in_own_thread(self._consumer.getmany(_NO_PARTITION))
            with suppress(errors.KafkaError):
                await self._in_own_thread(self._consumer.committed(any_input))
                self.heard_at = time.monotonic()
            await self.commit_positions()
            await asyncio.sleep(1)

    async def commit_positions(self) -> None:
        with suppress(errors.KafkaError, TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await self._in_own_thread(commit_offsets(self._consumer, self.positions))

    def rejoin(self) -> None:
        """Ask for the assignment again, and return at once."""
        self._loop.call_soon_threadsafe(request_rejoin, self._consumer)

    def on_partitions_revoked(self, _: set[TopicPartition]) -> None:
        """Most stay with this worker, so it goes on until it knows which."""

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        self._workers_loop.call_soon_threadsafe(self._on_assigned, self._assignor.share)

    def _run_loop(self) -> None:
        with closing(self._loop):
            self._loop.run_forever()

    async def _join(self) -> None:
        connection = self._topology.connection
        self._consumer = Reader(
            connection,
            group_id=connection.kafka.prefix,
            partition_assignment_strategy=[self._assignor],
            request_timeout_ms=max(REQUEST_TIMEOUT_MS, 2 * self._session_ms),
            session_timeout_ms=self._session_ms,
            heartbeat_interval_ms=min(500, self._session_ms // 3),
        )
        await self._consumer.__aenter__()
        self._consumer.subscribe(self._topology.names.inputs, listener=self)

    async def _in_own_thread(self, coroutine: Coroutine[Any, Any, object]) -> None:
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, self._loop))
