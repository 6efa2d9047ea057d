"""The subject stage bound to one store. Embedded there is one shard; on Kafka, one a partition."""

import time
from collections.abc import Collection, Iterable
from itertools import islice

from nextevent.events import Batch, Event
from nextevent.pipeline.accuracy import Totals
from nextevent.pipeline.history import ClosedBasket, History
from nextevent.pipeline.judge import Judge
from nextevent.pipeline.stage import SubjectStage
from nextevent.pipeline.subject import Subject
from nextevent.records import Emitted, Recommendation
from nextevent.rules.ranker import Ranker
from nextevent.rules.vocabulary import Vocabulary
from nextevent.settings import Settings
from nextevent.state import codec
from nextevent.state.cache import SubjectCache
from nextevent.state.codec import Writes
from nextevent.state.store import MB, Store, StoreMemory

# The cache can evict only between spans, so this bounds how far it overshoots its budget.
_SPAN = 256
_SWEEP_KEYS = 2048
_STORE_SHARE = 0.25


class Engine:
    """What all shards of a process share: the ranker, and the division of `cache_mb`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.ranker = Ranker()
        self.store_memory = StoreMemory(int(settings.cache_mb * MB * _STORE_SHARE))
        self.subject_memory = int(settings.cache_mb * MB * (1 - _STORE_SHARE))

    def warm_up(self) -> None:
        """Load or compile the kernels now, so that the first event does not wait for them."""
        judge, history = Judge(self.settings, Ranker()), History({}, vocabulary := Vocabulary())
        history.learn(ClosedBasket("", ("",)), vocabulary)
        judge.recommend(Subject("", History({}, vocabulary), 1), (), None, ())


class Shard:
    """Computes in memory. If its writes are taken and not stored, it must be discarded."""

    def __init__(self, engine: Engine, store: Store) -> None:
        settings, vocabulary = engine.settings, engine.ranker.vocabulary
        stored = store.get(codec.TOTALS_KEY)
        self.totals = codec.TOTALS.decode(stored) if stored else Totals()
        self.cache = SubjectCache(store, vocabulary, settings.max_event_ids, engine.subject_memory)
        self._store = store
        self._stage = SubjectStage(settings, engine.ranker, self.cache, self.totals)
        self._forgets = settings.forget_after is not None
        self._swept_to = b""

    def process(self, batch: Batch) -> Emitted:
        emitted, count = Emitted(), len(batch.events)
        if self._forgets:
            self._forget_idle_subjects(batch)
        for start in range(0, count, _SPAN):
            self._stage.process(batch, range(start, min(start + _SPAN, count)), emitted)
            self.cache.trim()
        return emitted

    def take_writes(self) -> Writes:
        """All changes since the last call."""
        writes = self.cache.take_writes()
        writes[codec.TOTALS_KEY] = codec.TOTALS.encode(self.totals)
        return writes

    def recommend(
        self, subject_id: str, items: Iterable[str], top: int | None, exclude: Collection[str]
    ) -> list[Recommendation]:
        return self._stage.judge.recommend(self.cache.for_reading(subject_id), items, top, exclude)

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
