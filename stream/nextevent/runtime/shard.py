"""A shard: a pipeline bound to one store. Embedded there is one; on Kafka, one a partition.

It computes in memory, and hands over all its changes at once for the runtime to store. If those are
taken and then not stored, its memory is ahead of the store, and it must be discarded.

Alone, it counts a closed basket into the population at once. As one of several, it leaves its count
updates and merged subjects for the runtime to send, and ranks by the engine's copy of the
population.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from msgspec.structs import replace

from nextevent.core.arrival import latest
from nextevent.core.events import Batch, Event, Original
from nextevent.core.models.learned import Learned
from nextevent.core.pipeline.handler import EventHandler
from nextevent.core.population.shard import PopulationShard
from nextevent.core.population.update_log import ALONE, ShardId
from nextevent.core.population.updates import SUBTRACT, CountUpdate
from nextevent.core.questions import Request
from nextevent.core.records import MAIN, Emitted, Summary
from nextevent.core.subjects.claim import Claim
from nextevent.core.subjects.handover import Handover, typed
from nextevent.core.subjects.subject import Subject
from nextevent.core.subjects.trend_clock import TrendClock
from nextevent.kernels.arrays import Ints
from nextevent.runtime.engine import Engine
from nextevent.runtime.recount import Recounter
from nextevent.runtime.sweeps import MarkSweep
from nextevent.state import codec, inbox, migrations
from nextevent.state.cache import SubjectCache
from nextevent.state.codec import Writes
from nextevent.state.journal import Journal
from nextevent.state.patches import PatchLog
from nextevent.state.purge import purge_notes
from nextevent.state.store import Store
from nextevent.state.stored_totals import TotalsWriter, read_totals
from nextevent.state.subjects import heads, subjects_in

# The sweep for idle subjects reads so many stored keys for each event, and at most so many a batch.
_SWEPT_PER_EVENT = 16
_MOST_SWEPT = 2048
_STEP_SECONDS = 0.03


class Shard:
    def __init__(
        self,
        engine: Engine,
        store: Store,
        shard_id: ShardId | None = None,
        first_statistics: int | None = None,
        learned: Learned | None = None,
    ) -> None:
        """On Kafka, `first_statistics` is the pipeline's first mask, and `learned` the worker's."""
        limits = engine.settings.limits
        vocabulary = engine.vocabulary
        self._engine = engine
        self._store = store
        self._shard_id = shard_id
        self._forgets = limits.forget_after is not None
        self._swept_to: bytes | None = None
        self._mark_sweep = MarkSweep(store, limits.keep_marks)

        self.totals = read_totals(store.get)
        self._totals_writer = TotalsWriter(self.totals)
        self.learned = learned or Learned()
        if stored := store.get(codec.LEARNED_KEY):
            self.learned.take_if_newer(codec.LEARNED.decode(stored))
        stored = self._stored_clock = store.get(codec.CLOCK_KEY)
        self.clock = codec.CLOCK.decode(stored) if stored else TrendClock()
        self.side_table = engine.domain.side_table(
            engine.toolkit, store, (shard_id or ALONE).number
        )

        memory = engine.memory
        self.patch_log = PatchLog(store) if shard_id else None
        self.cache = SubjectCache(
            store.get,
            engine.domain,
            vocabulary,
            limits.max_event_ids,
            memory.subjects,
            self.patch_log,
        )
        self.population = PopulationShard(
            vocabulary, engine.domain.declared, shard_id, limits.max_row_pairs, memory.rows
        )
        self.journal = Journal(store, self.population, memory.update_log)
        self.unsent_handovers: list[Handover | Claim] = []
        self.has_inbox = store.has_any(inbox.PREFIX)
        self._inbox_deletions: Writes = {}
        self._campaign_writes: Writes = {}
        """On Kafka there are none: campaigns go to the catalogue topic."""

        if first_statistics is None:
            first_statistics = self.population.counts.mask
        self.recounter = Recounter(
            store, self.cache, first_statistics, shard_id or ALONE, self._count
        )
        self.recounter.want(engine.statistics)

        self.can_serve = False
        """False while no model has what it needs, as after a restore. Events must then wait."""
        self.share_trained = 0.0
        """How far the process's `Trainer` has come, if it is at work."""
        self._arranged_for: tuple[int, int, set[str]] | None = None
        self._shards_here = 1
        self._is_backfilling = False
        self.counts_in_bulk = False
        """While nothing reads the population: in a backfill, or until a restore has been counted.

        No row is then kept up to date, and the journal gets the memory that is not in use. So each
        row is written a few times, and not once for every journal's worth.
        """
        self.arrange_models()
        self._note_bulk()

    def share_memory_among(self, shards: int) -> None:
        memory = self._engine.memory
        self._shards_here = shards
        self.cache.budget = memory.subjects // shards
        journal = memory.update_log
        if self.counts_in_bulk:
            journal = memory.bulk_update_log(holds_subjects=self.can_serve)
        self.journal.budget = journal // shards

    def expect_backfill(self, is_backfilling: bool) -> None:
        """Say whether only backfill will come for now. It is then counted in bulk, if it can be."""
        self._is_backfilling = is_backfilling
        self._note_bulk()

    def close(self) -> None:
        """Give back its part of the memory. The store is the runtime's to close."""
        self.population.counts.close()
        self.side_table.close()

    @property
    def has_pending_work(self) -> bool:
        """Whether `maintain` and a commit would get on with something, given no event."""
        return (
            self.recounter.is_scanning
            or bool(self._engine.statistics & ~self.recounter.progress.wanted)
            or self.recounter.is_review_due
            or self.journal.has_pending_work
            or self.side_table.has_changes
            or self.side_table.is_due
            or self._mark_sweep.is_due
            or (self.has_inbox and self.can_serve)
            or bool(self.patch_log and self.patch_log.should_be_cleared)
        )

    @property
    def untrained(self) -> set[str]:
        """The names of the weights that are needed, and have missed most of this shard's baskets.

        The runtime has a `Trainer` see to them.
        """
        needed, baskets = self._engine.weights_needed, self.totals.baskets
        return {name for name in needed if self.learned.has_missed_most(name, baskets)}

    @property
    def share_ready(self) -> float:
        """How far the recount or the training has come, whichever is behind. 1 with neither."""
        return min(self.recounter.share_done, self.share_trained if self.untrained else 1.0)

    @property
    def handler(self) -> EventHandler[Any, Any]:
        """For a domain's own questions. It is replaced when the models are."""
        return self._pipeline.handler

    def stored_subjects(self) -> Iterator[Subject]:
        """In the order of their hashes. They do not enter the cache, and must not be changed."""
        return subjects_in(self._store, self._engine.domain, self._engine.vocabulary)

    def stored_ids(self, after: str | None) -> list[str]:
        """The next few subjects' ids, in the order of their hashes."""
        start = b"" if after is None else codec.subject_key(after) + b"\0"
        return [head.subject for head in islice(heads(self._store.scan(codec.SUBJECTS, start)), 64)]

    def maintain(self) -> None:
        """Do a moment of background work. Call it first in a commit, if at all."""
        if self.recounter.is_review_due:
            self._engine.stop_unasked_placements()
            self.recounter.review(self._engine.statistics)
        self.recounter.want(self._engine.statistics)
        # The journal has all the memory that there is, so it must not grow while it is folded.
        if not (self.counts_in_bulk and self.journal.is_long):
            self.recounter.step()
        self.arrange_models()
        self._note_bulk()
        self._pipeline.catch_up(_STEP_SECONDS)

    def arrange_models(self) -> None:
        """Serve the best models that are counted and trained. Cheap if nothing is new."""
        engine = self._engine
        progress = self.recounter.progress
        complete = engine.complete_statistics if self._shard_id else self.recounter.complete
        untrained = self.untrained
        if self._arranged_for == (complete, progress.wanted, untrained):
            return
        self._arranged_for = complete, progress.wanted, untrained

        models = engine.build_models(self.learned)
        if self.totals.model == models.settings:  # It would only stand in for itself.
            untrained = untrained - {models.scored[MAIN].learns_into}
        is_ready = models.keep_to(complete, untrained)
        stand_in = None
        if not is_ready and not progress.is_restored:
            stand_in = engine.build_stand_in(self.learned, self.totals, complete)
        self.can_serve = is_ready or stand_in is not None
        self.models = stand_in or models
        if self.can_serve:
            progress.is_restored = False
            self.totals.note_model(self.models.settings)
            self.totals.note_design(engine.design)
        self._pipeline, self._answerer = engine.build_pipeline(
            self.models,
            engine.build_placements(self.learned),
            self.cache,
            self.totals,
            self.side_table,
            self.clock,
            engine.population if self._shard_id else self.population.counts.view,
            self._count if progress.wanted else None,
            self._leave_handover if self._shard_id else None,
        )

    def process(self, batch: Batch) -> Emitted:
        if self._forgets:
            self._forget_idle_subjects(batch)
        before = self.totals.baskets
        emitted = self._pipeline.process(batch)
        if emitted.campaigns and not self._shard_id:
            self._campaign_writes |= codec.campaign_writes(emitted.campaigns)
        if closed := self.totals.baskets - before:
            engine = self._engine
            learning = {model.learns_into for model in self.models.learners}
            learning.update(map(engine.weights_of, engine.started_placements))
            self.learned.note_seen(filter(None, learning), closed)
        return emitted

    def receive(self, handover: Handover | Claim) -> None:
        """Take a merged subject or a claim that comes from another shard, or from a backup."""
        if isinstance(handover, Claim):
            self._pipeline.settle(handover)
            return
        if first := self.recounter.progress.first:
            left = migrations.left_in_population(handover.still_counted, self._engine.domain.unit)
            self._count([CountUpdate(items, SUBTRACT, statistics=first) for items in left])
        self._pipeline.removals.receive(replace(handover, still_counted=[]))

    def process_inbox(self) -> Emitted:
        """Apply what a backup had in flight. Call it once, before any event, if `has_inbox`."""
        stored = list(self._store.scan(inbox.PREFIX))
        self._inbox_deletions = dict.fromkeys(key for key, _ in stored)
        self.has_inbox = False
        in_flight = [inbox.IN_FLIGHT.decode(value) for _, value in stored]
        for each in in_flight:
            if handover := each.handover or each.claim:
                self.receive(handover)
        events = [
            (typed(each.event, self._engine.domain.event), each.arrival)
            for each in in_flight
            if each.event
        ]
        batch = Batch(
            [event for event, _ in events], lambda n: Original(f"backup:{n}", b"", 0, events[n][1])
        )
        return self.process(batch)

    @property
    def unsent_updates(self) -> list[CountUpdate]:
        return self.patch_log.unsent_updates if self.patch_log else []

    def take_updates(self) -> list[CountUpdate]:
        """The runtime must send them in the commit that stores the next writes."""
        return self.patch_log.take_updates() if self.patch_log else []

    def take_handovers(self) -> list[Handover | Claim]:
        """The runtime must send them in the commit that stores the next writes."""
        handovers = self.unsent_handovers
        self.unsent_handovers = []
        return handovers

    def apply_updates(self, updates: Sequence[CountUpdate], numbers: Ints) -> None:
        """Take count updates that were sent here, with the numbers of their items, end to end."""
        with_items = [each for each in updates if each.items]
        self.population.apply(with_items, self.recounter.progress.first, numbers)
        for notice in updates:
            if not notice.items:
                self.recounter.hear(notice)

    def answer(self, request: Request, is_degraded: bool = False) -> bytes:
        """The JSON of an `Answer`. Changes nothing."""
        return self._answerer.answer(self.cache.for_reading(request.subject), request, is_degraded)

    def take_writes(self, whole: bool = False, with_learned: bool = True) -> Writes:
        """All changes since the last call. With `whole`, no patch is left in the store.

        Of the shards that share what they learn, one must take it in each commit.
        """
        # A mark that has just been renewed must not be swept, so the cache's writes win.
        writes = self._mark_sweep.take_writes() | self.cache.take_writes(whole)
        writes |= self._totals_writer.take_writes()
        writes |= self.side_table.take_writes()
        if with_learned and (learned := self.learned.take_changes(even_if_none=whole)):
            writes[codec.LEARNED_KEY] = codec.LEARNED.encode(learned)
        if (clock := codec.CLOCK.encode(self.clock)) != self._stored_clock:
            self._stored_clock = writes[codec.CLOCK_KEY] = clock
        if self._inbox_deletions:
            writes |= self._inbox_deletions | purge_notes([inbox.PREFIX])
            self._inbox_deletions = {}
        if self._campaign_writes:
            writes |= self._campaign_writes
            self._campaign_writes = {}
        writes |= self.recounter.take_writes()
        writes |= self.journal.take_writes()
        return writes

    def summary(self) -> Summary:
        partition = self._shard_id.number if self._shard_id else None
        return self.totals.summary(partition, self.models.chooses_k)

    def _note_bulk(self) -> None:
        reads_backfill = self.models.learners or self._engine.started_placements
        is_restoring = not (self.can_serve or self.recounter.is_complete)
        in_bulk = is_restoring or (self._is_backfilling and not reads_backfill)
        if in_bulk != self.counts_in_bulk:
            self.counts_in_bulk = self.population.counts.leaves_rows_stale = in_bulk
            self.share_memory_among(self._shards_here)

    def _count(self, updates: Sequence[CountUpdate], numbers: Ints | None = None) -> None:
        wanted = self.recounter.progress.wanted
        if self.patch_log:
            for update in updates:
                if update.statistics is None:
                    update.statistics = wanted
            self.patch_log.unsent_updates += updates
        elif updates and not updates[0].items:
            self.recounter.hear(updates[0])
        else:
            self.population.apply(updates, wanted, numbers)

    def _leave_handover(self, handover: Handover | Claim) -> bool:
        assert self._shard_id
        if handover.place % self._shard_id.partitions == self._shard_id.number:
            return False
        self.unsent_handovers += (
            handover.in_records() if isinstance(handover, Handover) else [handover]
        )
        return True

    def _forget_idle_subjects(self, batch: Batch) -> None:
        """Check the next stretch of stored subjects, for those who never come back."""
        timed = [e for e in batch.events if isinstance(e, Event) and e.time is not None]
        if not timed:
            return
        removals = self._pipeline.removals
        clock = removals.time_shown_by(min(timed, key=lambda event: event.time or 0))
        limit = min(_MOST_SWEPT, _SWEPT_PER_EVENT * len(timed))
        found, self._swept_to = self._store.page(codec.SUBJECTS, self._swept_to, limit)
        for head in heads(found):
            if removals.is_idle(latest(head.last_time, head.last_arrival), clock):
                # The store may be behind the cache.
                subject = self.cache.for_update(head.subject)
                if removals.is_idle(subject.last_heard, clock):
                    removals.forget(subject)
