"""A worker as a service. What is posted to it goes through Kafka, like every other event."""

import asyncio
from collections.abc import Iterable, Sequence

from aiokafka import AIOKafkaProducer, errors

from nextevent.events import Batch, Listing, Refusal
from nextevent.pipeline.totals import Totals, combined
from nextevent.rules.population import Population
from nextevent.runtime.kafka import internals
from nextevent.runtime.kafka.outbox import Parcel, new_producer, send_all, united
from nextevent.runtime.kafka.publish import event_parcels, listing_parcel
from nextevent.runtime.kafka.topics import Layout, home_partition
from nextevent.runtime.kafka.worker import Worker
from nextevent.runtime.service import Receipt, Rejection, UnavailableError, index_in
from nextevent.runtime.shard import Shard

_SEND_SECONDS = 10
_Job = tuple[list[Parcel], "asyncio.Future[None]"]


class Gateway:
    def __init__(self, worker: Worker, layout: Layout) -> None:
        self.engine, self.metrics, self.monitor = worker.engine, worker.metrics, worker.monitor
        self.trouble, self.unreadiness = worker.trouble, worker.unreadiness
        self._worker, self._layout = worker, layout
        self._producer: AIOKafkaProducer | None = None
        self._waiting: list[_Job] = []
        self._turn = asyncio.Lock()

    @property
    def population(self) -> Population:
        return self.engine.population

    def shards(self) -> Iterable[Shard]:
        return [partition.shard for partition in self._worker.active.values()]

    def shard_of(self, subject: str) -> Shard | None:
        partition = self._worker.active.get(home_partition(subject, self._layout.partitions))
        return partition.shard if partition else None

    def owner_of(self, subject: str) -> str | None:
        status = self.monitor.statuses.get(home_partition(subject, self._layout.partitions))
        return status.owner if status and status.owner != self._worker.address else None

    def totals(self) -> Totals:
        reported = {number: status.totals for number, status in self.monitor.statuses.items()}
        return combined((reported | self.metrics.totals).values())

    async def submit(self, batch: Batch) -> Receipt:
        await self._send(event_parcels(batch, self._layout, forwards_refusals=True))
        rejected = [
            Rejection(index_in(batch.original(index).origin), event.reason, event.detail)
            for index, event in enumerate(batch.events)
            if isinstance(event, Refusal)
        ]
        return Receipt(len(batch.events) - len(rejected), rejected)

    async def update_catalogue(self, changes: Sequence[Listing]) -> None:
        catalogue = self.engine.ranker.catalogue
        listings = catalogue.amended(changes)
        await self._send([listing_parcel(listings.values(), self._layout)])
        catalogue.update(listings)

    async def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            await internals.discard(producer)

    async def _send(self, parcels: list[Parcel]) -> None:
        """Whoever has the turn sends for all who are waiting, so they share a round trip."""
        sent: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.append((parcels, sent))
        async with self._turn:
            if not sent.done():
                jobs, self._waiting = self._waiting, []
                await self._send_for(jobs)
        await sent

    async def _send_for(self, jobs: list[_Job]) -> None:
        try:
            async with asyncio.timeout(_SEND_SECONDS):
                if self._producer is None:
                    self._producer = new_producer(self.engine.settings)
                    await self._producer.start()
                await send_all(self._producer, united(p for parcels, _ in jobs for p in parcels))
            for _, sent in jobs:
                sent.set_result(None)
        except (errors.KafkaError, TimeoutError):
            await self.close()
        finally:
            for _, sent in jobs:
                if not sent.done():
                    sent.set_exception(UnavailableError("Kafka did not confirm the write."))
