"""A worker as the `Service` behind the HTTP API.

What is posted goes through Kafka like every other event, so a receipt means that the broker has it,
not that it has been processed. Reads are answered from this worker's own partitions.
"""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress

from aiokafka import AIOKafkaProducer, errors

from nextevent.core.accuracy.totals import Totals, combined
from nextevent.core.catalogue.ledger import Change
from nextevent.core.events import Batch, Refusal
from nextevent.core.population.view import PopulationView
from nextevent.core.subjects.placing import home_partition
from nextevent.runtime.kafka.client import internals
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.runtime.kafka.client.outbox import (
    OutgoingRecords,
    merge_by_partition,
    new_producer,
    send_all,
)
from nextevent.runtime.kafka.tools.publish import event_records
from nextevent.runtime.kafka.topics.topology import Topology
from nextevent.runtime.kafka.worker.worker import Worker
from nextevent.runtime.service import Receipt, Rejection, UnavailableError, index_in
from nextevent.runtime.shard import Shard

_SEND_SECONDS = 10
_READ_BACK_SECONDS = 2
_Offsets = dict[tuple[str, int], int]
"""By topic and partition: that of the last record sent."""
_Job = tuple[list[OutgoingRecords], "asyncio.Future[_Offsets]"]


class Gateway:
    def __init__(self, worker: Worker, connection: Connection, topology: Topology) -> None:
        self.engine = worker.engine
        self.metrics = worker.metrics
        self.monitor = worker.monitor
        self.why_unhealthy = worker.why_unhealthy
        self.why_not_ready = worker.why_not_ready
        # The broker takes a part long before a worker has handled it.
        self.seconds_between_parts = worker.engine.settings.worker.commit_ms / 1000
        self._worker = worker
        self._topology = topology
        self._connection = connection
        self._producer: AIOKafkaProducer | None = None
        self._waiting: list[_Job] = []
        self._lock = asyncio.Lock()

    @property
    def population(self) -> PopulationView:
        return self.engine.population

    @property
    def complete_statistics(self) -> int:
        return self.engine.complete_statistics

    def shards(self) -> Iterable[Shard]:
        return [partition.shard for partition in self._worker.active.values()]

    def shard_of(self, subject: str) -> Shard | None:
        partition = self._worker.active.get(home_partition(subject, self._topology.partitions))
        return partition.shard if partition and partition.shard.can_serve else None

    def owner_of(self, subject: str) -> str | None:
        status = self.monitor.statuses.get(home_partition(subject, self._topology.partitions))
        return status.owner if status and status.owner != self._worker.address else None

    def totals(self) -> Totals:
        reported = {number: status.totals for number, status in self.monitor.statuses.items()}
        own = {number: each.shard.totals for number, each in self._worker.active.items()}
        return combined((reported | own).values())

    async def submit(self, batch: Batch) -> Receipt:
        """Waits until the broker has the events. Raises UnavailableError if that takes too long."""
        await self._send(event_records(batch, self._topology, is_live=True))
        rejected = [
            Rejection(index_in(batch.original(index).origin), event.reason, event.detail)
            for index, event in enumerate(batch.events)
            if isinstance(event, Refusal)
        ]
        return Receipt(len(batch.events) - len(rejected), rejected)

    async def update_catalogue(self, changes: Sequence[Change]) -> None:
        topic = self._worker.catalogue_topic
        outgoing = topic.records_for(changes)
        offsets = await self._send(outgoing)
        # It waits to read them back, so that this worker's next answer shows the change.
        with suppress(TimeoutError):
            async with asyncio.timeout(_READ_BACK_SECONDS):
                for each in outgoing:
                    await topic.until_read(each.partition, offsets[each.topic, each.partition])

    async def close(self) -> None:
        producer = self._producer
        self._producer = None
        if producer:
            await internals.discard(producer)

    async def _send(self, outgoing: list[OutgoingRecords]) -> _Offsets:
        """Whoever holds the lock sends for all who are waiting, so they share a round trip."""
        sent: asyncio.Future[_Offsets] = asyncio.get_running_loop().create_future()
        self._waiting.append((outgoing, sent))
        async with self._lock:
            if not sent.done():
                jobs = self._waiting
                self._waiting = []
                await self._send_for(jobs)
        return await sent

    async def _send_for(self, jobs: list[_Job]) -> None:
        try:
            async with asyncio.timeout(_SEND_SECONDS):
                if self._producer is None:
                    self._producer = new_producer(self._connection)
                    await self._producer.start()
                merged = merge_by_partition(each for outgoing, _ in jobs for each in outgoing)
                lasts = await send_all(self._producer, merged)
            offsets = {(m.topic, m.partition): last for m, last in zip(merged, lasts, strict=True)}
            for _, sent in jobs:
                sent.set_result(offsets)
        except (errors.KafkaError, TimeoutError):
            await self.close()
        finally:
            for _, sent in jobs:
                if not sent.done():
                    sent.set_exception(UnavailableError("Kafka did not confirm the write."))
