"""A shard: a pipeline bound to one store. Embedded there is one; on Kafka, one a partition.

It computes in memory, and hands over all its changes at once for the runtime to store. If those are
taken and then not stored, its memory is ahead of the store, and it must be discarded.

Alone, it counts a closed basket into the population at once. As one of several, it leaves its count
updates and merged subjects for the runtime to send, and ranks by the engine's copy of the
population.
"""

import time
from collections.abc import Callable, Collection, Iterable
from itertools import islice

from nextevent.evaluation.totals import Totals
from nextevent.events import Batch, Event
from nextevent.models.learned import Learned
from nextevent.pipeline.descriptions import Descriptions
from nextevent.pipeline.profile import Count
from nextevent.population.shard import Placement, PopulationShard
from nextevent.population.statistic import Statistic
from nextevent.population.updates import CountUpdate
from nextevent.records import Emitted, Summary
from nextevent.runtime.engine import Engine
from nextevent.state import codec
from nextevent.state.cache import SubjectCache
from nextevent.state.codec import Writes
from nextevent.state.journal import Journal
from nextevent.state.store import Store
from nextevent.subjects.merging import Handover

# The sweep for idle subjects reads so many stored keys for each event, and at most so many a batch.
_SWEPT_PER_EVENT = 16
_MOST_SWEPT = 2048


class Shard:
    def __init__(
        self,
        engine: Engine,
        store: Store,
        statistics: Collection[Statistic],
        placement: Placement | None = None,
        holds: Callable[[str], bool] = lambda _: True,
    ) -> None:
        """`holds` says whether a subject lives in this shard."""
        limits = engine.settings.limits
        vocabulary = engine.vocabulary
        self._store = store
        self._placement = placement
        self._holds = holds
        self._forgets = limits.forget_after is not None
        self._counts_population = bool(statistics)
        self._swept_to = b""

        stored = store.get(codec.TOTALS_KEY)
        self.totals = codec.TOTALS.decode(stored) if stored else Totals()
        stored = store.get(codec.LEARNED_KEY)
        self._learned = Learned(codec.LEARNED.decode(stored) if stored else {})
        described = (codec.LISTING.decode(value) for _, value in store.scan(codec.DESCRIPTIONS))
        self.descriptions = Descriptions(engine.catalogue, described)
        self.cache = SubjectCache(store, vocabulary, limits.max_event_ids, engine.subject_memory)
        self.population = PopulationShard(vocabulary, statistics, limits.max_row_pairs, placement)
        self.journal = Journal(store, self.population)

        self.unsent_updates: list[CountUpdate] = []
        self.unsent_handovers: list[Handover] = []
        count: Count = self._leave_update if placement else self.population.apply
        self._models = engine.build_models(self._learned)
        self._pipeline = engine.build_pipeline(
            self._models,
            self.cache,
            self.totals,
            self.descriptions,
            engine.population if placement else self.population.counts.view,
            count if statistics else None,
            self._leave_handover if placement else None,
        )

    def process(self, batch: Batch) -> Emitted:
        if self._forgets:
            self._forget_idle_subjects(batch)
        return self._pipeline.process(batch)

    def receive(self, handover: Handover) -> None:
        self._pipeline.receive(handover)

    def answer(
        self,
        subject_id: str,
        items: Iterable[str],
        top: int | None,
        exclude: Iterable[str],
        contributions: bool = False,
    ) -> bytes:
        """The serving model's list for any basket, as the JSON {"items": ...}. Changes nothing."""
        subject = self.cache.for_reading(subject_id)
        return self._pipeline.answer(subject, items, top, exclude, contributions)

    def take_writes(self) -> Writes:
        """All changes since the last call."""
        writes = self.cache.take_writes()
        writes[codec.TOTALS_KEY] = codec.TOTALS.encode(self.totals)
        for listing in self.descriptions.unstored:
            writes[codec.DESCRIPTIONS + listing.item.encode()] = codec.LISTING.encode(listing)
        self.descriptions.unstored = []
        if learned := self._learned.take_changes():
            writes[codec.LEARNED_KEY] = codec.LEARNED.encode(learned)
        if self._counts_population:
            writes |= self.journal.take_writes()
        return writes

    def erasures(self) -> int:
        """Rises whenever something has been deleted that must also leave the disk."""
        gone = (self.totals.dropped.get(f"{how}-subjects", 0) for how in ("erased", "merged"))
        return sum(gone) + self.journal.head.folded_erasures

    def summary(self) -> Summary:
        partition = self._placement.number if self._placement else None
        return self.totals.summary(partition, self._models.chooses_k)

    def _leave_handover(self, handover: Handover) -> bool:
        if self._holds(handover.into):
            return False
        self.unsent_handovers.append(handover)
        return True

    def _leave_update(self, update: CountUpdate, _: object) -> None:
        self.unsent_updates.append(update)

    def _forget_idle_subjects(self, batch: Batch) -> None:
        """Check the next stretch of stored subjects, for those who never come back."""
        times = [e.time for e in batch.events if isinstance(e, Event) and e.time is not None]
        if not times:
            return
        # The earliest time, and never the future: one wrong clock must not erase everybody.
        clock = min(*times, int(time.time() * 1000))
        limit = min(_MOST_SWEPT, _SWEPT_PER_EVENT * len(times))
        found = list(islice(self._store.scan(codec.SUBJECTS, self._swept_to), limit))
        self._swept_to = found[-1][0] + b"\0" if len(found) == limit else b""
        for head in codec.heads(found):
            if self._pipeline.is_forgotten(head.last_time, clock):
                # The store may be behind the cache.
                subject = self.cache.for_update(head.subject)
                if self._pipeline.is_forgotten(subject.last_time, clock):
                    self._pipeline.erase(subject)
