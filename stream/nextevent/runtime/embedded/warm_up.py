"""Loads or compiles the kernels ahead of time, so that no event waits for them."""

from nextevent.core.domain import domain_of
from nextevent.core.events import ADDED, CLOSED, Batch
from nextevent.core.models.registry import NEXT, PLACEMENTS
from nextevent.core.questions import Request
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings import Settings


def warm_up(settings: Settings) -> None:
    """Run one basket through a throwaway engine with the same models."""
    event = domain_of(settings.subjects).event
    events = [event(ADDED, "a", item="b"), event(CLOSED, "a")]
    without_files = settings.changed(catalogue=None, roll_up=None, sentences=None, classifier=None)
    with Embedded(without_files, use="serving") as runtime:
        is_shop = not runtime.engine.domain.terms.counts_subjects
        placements = (NEXT, *PLACEMENTS) if is_shop else (NEXT,)
        # The placements start while there is no history, or the log would tell of a recount.
        for batch in ([], events):
            runtime.process(Batch.of(batch))
            for placement in placements:
                runtime.answer(Request("a", ["b"], placement=placement))
        counts = runtime.shard.population.counts
        for is_lagging in (False, True):
            counts.warm_up(is_lagging)
        population = runtime.shard.population
        items = runtime.engine.vocabulary.numbers(["b"])
        population.note_changed(items, page=0)
        runtime.engine.copy.update(population.take_rows(1), own={})
        counts.copy_into(runtime.engine.population, items)
