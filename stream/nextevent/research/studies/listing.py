"""A subject's or the population's rules, as a table.

Unlike ranking, this reads whole rows, so it can list any rule that has been counted.
"""

import heapq
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct, field

from nextevent.core.population.counts import PairCounts
from nextevent.core.population.floor import shown_count, shown_row
from nextevent.core.population.shard import PopulationShard
from nextevent.core.population.statistic import mask_of
from nextevent.core.population.updates import CountUpdate
from nextevent.errors import InputError
from nextevent.kernels.arrays import Floats
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.runtime.engine import Engine
from nextevent.state.subjects import subjects_in

Order = Literal["adjusted-confidence", "confidence", "lift", "together"]


class ListedRule(Struct, omit_defaults=True):
    if_: str = field(name="if")
    then: str
    together: int
    support: int
    confidence: float
    adjusted_confidence: float
    lift: float
    at_least: bool = False
    """Whether its figures are from bounds on the counts: see `core.population.floor`."""


class RuleQuery(NamedTuple):
    k: float
    order: Order = "adjusted-confidence"
    limit: int = 20
    min_together: int = 1
    left: str | None = None
    right: str | None = None


def counts_of(runtime: Embedded, subject: str | None) -> PairCounts:
    """One subject's, or the population's. They can be read while the runtime is open.

    Those that the state does not hold are counted from its histories, in memory only.
    """
    engine = runtime.engine
    statistic = engine.rule_statistic
    updates: Iterable[CountUpdate]
    if subject is not None:
        if not (found := runtime.shard.cache.for_reading(subject)).exists:
            raise InputError(f"There is no subject {subject!r}. Check --subject.")
        updates = (CountUpdate(basket.items) for basket in found.export().baskets)
    elif runtime.shard.recounter.complete & statistic.bit:
        return runtime.shard.population.counts
    else:
        subjects = subjects_in(runtime.store, engine.domain, engine.vocabulary)
        mask = mask_of([statistic, *engine.domain.statistics])
        updates = chain.from_iterable(each.updates_for(mask) for each in subjects)
    population = PopulationShard(engine.vocabulary, engine.domain.declared)
    # No top row is read, so none need be kept.
    population.counts.make_stale(np.arange(len(engine.vocabulary), dtype=np.int32))
    for update in updates:
        population.apply([update], mask_of([statistic]))
    return population.counts


def item_called(text: str | None, names: Mapping[str, str], items: Collection[str]) -> str | None:
    """By its id, or else by its display name or its id in any case."""
    if text is None or text in items:
        return text
    called = chain(names.items(), zip(items, items, strict=True))
    return next((item for item, name in called if name.casefold() == text.casefold()), text)


def strongest(counts: PairCounts, engine: Engine, query: RuleQuery) -> list[ListedRule]:
    """Of those that may be shown. Ties go to the larger #(a and b), and then by name."""
    vocabulary = engine.vocabulary
    least = engine.domain.terms.least_count
    traits = engine.catalogue.traits.of
    is_hidden = traits["free_text"].copy()
    if engine.domain.guide.is_confidential:
        is_unasked = traits["sensitive"].copy()
        is_unasked[vocabulary.known(filter(None, (query.left, query.right)))] = False
        is_hidden |= is_unasked
    population = counts.view
    supports = population.popularity.support
    names = vocabulary.names
    lefts: Iterable[int] = np.flatnonzero(supports >= query.min_together).tolist()
    lefts = [left for left in lefts if query.left in (None, names[left]) and not is_hidden[left]]
    everyone = population.baskets
    shown_supports = supports
    if least > 1:
        shown_supports = np.array([shown_count(n, everyone, least) for n in supports.tolist()])
    floor = -np.inf
    floors: list[float] = []

    def candidates() -> Iterator[tuple[tuple[float, int, str, str], ListedRule]]:
        nonlocal floor
        for left in lefts:
            rights, exact, exact_support = counts.rules(engine.rule_statistic, left)
            together, support = shown_row(
                exact, exact_support, supports.item(left), supports[rights], everyone, least
            )
            had = shown_supports[rights]
            is_bound = (together != exact) | (support != exact_support) | (had != supports[rights])
            measures: dict[Order, Floats] = {
                "confidence": together / support,
                "adjusted-confidence": together / (support + query.k),
                "lift": together / support * everyone / had.clip(1),
                "together": together.astype(float),
            }
            keys = measures[query.order]
            wanted = (together >= query.min_together) & (keys >= floor) & ~is_hidden[rights]
            if query.right is not None:
                wanted &= rights == vocabulary.number_of.get(query.right, -1)
            for at in np.flatnonzero(wanted).tolist():
                rule = ListedRule(
                    names[left],
                    names[rights[at]],
                    together.item(at),
                    support.item(at),
                    measures["confidence"].item(at),
                    measures["adjusted-confidence"].item(at),
                    measures["lift"].item(at),
                    is_bound.item(at),
                )
                yield (-keys.item(at), -rule.together, rule.if_, rule.then), rule
                # Most rules of a large table can then be passed over as arrays.
                heapq.heappush(floors, keys.item(at))
                if len(floors) > query.limit:
                    floor = heapq.heappop(floors)

    return [rule for _, rule in heapq.nsmallest(query.limit, candidates(), lambda each: each[0])]
