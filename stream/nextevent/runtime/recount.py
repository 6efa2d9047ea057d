"""Counts the population afresh from the stored histories, when embedded state needs a new table."""

import logging
from collections.abc import Collection
from itertools import chain

from nextevent.errors import StateError
from nextevent.kinds import Kind, kinds_for, unit_of
from nextevent.pipeline.population import Lesson, PopulationStage
from nextevent.runtime.engine import Engine
from nextevent.state import codec, journal
from nextevent.state.store import Store

log = logging.getLogger(__name__)
_BASKETS_PER_WRITE = 20_000


def ensure_kinds(engine: Engine, store: Store) -> set[Kind]:
    """The pair tables that the store holds from now on. One that it has had stays up to date."""
    _check_unit(unit_of(engine.settings), store)
    stored = store.get(journal.HEAD_KEY)
    held = set(map(Kind, journal.HEAD.decode(stored).kinds)) if stored else set()
    kinds = held | kinds_for(engine.settings)
    if kinds != held and store.get(codec.TOTALS_KEY):
        _recount(engine, store, kinds)
    return kinds


def _check_unit(wanted: str, store: Store) -> None:
    if not store.get(codec.TOTALS_KEY):
        store.write({codec.UNIT_KEY: codec.UNIT.encode(wanted)})
    elif (held := codec.UNIT.decode(store.get(codec.UNIT_KEY))) != wanted:
        raise StateError(
            f"{store.path.parent} was counted with {held}, not {wanted}. "
            "Pass the same, or replay the files into a new --state."
        )


def _recount(engine: Engine, store: Store, kinds: Collection[Kind]) -> None:
    """The head is written last, so a recount that is cut short starts again."""
    log.warning("counting the population from the stored histories")
    store.write({key: None for key, _ in store.scan(journal.PREFIX)})
    stage = PopulationStage(engine.settings, engine.ranker.vocabulary, sorted(kinds), None)
    pages = journal.Journal(store, stage)
    for basket in chain.from_iterable(codec.histories(store.scan(codec.SUBJECTS))):
        if basket.in_population:
            stage.learn(Lesson(basket.items))
        if len(stage.changes) == _BASKETS_PER_WRITE:
            store.write(pages.take_writes() | {journal.HEAD_KEY: None})
    store.write(pages.take_writes())
