"""A subject's or the population's rules, as a table."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct, field

from nextevent.kernels.arrays import Floats, Ints
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.kinds import Kind
from nextevent.pipeline.history import History
from nextevent.rules.census import Census
from nextevent.rules.population import Population

Order = Literal["adjusted-confidence", "confidence", "lift", "together"]


class Rule(Struct):
    if_: str = field(name="if")
    then: str
    together: int
    support: int
    confidence: float
    adjusted_confidence: float
    lift: float


class Query(NamedTuple):
    k: float
    order: Order = "adjusted-confidence"
    limit: int = 20
    min_together: int = 1
    left: str | None = None
    right: str | None = None


RowOf = Callable[[int], tuple[Ints, Ints]]
"""The items counted with a left-hand item, and their counts."""


def census_of(history: History, vocabulary: Vocabulary, kind: Kind) -> Census:
    census = Census(vocabulary, [kind], None)
    for basket in history:
        census.count(vocabulary.numbers(basket.items), 1)
    return census


def strongest(
    population: Population, row_of: RowOf, vocabulary: Vocabulary, query: Query
) -> list[Rule]:
    """Ties go to the larger #(a and b), and then by name."""
    supports, names = population.popularity.support, vocabulary.names
    lefts: Iterable[int] = np.flatnonzero(supports >= query.min_together).tolist()
    if query.left is not None:
        lefts = [left for left in lefts if names[left] == query.left]
    floor = -np.inf
    floors: list[float] = []

    def candidates() -> Iterator[tuple[tuple[float, int, str, str], Rule]]:
        nonlocal floor
        for left in lefts:
            rights, together = row_of(left)
            support = supports.item(left)
            measures: dict[Order, Floats] = {
                "confidence": together / support,
                "adjusted-confidence": together / (support + query.k),
                "lift": together / support * population.baskets / supports[rights].clip(1),
                "together": together.astype(float),
            }
            keys = measures[query.order]
            wanted = (together >= query.min_together) & (keys >= floor)
            if query.right is not None:
                wanted &= rights == vocabulary.number_of.get(query.right, -1)
            for at in np.flatnonzero(wanted).tolist():
                values = [measures[name].item(at) for name in list(measures)[:3]]
                rule = Rule(names[left], names[rights[at]], together.item(at), support, *values)
                yield (-keys.item(at), -rule.together, rule.if_, rule.then), rule
                # Most rules of a large table can then be passed over as arrays.
                heapq.heappush(floors, keys.item(at))
                if len(floors) > query.limit:
                    floor = heapq.heappop(floors)

    return [rule for _, rule in heapq.nsmallest(query.limit, candidates(), lambda each: each[0])]
