"""`together`: what goes with the given items more than chance explains.

A pair's *lift* is #(a and b) / #a over #b / N. The list goes by a lower bound on it, so a staple,
whose lift is near 1, does not lead, and nor does a fluke of a few baskets. The score is 1 - 1 /
that bound. It is judged on each item of a basket, by the list for the item before, against the most
popular.
"""

from itertools import pairwise
from typing import NamedTuple

from nextevent.baskets.lists import entries as lists
from nextevent.baskets.placements.association import is_beyond_chance, least_share
from nextevent.baskets.placements.placement import Closing, Trial, most_popular, ranks_in
from nextevent.baskets.placements.table import Table, TablePlacement, TableScorer, ensure_row
from nextevent.baskets.purchase_index import NO_PURCHASES, PurchaseIndex
from nextevent.baskets.query import CartQuery
from nextevent.baskets.statistics import TOGETHER
from nextevent.core.population.top_rows import TopRowArrays, top_row
from nextevent.core.population.view import Popularity
from nextevent.kernels.arrays import Ints, Record


class _Context(NamedTuple):
    table: Table
    history: PurchaseIndex
    popularity: Popularity
    top_rows: TopRowArrays


class _Scorer(_Context, TableScorer):
    __slots__ = ()

    def fill_table(self, basket: Ints) -> None:
        supports = self.popularity.support
        baskets = self.popularity.sizes[0].baskets
        for left in basket:
            cells = top_row(self.top_rows, left)
            for cell in cells:
                base_rate = max(supports[cell.item], cell.count) / baskets
                if not is_beyond_chance(cell.count, supports[left], base_rate, len(cells)):
                    continue
                score = 1 - base_rate / least_share(cell.count, supports[left])
                row = self.table.rows[ensure_row(self.table, cell.item)]
                if score > row.score:
                    row.score = score
                    row.left = left
                    row.together = cell.count

    def explain_row(self, row: Record, entry: Record) -> None:
        entry.kind = lists.RULE
        entry.from_population = True
        entry.first = row.left
        entry.prior_together = row.together
        entry.prior_support = self.popularity.support[row.left]


class Together(TablePlacement):
    statistics = (TOGETHER,)

    def scorer_for(self, query: CartQuery) -> _Scorer:
        top_rows = query.population.top_rows[TOGETHER].arrays
        return _Scorer(self.table, NO_PURCHASES, query.population.popularity, top_rows)

    def judge_and_learn(self, closing: Closing) -> Trial:
        query = closing.query
        popular = most_popular(query, self.toolkit.catalogue, ())[: query.top + 1]
        ranks = []
        baseline_ranks = []
        for place, (left, came) in enumerate(pairwise(query.basket.tolist())):
            ranks += ranks_in(self.list_for(query, query.basket[place : place + 1]), [came])
            others = [item for item in popular if item != left]
            baseline_ranks += ranks_in(others[: query.top], [came])
        return Trial(ranks, baseline_ranks)
