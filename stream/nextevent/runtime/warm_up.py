"""Loads or compiles the kernels ahead of time, so that no event waits for them."""

from nextevent.events import ADDED, CLOSED, Batch, Event
from nextevent.population.statistics import STATISTICS
from nextevent.population.view import PublishedRow
from nextevent.runtime.embedded import Embedded
from nextevent.settings import Settings


def warm_up(settings: Settings) -> None:
    """Run one basket through a throwaway engine with the same models."""
    events = [Event(ADDED, "a", item="b"), Event(CLOSED, "a")]
    with Embedded(settings.changed(catalogue=None, roll_up=None), is_watched=True) as runtime:
        runtime.process(Batch.of(events))
        runtime.shard.answer("a", ["b"], None, ())
        row = PublishedRow("b", 1, {number: ((), []) for number in STATISTICS})
        runtime.engine.population.take_published([row], baskets=1)
