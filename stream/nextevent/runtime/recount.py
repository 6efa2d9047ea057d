"""Counts the population afresh from the stored histories, when embedded state lacks a statistic."""

import logging
from collections.abc import Collection, Iterator

from nextevent.errors import StateError
from nextevent.population.shard import PopulationShard
from nextevent.population.statistic import Statistic
from nextevent.population.statistics import STATISTICS
from nextevent.population.updates import CountUpdate
from nextevent.runtime.engine import Engine
from nextevent.state import codec, journal
from nextevent.state.store import Store

log = logging.getLogger(__name__)
_UPDATES_PER_WRITE = 20_000


def stored_statistics(engine: Engine, store: Store) -> set[Statistic]:
    """Those that the store has counted. Raises if it counts another kind of subject."""
    wanted = engine.profile.unit
    if store.get(codec.TOTALS_KEY):
        held = codec.UNIT.decode(store.get(codec.UNIT_KEY))
        if held != wanted:
            raise StateError(
                f"{store.path.parent} was counted with {held}, not {wanted}. "
                "Pass the same, or replay the files into a new --state."
            )
    stored = store.get(journal.HEAD_KEY)
    return {STATISTICS[n] for n in journal.HEAD.decode(stored).statistics} if stored else set()


def ensure_statistics(engine: Engine, store: Store) -> set[Statistic]:
    """The statistics that the store holds from now on. One that it has had stays up to date."""
    held = stored_statistics(engine, store)
    statistics = held | engine.statistics
    if not store.get(codec.TOTALS_KEY):
        store.write({codec.UNIT_KEY: codec.UNIT.encode(engine.profile.unit)})
    elif statistics != held:
        _recount(engine, store, statistics)
    return statistics


def updates_in(engine: Engine, store: Store) -> Iterator[CountUpdate]:
    """All that the stored subjects add to the population."""
    for head in codec.heads(store.scan(codec.SUBJECTS)):
        key = codec.subject_key(head.subject)
        subject = codec.read_subject(head.subject, key, store.get, engine.vocabulary, ids_kept=1)
        yield from engine.profile.count_updates(subject)


def _recount(engine: Engine, store: Store, statistics: Collection[Statistic]) -> None:
    """The head is written last, so a recount that is cut short starts again."""
    log.warning("counting the population from the stored histories")
    store.write({key: None for key, _ in store.scan(journal.PREFIX)})
    row_limit = engine.settings.limits.max_row_pairs
    population = PopulationShard(engine.vocabulary, statistics, row_limit)
    pages = journal.Journal(store, population)
    for update in updates_in(engine, store):
        population.apply(update)
        if len(population.unjournalled) == _UPDATES_PER_WRITE:
            store.write(pages.take_writes() | {journal.HEAD_KEY: None})
    store.write(pages.take_writes())
