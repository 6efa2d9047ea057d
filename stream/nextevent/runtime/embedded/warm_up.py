"""Loads or compiles the kernels ahead of time, so that no event or request waits for them.

A kernel is compiled for the types that it is first called with. So the one sure way to get the
right ones is to call them, in a throwaway engine. A wheel ships what this calls.
"""

from nextevent.core.catalogue.campaign import Campaign
from nextevent.core.domain import domain_of
from nextevent.core.events import ADDED, CLOSED, VIEWED, Batch, Listing
from nextevent.core.population.floor import shown_row
from nextevent.core.questions import Request
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings import Settings
from nextevent.settings.registry import NEXT


def warm_up(settings: Settings) -> None:
    """For the models of these settings, and every placement of their domain."""
    domain = domain_of(settings.subjects)
    events = [domain.event(ADDED, "a", item="b"), domain.event(CLOSED, "a")]
    without_files = settings.changed(catalogue=None, roll_up=None, sentences=None, classifier=None)
    with Embedded(without_files, use="serving") as runtime:
        # Some placements search only if there are names.
        runtime.update_catalogue([Listing("b", name="b")])
        # The placements start while there is no history, or the log would tell of a recount.
        for batch in ([], events):
            runtime.process(Batch.of(batch))
            for placement in (NEXT, *domain.placements):
                runtime.answer(Request("a", ["b"], placement=placement))
        if domain.catalogue.is_assortment:
            _run_controls(runtime)
        _run_rare_kernels(runtime)


def _run_controls(runtime: Embedded) -> None:
    """The ranking loop holds most of them. These are the kernels of a view and of a boost."""
    runtime.process(Batch.of([runtime.engine.domain.event(VIEWED, "a", item="b")]))
    runtime.change_campaigns({"c": Campaign(("b",), boost=2)})
    runtime.answer(Request("a"))


def _run_rare_kernels(runtime: Embedded) -> None:
    """Those that one basket does not reach: for a large or reopened state, a worker, or a page."""
    engine, population = runtime.engine, runtime.shard.population
    items = engine.vocabulary.numbers(["b"])
    population.counts.warm_up()
    population.note_changed(items, page=0)
    engine.copy.update(population.take_rows(1), own={})
    population.counts.copy_into(engine.population, items)
    shown_row(items, items, had_a=1, had_b=items, subjects=1, least=2)
