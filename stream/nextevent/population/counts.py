"""Pair counts of the whole population: in how many baskets a and b were both present.

There is a `PairStore` for each statistic, and one support, #a, for each item. Every change adds or
subtracts one `CountUpdate`, so the counts are exact, whatever the order of the updates.
"""

from collections.abc import Iterable

import numpy as np

from nextevent.kernels.arrays import Bools, Ints, Longs, with_room
from nextevent.kernels.jit import Pinned, compiled, kernel
from nextevent.kernels.references import reference
from nextevent.kernels.texts import SortKeys
from nextevent.kernels.top_counts import place_among, promote
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.population.hashed_pairs import HashedPairs
from nextevent.population.pair_store import Pairs, PairStore
from nextevent.population.statistic import Statistic, partner_spans
from nextevent.population.updates import ADD
from nextevent.population.view import Popularity, PopulationView, find_popular

ELSEWHERE = 2**62
"""As an item's `first_page`: its row is another partition's, so it takes no update here."""
_NEWEST_PAGE = ELSEWHERE - 1


@compiled
def _count_support(popularity: Popularity, keys: SortKeys, item: int, sign: int) -> bool:
    """Returns whether one of the most popular items has fallen."""
    sizes = popularity.sizes[0]
    old = popularity.support[item]
    popularity.support[item] += sign
    if sign != ADD:
        return bool(place_among(popularity.popular, sizes.popular, item) < sizes.popular)
    sizes.popular = promote(popularity.popular, sizes.popular, item, old, old + 1, keys)
    return False


@compiled
def _count_basket(popularity: Popularity, sign: int) -> None:
    popularity.sizes[0].baskets += sign


@kernel
def _count_supports(
    whole_popularity: Popularity,
    sort_keys: SortKeys,
    first_page: Longs,
    items: Ints,
    sign: int,
    lefts: int,
    page: int,
    positions: Ints,
) -> int:
    """Also fills `positions` with those of the left-hand items that take it. Returns how many."""
    popularity = reference(whole_popularity)
    keys = reference(sort_keys)
    taken = 0
    has_fallen = False
    for position in range(lefts or len(items)):
        if first_page[items[position]] > page:
            continue
        positions[taken] = position
        taken += 1
        if lefts in (0, len(items)):
            has_fallen |= _count_support(popularity, keys, items[position], sign)
        # Only the partition with the first item counts the basket, so their totals add up.
        if lefts == 0 and position == 0:
            _count_basket(popularity, sign)
    if has_fallen:
        find_popular(popularity, keys)
    return taken


_COUNT_SUPPORTS = Pinned(_count_supports)


class PairCounts:
    def __init__(
        self, vocabulary: Vocabulary, statistics: Iterable[Statistic], row_limit: int | None = None
    ) -> None:
        self.view = PopulationView(vocabulary)
        self.stores: dict[Statistic, PairStore] = {
            statistic: HashedPairs(vocabulary, self.view.top_rows[statistic], row_limit)
            for statistic in sorted(statistics, key=lambda each: each.number)
        }
        self.first_page: Longs = np.zeros(1, np.int64)
        """By item: the first page of the journal that its row has not already taken in."""
        self._vocabulary = vocabulary
        self._positions: Ints = np.zeros(0, np.int32)
        vocabulary.size_along(self)

    def fit(self, items: int) -> None:
        self.first_page = with_room(self.first_page, items)

    def count(self, items: Ints, sign: int = ADD, lefts: int = 0, page: int = _NEWEST_PAGE) -> None:
        """Apply a `CountUpdate`, given its items' numbers and, if it is replayed, its page."""
        positions = self._positions = with_room(self._positions, len(items))
        popularity = self.view.popularity
        keys = self._vocabulary.sort_keys
        taken = _COUNT_SUPPORTS.call(
            popularity, keys, self.first_page, items, sign, lefts, page, positions
        )
        for statistic, store in self.stores.items():
            pairs = Pairs(items, positions[:taken], partner_spans(statistic, len(items), lefts))
            if sign == ADD:
                store.add(pairs)
            else:
                store.subtract(pairs)

    def pair_count(self) -> int:
        return sum(store.pair_count() for store in self.stores.values())

    def are_counted(self, items: Longs) -> Bools:
        """Whether each has a support here, or stands on the right of any pair."""
        counted = self.view.popularity.support > 0
        for store in self.stores.values():
            store.mark_right_items(counted)
        return counted[items]
