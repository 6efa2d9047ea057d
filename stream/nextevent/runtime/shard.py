"""Both stages bound to one store. Embedded there is one shard; on Kafka, one a partition."""

import time
from collections.abc import Callable, Collection, Iterable
from itertools import islice

from nextevent.events import Batch, Event
from nextevent.kinds import Kind
from nextevent.pipeline.basket_stage import BasketStage
from nextevent.pipeline.blending import Blends
from nextevent.pipeline.merging import Handover
from nextevent.pipeline.population import Lesson, PopulationStage, Share
from nextevent.pipeline.stage import Outlet
from nextevent.pipeline.timeline_stage import TimelineStage
from nextevent.pipeline.totals import Totals
from nextevent.records import Emitted, Summary
from nextevent.runtime.codes import Codes
from nextevent.runtime.engine import Engine
from nextevent.state import codec
from nextevent.state.cache import SubjectCache
from nextevent.state.codec import Writes
from nextevent.state.journal import Journal
from nextevent.state.store import Store

# The cache can evict only between spans, so this bounds how far it overshoots its budget.
_SPAN = 256
_SWEEP_KEYS = 2048


class Shard:
    """Computes in memory. If its writes are taken and not stored, it must be discarded.

    Alone, it counts a closed basket into the population at once. With a share of the population,
    it leaves its baskets in `lessons` and `handovers` for the runtime to send, and
    ranks by the engine's copy.
    """

    def __init__(
        self,
        engine: Engine,
        store: Store,
        kinds: Collection[Kind],
        share: Share | None = None,
        holds: Callable[[str], bool] = lambda _: True,
    ) -> None:
        settings, vocabulary = engine.settings, engine.ranker.vocabulary
        stored = store.get(codec.TOTALS_KEY)
        self.totals = codec.TOTALS.decode(stored) if stored else Totals()
        self.cache = SubjectCache(
            store, vocabulary, settings.limits.max_event_ids, engine.subject_memory
        )
        self.population = PopulationStage(settings, vocabulary, sorted(kinds), share)
        self.journal = Journal(store, self.population)
        self.lessons: list[Lesson] = []
        self.handovers: list[Handover] = []
        if share:
            outlet = Outlet(
                engine.population, self._leave_lesson if kinds else None, self._leave_handover
            )
        else:
            teach = self.population.learn if kinds else None
            outlet = Outlet(self.population.census.population, teach)
        weights = store.get(codec.WEIGHTS_KEY)
        self._blends = Blends(codec.WEIGHTS.decode(weights) if weights else {})
        self.codes = Codes(engine, store)
        self._stage = (TimelineStage if settings.subjects.is_timeline else BasketStage)(
            settings,
            engine.ranker,
            self.cache,
            self.totals,
            outlet,
            engine.is_watched,
            self._blends,
        )
        if engine.classifier and isinstance(self._stage, BasketStage):
            self._stage.flag_with(engine.classifier)
        self._store, self._settings, self._share = store, settings, share
        self._counts_population = bool(kinds)
        self._holds, self._named = holds, engine.named
        self._swept_to = b""

    def process(self, batch: Batch) -> Emitted:
        emitted, count = Emitted(), len(batch.events)
        if self._settings.subjects.profile == "clinical":
            batch = self.codes.take_in(batch)
        if self._settings.limits.forget_after:
            self._forget_idle_subjects(batch)
        for start in range(0, count, _SPAN):
            self._stage.process(batch, range(start, min(start + _SPAN, count)), emitted)
            if start + _SPAN >= count or self.cache.size > self.cache.budget:
                self._stage.deliver(emitted)
                self.cache.trim()
        return emitted

    def take_writes(self) -> Writes:
        """All changes since the last call."""
        writes = self.cache.take_writes() | self.codes.take_writes()
        writes[codec.TOTALS_KEY] = codec.TOTALS.encode(self.totals)
        if weights := self._blends.take_changes():
            writes[codec.WEIGHTS_KEY] = codec.WEIGHTS.encode(weights)
        return writes | self.journal.take_writes() if self._counts_population else writes

    def erasures(self) -> int:
        """Rises whenever something has been deleted that must also leave the disk."""
        gone = (self.totals.dropped.get(f"{how}-subjects", 0) for how in ("erased", "merged"))
        return sum(gone) + self.journal.head.folded_erasures

    def summary(self) -> Summary:
        return self.totals.summary(
            self._share and self._share.number, self._settings.ranking.k == "auto"
        )

    def answer(
        self,
        subject_id: str,
        items: Iterable[str],
        top: int | None,
        exclude: Iterable[str],
        contributions: bool = False,
    ) -> bytes:
        subject, named = self.cache.for_reading(subject_id), self._named
        return self._stage.judge.answer(
            subject, map(named, items), top, map(named, exclude), contributions
        )

    def receive(self, handover: Handover) -> None:
        self._stage.receive(handover)

    def _leave_handover(self, handover: Handover) -> bool:
        is_away = not self._holds(handover.into)
        self.handovers += [handover] * is_away
        return is_away

    def _leave_lesson(self, lesson: Lesson, _: object) -> None:
        self.lessons.append(lesson)

    def _forget_idle_subjects(self, batch: Batch) -> None:
        """Check the next stretch of stored subjects, for those who never come back."""
        times = [e.time for e in batch.events if isinstance(e, Event) and e.time is not None]
        if not times:
            return
        # The earliest time, and never the future: one wrong clock must not erase everybody.
        clock = min(*times, int(time.time() * 1000))
        limit = min(_SWEEP_KEYS, 16 * len(times))
        found = list(islice(self._store.scan(codec.SUBJECTS, self._swept_to), limit))
        self._swept_to = found[-1][0] + b"\0" if len(found) == limit else b""
        for key, value in found:
            if len(key) == codec.HEAD_KEY_BYTES:
                head = codec.HEAD.decode(value)
                if self._stage.is_forgotten(head.last_time, clock):
                    # The store may be behind the cache.
                    subject = self.cache.for_update(head.subject)
                    if self._stage.is_forgotten(subject.last_time, clock):
                        self._stage.erase(subject)
