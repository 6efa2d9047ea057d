"""One partition of the state, for as long as this worker owns it: its store and its shard.

`compute` turns fetched records into all that must be sent, and changes only memory. The worker
commits that, and then `apply` brings the local store up to date. So the store may be behind the
changelog, but never ahead.
"""

import asyncio
import copy
import logging
import shutil
import time
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import msgspec
from aiokafka import TopicPartition

from nextevent.core.accuracy.totals import Totals
from nextevent.core.population.update_log import ShardId
from nextevent.core.population.updates import CountUpdate
from nextevent.core.records import Emitted
from nextevent.errors import CorruptStateError, StateError
from nextevent.io.feeds import FeedDecoder
from nextevent.runtime.engine import Engine
from nextevent.runtime.kafka.client.internals import Message, Record
from nextevent.runtime.kafka.client.outbox import OutgoingRecords
from nextevent.runtime.kafka.commits import changelog
from nextevent.runtime.kafka.commits import checkpoint as checkpoints
from nextevent.runtime.kafka.commits.checkpoint import CHECKPOINT, Stamp, position_key, source_of
from nextevent.runtime.kafka.commits.claim import Claimant, claim
from nextevent.runtime.kafka.exchange import records as exchange
from nextevent.runtime.kafka.exchange.count_updates import CountUpdateReader, count_update_records
from nextevent.runtime.kafka.exchange.learning import SharedLearning
from nextevent.runtime.kafka.exchange.publishing import RowPublisher
from nextevent.runtime.kafka.worker.inputs import Gap
from nextevent.runtime.kafka.worker.intake import decode_and_route
from nextevent.runtime.monitor import Monitor, Reporter
from nextevent.runtime.shard import Shard
from nextevent.state.codec import LOCAL, Writes
from nextevent.state.purge import Purger
from nextevent.state.store import Store
from nextevent.timelines.reports.risk_assessment import assessments_of

log = logging.getLogger(__name__)
_json = msgspec.json.Encoder().encode
_MOST_UNSENT_UPDATES = 64


class WorkerContext(NamedTuple):
    """What a worker's partitions have in common."""

    engine: Engine
    claimant: Claimant
    first_statistics: int
    monitor: Monitor
    address: str
    decoders: Mapping[str, FeedDecoder]
    learning: SharedLearning


class Round(NamedTuple):
    """What is due in a commit, beside the records' own effects.

    Each topic in a transaction costs the worker and the broker, so what can wait does.
    """

    is_tick: bool
    """True twice a second: time for count updates, top rows and reports."""
    is_idle: bool
    """No event has come for a while, so top rows may go out as fast as they can."""
    sends_updates: bool = False
    """Whether count updates go out even if it is no tick."""


class Partition:
    """After any failure, close it and claim a new one: its memory may be ahead of Kafka."""

    def __init__(self, number: int, context: WorkerContext, folder: Path) -> None:
        self.number = number
        self.progress_at = time.monotonic()
        self.totals = Totals()
        """As of the last report."""
        self.is_damaged = False
        self.is_claim_committing = False
        self.is_leaving = False
        """Set this to have the next commit release the partition."""
        self.must_commit = True
        self._context = context
        self._topology = context.claimant.topology
        self._folder = folder
        self._reported_totals = b""
        self._writes: Writes = {}
        self._store: Store | None = None
        self._shard: Shard | None = None
        self._purging: asyncio.Future[None] | None = None

    @property
    def shard(self) -> Shard:
        assert self._shard
        return self._shard

    async def acquire(self, writer_id: str) -> None:
        """Fence the last owner and restore the store. Takes as long as the changelog needs."""
        try:
            await self._restore(writer_id)
        except CorruptStateError:
            log.warning("the local store is damaged; rebuilding", extra={"partition": self.number})
            self._close_store()
            shutil.rmtree(self._folder)
            try:
                await self._restore(writer_id)
            except CorruptStateError as error:
                # Rebuilding again would only copy the same fault.
                changelog_topic = self._topology.names.changelog
                raise StateError(f"{changelog_topic}, partition {self.number}: {error}") from None

    def positions(self, partitions_of: Mapping[str, int]) -> dict[TopicPartition, int]:
        """Where to read from, given each topic's partition count. Events wait for a model."""
        names = self._topology.names
        sources = [
            TopicPartition(topic, number)
            for topic in (names.inputs if self.shard.can_serve else [names.learned])
            for number in range(self.number, partitions_of[topic], self._topology.partitions)
        ]
        held = self._checkpoint.positions
        return {source: held.get(position_key(source, self.number), 0) for source in sources}

    def move_to(self, source: TopicPartition, position: int) -> None:
        """Past transaction markers, so that their expiry is not taken for that of records."""
        key = position_key(source, self.number)
        if self._checkpoint.positions.get(key) != position:
            self._checkpoint.positions[key] = position
            self.must_commit = True

    def follow_topic_ids(self, ids: Mapping[str, str]) -> bool:
        """Go back to the start of each input that has been made anew. Returns whether any has.

        Positions that were stored without an id are taken to be in today's topic.
        """
        checkpoint = self._checkpoint
        known = checkpoint.topic_ids
        remade = {
            topic for topic, topic_id in ids.items() if known.get(topic, topic_id) != topic_id
        }
        for key in checkpoint.positions:
            if (source := source_of(key, self.number)).topic in remade:
                checkpoint.positions[key] = 0
                facts = {"topic": source.topic, "partition": source.partition}
                log.warning("an input has been made anew; reading it all", extra=facts)
        if not ids.items() <= known.items():
            known.update(ids)
            self.must_commit = True
        return bool(remade)

    def note_gap(self, gap: Gap) -> None:
        """A position that was never stored is no gap: a new pipeline starts at what there is."""
        if position_key(gap.source, self.number) in self._checkpoint.positions:
            facts = {"topic": gap.source.topic, "partition": gap.source.partition}
            if gap.start > gap.position:
                lost = gap.start - gap.position
                expired = self.shard.totals.expired
                expired[gap.source.topic] = expired.get(gap.source.topic, 0) + lost
                log.error("records expired before they were read", extra=facts | {"records": lost})
                self.reporter.note_news()
            else:
                log.warning("an input is shorter than it was; reading it all", extra=facts)
        self.move_to(gap.source, gap.start)

    def has_work(self, due: Round) -> bool:
        """Whether a commit would have something to do without any record."""
        shard = self.shard
        return (
            self.must_commit
            or self.is_leaving
            or shard.has_pending_work
            or self._rows.has_work(due.is_tick or due.is_idle)
            or (due.sends_updates and bool(shard.unsent_updates))
            or (due.is_tick and self.reporter.is_due)
        )

    def compute(
        self,
        fetched: Mapping[TopicPartition, list[Record]],
        due: Round,
        updates: CountUpdateReader,
        is_last: bool,
    ) -> tuple[OutgoingRecords, list[OutgoingRecords]]:
        """Returns the changelog's records, and all others. Blocks the event loop meanwhile.

        The last partition of a round stores what the worker's models have learned in it.
        """
        shard = self.shard
        topology = self._topology
        names = topology.names
        checkpoint = self._checkpoint
        handovers = fetched.get(TopicPartition(names.handovers, self.number), [])
        forwarded = fetched.get(TopicPartition(names.forwarded, self.number), [])
        stamps = filter(None, map(Stamp.of, chain(handovers, forwarded)))
        checkpoint.advance_clock(max((stamp.clock for stamp in stamps), default=0))
        outgoing: list[OutgoingRecords] = []

        # 1. Background work, and what a backup had in flight.
        shard.maintain()
        if shard.has_inbox and shard.can_serve:
            outgoing += self._outputs(shard.process_inbox())

        # 2. Subjects that were merged into ours, before any events that may concern them.
        for handover in exchange.decode_handovers(handovers):
            shard.receive(handover)

        # 3. Our own subjects' events. The rest are forwarded.
        if events := self.events_among(fetched):
            decoders = self._context.decoders
            batch, onward = decode_and_route(
                events, self.number, checkpoint.clock, topology, decoders
            )
            outgoing += onward
            outgoing += self._outputs(shard.process(batch))

        # 4. The count updates that were sent to this partition's rows.
        if learned := fetched.get(TopicPartition(names.learned, self.number)):
            shard.apply_updates(*updates.read(learned))

        # 5. What is due to other partitions, and to those who watch.
        outgoing += self._take_for_others(due)
        if is_last and due.is_tick:
            outgoing += self._context.learning.take_records(self.number, topology)

        # 6. The changes of state, ending with the checkpoint.
        for source, records in fetched.items():
            checkpoint.positions[position_key(source, self.number)] = records[-1].offset + 1
        if self.is_leaving:
            checkpoint.writer = ""
        self.must_commit = False
        self._writes = shard.take_writes(self.is_leaving, with_learned=is_last or self.is_leaving)
        self._writes[checkpoints.KEY] = CHECKPOINT.encode(checkpoint)
        changes = [each for each in self._writes.items() if not each[0].startswith(LOCAL)]
        return OutgoingRecords(names.changelog, self.number, changes), outgoing

    def apply(self, checkpoint_offset: int) -> None:
        """What `compute` returned has been committed. Bring the store up to date, in one write."""
        assert self._store
        self._store.write(self._writes | changelog.synced(self._checkpoint, checkpoint_offset))
        self._purger.note_written(self._writes)
        self.note_progress()

    def events_among(
        self, fetched: Mapping[TopicPartition, list[Record]]
    ) -> dict[TopicPartition, list[Record]]:
        """The records that hold events, as opposed to count updates and merged subjects."""
        others = (self._topology.names.learned, self._topology.names.handovers)
        return {
            source: records for source, records in fetched.items() if source.topic not in others
        }

    def note_progress(self) -> None:
        self.progress_at = time.monotonic()

    def purge_if_due(self) -> None:
        """Runs in a thread, while processing goes on."""
        if self._purging and self._purging.done():
            self._purging.result()
            self._purging = None
        if not self._purging and self._purger.is_due:
            self._purging = asyncio.ensure_future(asyncio.to_thread(self._purger.purge))

    async def purge_all(self) -> None:
        """Before a clean stop: get what was erased off the disk."""
        if self._purging:
            await self._purging
        await asyncio.to_thread(self._purger.finish)

    async def close(self) -> None:
        """Let go without committing. Waits for a running purge, and deletes a damaged store."""
        if self._purging:
            await asyncio.wait([self._purging])
        self._close_store()
        if self.is_damaged:
            shutil.rmtree(self._folder)

    async def _restore(self, writer_id: str) -> None:
        context = self._context
        store = self._store = Store(self._folder, context.engine.memory.store, witnessed=False)
        self._checkpoint = await claim(
            context.claimant,
            self.number,
            writer_id,
            store,
            self.note_progress,
            self._note_committing,
        )
        shard_id = ShardId(self.number, self._topology.partitions)
        shard = self._shard = Shard(
            context.engine, store, shard_id, context.first_statistics, context.learning.learned
        )
        self._rows = RowPublisher(shard, self.number, self._topology)
        self.reporter = Reporter(context.monitor, self.number, context.address, shard.totals)
        self._purger = Purger(store)
        self.totals = copy.deepcopy(shard.totals)
        if not (shard.totals.events or shard.totals.rejected or shard.totals.subjects):
            self._reported_totals = _json(shard.summary())

    def _note_committing(self) -> None:
        self.is_claim_committing = True

    def _take_for_others(self, due: Round) -> list[OutgoingRecords]:
        shard = self.shard
        topology = self._topology
        is_tick = due.is_tick or self.is_leaving
        outgoing = []
        if shard.unsent_handovers:
            handovers = shard.take_handovers()
            outgoing += exchange.handover_records(
                handovers, self.number, self._checkpoint.clock, topology
            )
        if shard.descriptions.unstored:
            outgoing.append(exchange.description_records(shard.descriptions.unstored, topology))
        if is_tick or due.sends_updates or _cannot_wait(shard.unsent_updates):
            outgoing += count_update_records(shard.take_updates(), topology)
        if self._rows.has_work(is_tick or due.is_idle):
            outgoing.append(self._rows.take(is_tick, due.is_idle))
        if self.is_leaving or (is_tick and self.reporter.is_due):
            outgoing += self._take_reports()
        return outgoing

    def _take_reports(self) -> list[OutgoingRecords]:
        """The status for the dashboards, and the totals if they have changed."""
        names = self._topology.names
        self.totals = msgspec.msgpack.decode(msgspec.msgpack.encode(self.shard.totals), type=Totals)
        messages: dict[str, list[Message]] = {
            names.status: list(self.reporter.take_records().items())
        }
        totals = _json(self.shard.summary())
        if totals != self._reported_totals:
            self._reported_totals = totals
            messages[names.totals] = [(b"%d" % self.number, totals)]
        return self._addressed(messages)

    def _outputs(self, emitted: Emitted) -> list[OutgoingRecords]:
        keys = map(str.encode, emitted.subjects)
        names = self._topology.names
        messages: dict[str, list[Message]] = {
            names.recommendations: list(zip(keys, emitted.each_line(), strict=True)),
            names.accuracy: [(each.subject.encode(), _json(each)) for each in emitted.accuracy],
            names.rejected: [(each.origin.encode(), _json(each)) for each in emitted.rejected],
            names.flags: [(each.subject.encode(), _json(each)) for each in emitted.flags],
        }
        settings = self._context.engine.settings
        if settings.outputs.risk_assessments:
            assessments = assessments_of(emitted, settings.subjects.horizon)
            messages[names.assessments] = [(who.encode(), each) for who, each in assessments]
        return self._addressed(messages)

    def _addressed(self, messages: Mapping[str, list[Message]]) -> list[OutgoingRecords]:
        """To one partition of each topic, always the same, so that a subject's stay in order."""
        counts = self._topology.partitions_of
        return [
            OutgoingRecords(topic, self.number % counts[topic], held)
            for topic, held in messages.items()
            if held
        ]

    def _close_store(self) -> None:
        if self._shard:
            self._shard.close()
        if self._store:
            self._store.close()
        self._shard = None
        self._store = None


def _cannot_wait(updates: list[CountUpdate]) -> bool:
    """Updates wait in the store, and an erasure's would put the subject's items back on the disk.

    A long history's do not wait either: storing them would cost as much as sending them.
    """
    return len(updates) > _MOST_UNSENT_UPDATES or any(update.erases for update in updates)
