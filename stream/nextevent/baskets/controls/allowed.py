"""The items that a list may hold, and the best-sellers among them, from which models fill a list.

Finding either takes a pass over the catalogue, which costs more than a ranking. So both are kept
while they stand. What is kept is always what would be found afresh.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from nextevent.core.population.view import Popularity, PopulationView
from nextevent.kernels.arrays import Bools, Floats, Ints, Records
from nextevent.kernels.jit import Pinned, kernel
from nextevent.kernels.references import reference
from nextevent.kernels.texts import SortKeys
from nextevent.kernels.top_counts import ITEM_COUNT, promote
from nextevent.kernels.vocabulary import NO_ITEMS, Vocabulary

_WEIGHED = np.dtype([("item", "i4"), ("count", "f8")], align=True)
_NO_FACTORS: Floats = np.zeros(0)
# Reserves are found in steps of so many, so that carts of like sizes share them.
_STEP = 32


class Raised(NamedTuple):
    """The items that boosts may raise, each with all that its score may be multiplied by."""

    items: Ints = NO_ITEMS
    factors: Floats = _NO_FACTORS


@kernel
def _find_best(
    items: Ints, factors: Floats, support: Ints, blocked: Bools, sort_keys: SortKeys, best: Records
) -> int:
    """By support, times the item's factor if there are any. Returns how many were found."""
    keys = reference(sort_keys)
    found = 0
    for index, item in enumerate(items):
        if support[item] > 0 and not blocked[item]:
            weight = support[item] * (factors[index] if len(factors) else 1.0)
            if found < len(best) or weight >= best[found - 1].count:
                found = promote(best, found, item, 0, weight, keys)
    return found


_FIND_BEST = Pinned(_find_best)


class Reserves(NamedTuple):
    popularity: Popularity
    """Its `popular` start with `raised` of the boosted items, and go on with the best-sellers."""
    raised: int
    are_all: bool
    """Whether no other item that has sold is allowed."""


class Allowed:
    def __init__(self, vocabulary: Vocabulary, blocked: Bools, raised: Raised) -> None:
        self.blocked = blocked
        self._vocabulary = vocabulary
        self._raised = raised
        self._stamp: tuple[PopulationView, int] | None = None
        self._reserves: dict[tuple[int, int], Reserves] = {}
        self.fillers: dict[tuple[int, int], Ints] = {}
        """For `filling` to keep what it finds."""

    @cached_property
    def items(self) -> Ints:
        """With numbers that no item has yet, if items that are not listed are allowed."""
        return np.flatnonzero(~self.blocked[: len(self._vocabulary.scratch)]).astype(np.int32)

    def reserves(self, population: PopulationView, top: int, wanted: int) -> Reserves:
        """With at least so many best-sellers, if there are as many."""
        if self._stamp != (population, population.revision):
            self._stamp = population, population.revision
            self._reserves = {}
        wanted += -wanted % _STEP
        if (found := self._reserves.get((top, wanted))) is None:
            found = self._reserves[top, wanted] = self._find(population.popularity, top, wanted)
        return found

    def _find(self, whole: Popularity, top: int, wanted: int) -> Reserves:
        popular = whole.popular["item"][: whole.sizes["popular"].item()]
        best = popular[~self.blocked[popular]][:wanted]
        if len(best) < wanted and len(popular) == len(whole.popular):
            best = self._best_among(self.items, _NO_FACTORS, whole.support, wanted)
        raised = (
            self._best_among(*self._raised, whole.support, top)
            if len(self._raised.items)
            else NO_ITEMS
        )
        items = list(dict.fromkeys([*raised.tolist(), *best.tolist()]))
        cells = np.zeros(len(items), ITEM_COUNT)
        cells["item"] = items
        cells["count"] = whole.support[items]
        sizes = whole.sizes.copy()
        sizes["popular"] = len(items)
        return Reserves(Popularity(whole.support, cells, sizes), len(raised), len(best) < wanted)

    def _best_among(self, items: Ints, factors: Floats, support: Ints, wanted: int) -> Ints:
        best = np.zeros(wanted, _WEIGHED)
        keys = self._vocabulary.sort_keys
        return best["item"][: _FIND_BEST.call(items, factors, support, self.blocked, keys, best)]
