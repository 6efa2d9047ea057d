"""Loads or compiles the kernels ahead of time, so that no event waits for them."""

from nextevent.events import ADDED, CLOSED, Batch, Event
from nextevent.pipeline.population import Row, take_in_rows
from nextevent.runtime.embedded import Embedded
from nextevent.settings import Settings


def warm_up(settings: Settings) -> None:
    events = [Event(ADDED, "a", item="b"), Event(CLOSED, "a")]
    with Embedded(settings.changed(catalogue=None, roll_up=None)) as runtime:
        runtime.process(Batch.of(events))
        runtime.shard.answer("a", ["b"], None, ())
        engine = runtime.engine
        take_in_rows(engine.population, engine.ranker.vocabulary, [Row("b", 1, {0: ((), [])})], 1)
