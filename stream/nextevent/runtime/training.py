"""Trains the models and placements that have missed most of the stored histories.

A sample of subjects lives its past again, in time order, in a scratch pipeline. That has subjects,
a population, totals and weights of its own, all empty at first. So a model learns each basket as it
would have then, knowing nothing of it or of what came later, and no accuracy is counted.

Only the weights leave the scratch pipeline, all at once, and they are stored with the next commit.
A training that is interrupted has therefore changed nothing, and begins again.

The size of the sample bounds both time and memory, however many subjects there are. The work is
done a moment at a time, beside the stream. `Shard.untrained` says which models need it.
"""

import logging
import math
import time
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from operator import itemgetter

from nextevent.core.accuracy.totals import Totals
from nextevent.core.events import Batch, Event
from nextevent.core.models.learned import Learned
from nextevent.core.models.model import Environment
from nextevent.core.models.placements import Placements
from nextevent.core.pipeline.pipeline import Pipeline
from nextevent.core.population.budget import Budget
from nextevent.core.population.shard import PopulationShard
from nextevent.core.population.statistic import mask_of
from nextevent.core.population.updates import CountUpdate
from nextevent.core.subjects.subject import Subject
from nextevent.core.subjects.trend_clock import TrendClock
from nextevent.kernels.arrays import Ints
from nextevent.runtime.engine import Engine
from nextevent.runtime.shard import Shard
from nextevent.state.cache import SubjectCache
from nextevent.state.store import MB

log = logging.getLogger(__name__)

# By `Subject.footprint`. It holds about 20,000 baskets of 20 items. These sizes do not follow
# --cache-mb, since the weights would then depend on it.
SAMPLE_BYTES = 48 * MB
_ROWS_BYTES = 64 * MB
# No one subject may be more of the sample than this.
_MOST_SHARE = 1 / 20
# One that is passed over counts for this much of its size, so that the scan is bounded too.
_PASSED_OVER_SHARE = 1 / 20
_STEP_SECONDS = 0.03
_EVENTS_AT_ONCE = 8

Read = Callable[[Shard], Iterator[Subject]]


class Trainer:
    """One for a process, whose shards all learn into one `Learned`."""

    def __init__(self, engine: Engine, read: Read = Shard.stored_subjects) -> None:
        self._engine = engine
        self._read = read
        self._shards: Sequence[Shard] = ()
        self._work: Iterator[float] | None = None

    @property
    def is_at_work(self) -> bool:
        return self._work is not None

    def step(self, shards: Sequence[Shard]) -> bool:
        """Train for a moment, if there is need. Returns whether a training has just ended.

        Call it between batches. If the shards are not those of the last call, it begins again.
        """
        # Taken out while it runs, so that one that has raised is not gone on with.
        work, self._work = self._work, None
        if work is None or shards != self._shards:
            self._shards = shards
            names = {name for shard in shards for name in shard.untrained}
            if not names:
                return False
            work = self._train(shards, names)
        deadline = time.monotonic() + _STEP_SECONDS
        for share_done in work:
            if time.monotonic() > deadline:
                self._work = work
                for shard in shards:
                    shard.share_trained = share_done
                return False
        for shard in shards:
            shard.share_trained = 0.0
        return True

    def _train(self, shards: Sequence[Shard], names: Collection[str]) -> Iterator[float]:
        """Yields the share that is done, wherever it can be paused."""
        log.info("training", extra={"weights": sorted(names)})
        events = yield from _sample([self._read(shard) for shard in shards])
        taught = Learned()
        pipeline = _scratch_pipeline(self._engine, taught, names)
        for start in range(0, len(events), _EVENTS_AT_ONCE):
            pipeline.process(Batch.of(events[start : start + _EVENTS_AT_ONCE]))
            yield start / len(events)
        baskets = sum(shard.totals.baskets for shard in shards)
        shards[0].learned.take_training(taught, names, baskets)
        log.info("trained", extra={"weights": sorted(names), "events": len(events)})


def _sample(stores: Sequence[Iterator[Subject]]) -> Generator[float, None, list[Event]]:
    """The past events of each store's first subjects, in time order.

    Stores are in the order of hashes, so their first subjects are a fair sample.
    """
    timed: list[tuple[tuple[float, float], Event]] = []
    for subjects in stores:
        room = SAMPLE_BYTES / len(stores)
        for subject in subjects:
            size = subject.footprint()
            if subject.length and size <= _MOST_SHARE * SAMPLE_BYTES:
                timed += _with_order(subject.past_events())
                room -= size
            else:
                room -= _PASSED_OVER_SHARE * size
            if room <= 0:
                break
            yield 0.0
    timed.sort(key=itemgetter(0))
    return [event for _, event in timed]


def _with_order(events: Sequence[Event]) -> Iterable[tuple[tuple[float, float], Event]]:
    """Each after its key for sorting: its time, and how far into its history it comes.

    An undated event stays behind the one before it. So histories with no dates at all are spread
    evenly among each other, as if their subjects had all been there from start to end.
    """
    latest = -math.inf
    for place, event in enumerate(events):
        latest = latest if event.time is None else event.time
        yield (latest, (place + 0.5) / len(events)), event


def _scratch_pipeline(engine: Engine, taught: Learned, names: Collection[str]) -> Pipeline:
    """Only the models and placements that learn into these names do any work in it."""
    models = engine.build_models(taught)
    models.learners = [each for each in models.learners if each.learns_into in names]
    started = [each for each in engine.started_placements if engine.weights_of(each) in names]
    environment = Environment(engine.toolkit, engine.domain.terms, taught)
    placements = Placements(engine.domain, environment, started)

    statistics = mask_of(engine.domain.statistics)
    for model in (*models.learners, *(placement for _, placement in placements)):
        statistics |= mask_of(model.statistics) | mask_of(model.item_sums)
    population = PopulationShard(
        engine.vocabulary,
        engine.domain.declared,
        row_limit=engine.settings.limits.max_row_pairs,
        budget=Budget(_ROWS_BYTES),
    )

    def count_in(subject: Subject) -> None:
        subject.counted = statistics

    def count(updates: Sequence[CountUpdate], numbers: Ints | None) -> None:
        population.apply(updates, statistics, numbers)

    # With no store behind it, it must never evict.
    subjects = SubjectCache(lambda key: None, engine.domain, engine.vocabulary, 1, budget=2**62)
    subjects.counted, subjects.recount = statistics, count_in
    pipeline, _ = engine.build_pipeline(
        models,
        placements,
        subjects,
        Totals(),
        engine.blank_side_table,
        TrendClock(),
        population.counts.view,
        count if statistics else None,
    )
    return pipeline
