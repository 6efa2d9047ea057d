"""One partition of the state, for as long as this worker owns it: its store and its shard.

`compute` turns fetched records into all that must be sent, and changes only memory. The worker
commits that, and then `apply` brings the local store up to date. So the store may be behind the
changelog, but never ahead.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain

import msgspec
from aiokafka import TopicPartition

from nextevent.core.population.update_log import ShardId
from nextevent.core.population.updates import CountUpdate
from nextevent.core.records import Emitted
from nextevent.errors import CorruptStateError
from nextevent.runtime.kafka.client.reading import Fetched
from nextevent.runtime.kafka.client.sending import Keyed, Offsets, Outbox
from nextevent.runtime.kafka.commits.changelog import changelog_records, synced
from nextevent.runtime.kafka.commits.checkpoint import Checkpoint, Stamp, position_key
from nextevent.runtime.kafka.exchange.count_updates import CountUpdateReader, write_count_updates
from nextevent.runtime.kafka.exchange.handovers import decode_handovers, write_handovers
from nextevent.runtime.kafka.exchange.rows import RowPublisher, write_side_table
from nextevent.runtime.kafka.topics.campaigns import write_campaigns
from nextevent.runtime.kafka.worker.context import WorkerContext
from nextevent.runtime.kafka.worker.figures import Figures
from nextevent.runtime.kafka.worker.intake import decode_and_route
from nextevent.runtime.kafka.worker.pace import Due
from nextevent.runtime.purging import Purging
from nextevent.runtime.shard import Shard
from nextevent.state.codec import Writes
from nextevent.state.purge import Purger
from nextevent.state.store import Store

_json = msgspec.json.Encoder().encode
_MOST_UNSENT_UPDATES = 64


class Partition:
    """After any failure, close it and take it over anew: its memory may be ahead of Kafka."""

    def __init__(
        self, number: int, context: WorkerContext, store: Store, checkpoint: Checkpoint
    ) -> None:
        """The store must be as of the checkpoint. `close` closes it."""
        self.number = number
        self.checkpoint = checkpoint
        self.is_damaged = False
        self.is_leaving = False
        """Set this to have the next commit release the partition."""
        self.must_commit = True
        self._context = context
        self._topology = context.topology
        self._store = store
        self._writes: Writes = {}
        self.purging = Purging(Purger(store))
        broadcast = context.broadcast
        shard_id = ShardId(number, self._topology.partitions)
        self.shard = Shard(
            context.engine, store, shard_id, broadcast.first_statistics, broadcast.learning.learned
        )
        self.figures = Figures(self.shard, number, context)
        self._rows = RowPublisher(self.shard, number, self._topology)

    def move_to(self, source: TopicPartition, position: int) -> None:
        """Set the position in an input, which the next commit stores."""
        key = position_key(source)
        if self.checkpoint.positions.get(key) != position:
            self.checkpoint.positions[key] = position
            self.must_commit = True

    def has_work(self, due: Due) -> bool:
        """Whether a commit would have something to do without any record."""
        return (
            self.must_commit
            or self.is_leaving
            or self.shard.has_pending_work
            or self._rows.has_work(due.sends_rows or due.is_idle)
            or (due.sends_updates and bool(self.shard.unsent_updates))
            or (due.is_tick and self.figures.status.is_due)
        )

    def compute(
        self, outbox: Outbox, fetched: Fetched, due: Due, updates: CountUpdateReader, is_last: bool
    ) -> None:
        """Blocks the event loop meanwhile.

        The last partition of a round stores what the worker's models have learned in it.
        """
        shard = self.shard
        names = self._topology.names
        checkpoint = self.checkpoint
        handovers = fetched.get(TopicPartition(names.handovers, self.number), [])
        forwarded = fetched.get(TopicPartition(names.forwarded, self.number), [])
        stamps = filter(None, map(Stamp.of, chain(handovers, forwarded)))
        checkpoint.advance_clock(max((stamp.clock for stamp in stamps), default=0))

        # 1. Background work, and what a backup had in flight.
        shard.maintain()
        if shard.has_inbox and shard.can_serve:
            self._write_outputs(outbox, shard.process_inbox())

        # 2. Subjects that were merged into ours, before any events that may concern them.
        for handover in decode_handovers(handovers):
            shard.receive(handover)

        # 3. Our own subjects' events. The rest are forwarded.
        if events := self._events_among(fetched):
            batch = decode_and_route(outbox, events, self.number, checkpoint.clock, self._context)
            self._write_outputs(outbox, shard.process(batch))

        # 4. The count updates that were sent to this partition's rows.
        if learned := fetched.get(TopicPartition(names.learned, self.number)):
            shard.apply_updates(*updates.read(learned))

        # 5. What is due to other partitions, and to those who watch.
        self._write_for_others(outbox, due)
        if is_last and due.is_tick:
            self._context.broadcast.learning.publish(outbox, self.number, self._topology)

        # 6. The changes of state, ending with the checkpoint.
        for source, records in fetched.items():
            self.move_to(source, records[-1].offset + 1)
        if self.is_leaving:
            checkpoint.writer = ""
        self.must_commit = False
        self._writes = shard.take_writes(self.is_leaving, with_learned=is_last or self.is_leaving)
        self._writes |= checkpoint.as_writes()
        outbox.add(names.changelog, self.number, changelog_records(self._writes))

    def apply(self, fetched: Fetched, offsets: Offsets) -> None:
        """What `compute` made of these has been committed. Bring the store up to date."""
        offset = offsets[self._topology.names.changelog, self.number]
        self._store.write(self._writes | synced(self.checkpoint, offset))
        self.purging.note_written(self._writes)
        self.figures.note_commit(self._events_among(fetched))
        if fetched:
            self.figures.status.note_news()
            self._context.health.note_progress(self.number)

    @contextmanager
    def noting_damage(self) -> Iterator[None]:
        """A store that is found damaged within this is deleted on closing, and so rebuilt."""
        try:
            yield
        except CorruptStateError:
            self.is_damaged = True
            raise

    def tick(self) -> None:
        """Periodic work that needs no commit."""
        self.figures.note_tick()
        self.shard.arrange_models()
        self.purging.tick()

    async def close(self) -> None:
        """Let go without committing. Waits for a running purge."""
        await self.purging.wait()
        self.shard.close()
        self._store.close()

    def _events_among(self, fetched: Fetched) -> Fetched:
        """The records that hold events, as opposed to count updates and merged subjects."""
        return {s: records for s, records in fetched.items() if s.topic in self._context.decoders}

    def _write_for_others(self, outbox: Outbox, due: Due) -> None:
        shard = self.shard
        topology = self._topology
        is_tick = due.is_tick or self.is_leaving
        if shard.unsent_handovers:
            handovers = shard.take_handovers()
            write_handovers(outbox, handovers, self.number, self.checkpoint.clock, topology)
        if shard.side_table.has_changes:
            write_side_table(outbox, shard.side_table.to_publish(), topology)
        if is_tick or due.sends_updates or _cannot_wait(shard.unsent_updates):
            write_count_updates(outbox, shard.take_updates(), topology)
        sends_rows = due.sends_rows or self.is_leaving
        if self._rows.has_work(sends_rows or due.is_idle):
            self._rows.publish(outbox, sends_rows, due.is_idle)
        if self.is_leaving or (is_tick and self.figures.status.is_due):
            self._write(outbox, self.figures.take_records())

    def _write_outputs(self, outbox: Outbox, emitted: Emitted) -> None:
        names = self._topology.names
        keys = map(str.encode, emitted.subjects)
        outputs: dict[str, Keyed] = {
            names.recommendations: zip(keys, emitted.each_line(), strict=True),
            names.accuracy: [(each.subject.encode(), _json(each)) for each in emitted.accuracy],
            names.rejected: [(each.origin.encode(), _json(each)) for each in emitted.rejected],
            names.flags: [(each.subject.encode(), _json(each)) for each in emitted.flags],
        }
        if emitted.assessments:
            outputs[names.assessments] = [(who.encode(), each) for who, each in emitted.assessments]
        self._write(outbox, outputs)
        write_campaigns(outbox, names.catalogue, emitted.campaigns)

    def _write(self, outbox: Outbox, by_topic: Mapping[str, Keyed]) -> None:
        """To one partition of each topic, always the same, so that a subject's stay in order."""
        for topic, keyed in by_topic.items():
            outbox.add(topic, self.number % self._topology.partitions_of[topic], keyed)


def _cannot_wait(updates: list[CountUpdate]) -> bool:
    """Updates wait in the store, and an erasure's would put the subject's items back on the disk.

    A long history's do not wait either: storing them would cost as much as sending them.
    """
    return len(updates) > _MOST_UNSENT_UPDATES or any(update.erases for update in updates)
