"""A worker as the `Service` behind the HTTP API.

What is posted goes through Kafka like every other event, so a receipt means that the broker has it,
not that it has been processed. Reads are answered from this worker's own partitions.
"""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress

from aiokafka import errors

from nextevent.core.accuracy.totals import Totals, combined
from nextevent.core.catalogue.campaign import Campaign
from nextevent.core.catalogue.ledger import Change
from nextevent.core.events import Batch, Refusal
from nextevent.core.population.view import PopulationView
from nextevent.core.subjects.placing import home_partition
from nextevent.runtime.kafka.client.sending import Offsets, Outbox, Sender
from nextevent.runtime.kafka.exchange.events import write_events
from nextevent.runtime.kafka.topics.campaigns import write_campaigns
from nextevent.runtime.kafka.worker.worker import Worker
from nextevent.runtime.service import Receipt, Rejection, UnavailableError, index_in
from nextevent.runtime.shard import Shard

_SEND_SECONDS = 10
_READ_BACK_SECONDS = 2


class Gateway:
    def __init__(self, worker: Worker) -> None:
        context = worker.context
        self.engine = context.engine
        self.metrics = context.metrics
        self.monitor = context.broadcast.monitor
        self.why_unhealthy = worker.why_unhealthy
        self.why_not_ready = worker.why_not_ready
        # The broker takes a part long before a worker has handled it.
        self.seconds_between_parts = context.engine.settings.worker.commit_ms / 1000
        self._worker = worker
        self._topology = context.topology
        self._sender = Sender(context.topology.connection)
        self._lock = asyncio.Lock()
        self._outbox = Outbox()
        self._sending: asyncio.Task[Offsets] | None = None
        """What will send the outbox, once the send before it has ended."""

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
        own = self._worker.context.address
        if self.shard_of(subject):
            return own
        return status.owner if status and status.owner != own else None

    def totals(self) -> Totals:
        heard = {number: status.totals for number, status in self.monitor.statuses.items()}
        own = {number: each.shard.totals for number, each in self._worker.active.items()}
        return combined((heard | own).values())

    async def submit(self, batch: Batch) -> Receipt:
        """Waits until the broker has the events. Raises UnavailableError if that takes too long."""
        write_events(self._outbox, batch, self._topology, is_live=True)
        await self._send()
        rejected = [
            Rejection(index_in(batch.original(index).origin), event.reason, event.detail)
            for index, event in enumerate(batch.events)
            if isinstance(event, Refusal)
        ]
        return Receipt(len(batch.events) - len(rejected), rejected)

    async def update_catalogue(self, changes: Sequence[Change]) -> None:
        self._worker.context.broadcast.catalogue.topic.write(self._outbox, changes)
        await self._send_and_read_back()

    async def change_campaign(self, name: str, campaign: Campaign | None) -> None:
        write_campaigns(self._outbox, self._topology.names.catalogue, {name: campaign})
        await self._send_and_read_back()

    async def _send_and_read_back(self) -> None:
        """So that this worker's next answer shows a change of the catalogue."""
        topic = self._worker.context.broadcast.catalogue.topic
        offsets = await self._send()
        with suppress(TimeoutError):
            async with asyncio.timeout(_READ_BACK_SECONDS):
                for (name, partition), offset in offsets.items():
                    if name == topic.name:
                        await topic.until_read(partition, offset)

    async def close(self) -> None:
        await self._sender.aclose()

    async def _send(self) -> Offsets:
        """All the requests that come during one send share the next, and so a round trip."""
        self._sending = self._sending or asyncio.create_task(self._send_outbox())
        try:
            return await asyncio.shield(self._sending)
        except (errors.KafkaError, TimeoutError):
            raise UnavailableError("Kafka did not confirm the write.") from None

    async def _send_outbox(self) -> Offsets:
        async with self._lock:
            outbox, self._outbox = self._outbox, Outbox()
            self._sending = None
            return await self._sender.send(outbox, _SEND_SECONDS)
