"""`together`: what goes with the given items more than chance explains.

A pair's *lift* is #(a and b) / #a over #b / N. The list goes by a lower bound on it, so a staple,
whose lift is near 1, does not lead, and nor does a fluke of a few baskets. The score is 1 - 1 /
that bound. It is judged on each item of a basket, by the list for the item before, against the most
popular.

An item that has hardly sold also borrows the lists of the items that have sold and whose names are
most like its own. Those scores are multiplied by the similarity, and come after any of its own.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nextevent.baskets.lists import entries as lists
from nextevent.baskets.placements.association import HARDLY_SOLD, is_beyond_chance, least_share
from nextevent.baskets.placements.placement import Closing, Trial, most_popular, ranks_in
from nextevent.baskets.placements.table import Table, TablePlacement, TableScorer, ensure_row
from nextevent.baskets.purchase_index import NO_PURCHASES, PurchaseIndex
from nextevent.baskets.query import CartQuery
from nextevent.baskets.statistics import TOGETHER
from nextevent.core.catalogue.similarity import SimilarNames
from nextevent.core.models.model import Ranking
from nextevent.core.population.top_rows import TopRowArrays, top_row
from nextevent.core.population.view import Popularity
from nextevent.kernels.arrays import NOTHING, Ints, Record, Records
from nextevent.kernels.jit import compiled

_LENDERS = 3
# Of the items in one request that have hardly sold. Each costs a search.
_MOST_BORROWERS = 20
_LOAN = np.dtype([("borrower", "i4"), ("lender", "i4"), ("similarity", "f8")])
_NO_LOANS = np.zeros(0, _LOAN)


class _Context(NamedTuple):
    table: Table
    history: PurchaseIndex
    popularity: Popularity
    top_rows: TopRowArrays
    loans: Records
    """Which items of the basket borrow whose lists."""


@compiled
def _offer_companions(context: _Context, left: int, loan: int) -> None:
    """`loan` is the index of the one in which `left` is the lender, or NOTHING."""
    supports = context.popularity.support
    baskets = context.popularity.sizes[0].baskets
    factor = 1.0 if loan == NOTHING else context.loans[loan].similarity
    precedence = 1.0 if loan == NOTHING else 0.0
    cells = top_row(context.top_rows, left)
    for cell in cells:
        base_rate = max(supports[cell.item], cell.count) / baskets
        if not is_beyond_chance(cell.count, supports[left], base_rate, len(cells)):
            continue
        score = factor * (1 - base_rate / least_share(cell.count, supports[left]))
        row = context.table.rows[ensure_row(context.table, cell.item)]
        if score > 0 and (precedence, score) > (row.precedence, row.score):
            row.score = score
            row.precedence = precedence
            row.cause = loan
            row.left = left
            row.together = cell.count


class _Scorer(_Context, TableScorer):
    __slots__ = ()

    def fill_table(self, basket: Ints) -> None:
        for left in basket:
            _offer_companions(self, left, NOTHING)
        for index, loan in enumerate(self.loans):
            _offer_companions(self, loan.lender, index)

    def explain_row(self, row: Record, entry: Record) -> None:
        entry.kind = lists.RULE
        entry.from_population = True
        entry.first = row.left
        entry.prior_together = row.together
        entry.prior_support = self.popularity.support[row.left]
        if row.cause != NOTHING:
            loan = self.loans[row.cause]
            lists.give_similar(entry, lists.SIMILAR_RULE, loan.borrower, loan.similarity)


class Together(TablePlacement):
    statistics = (TOGETHER,)
    _loans = _NO_LOANS

    def rank(self, query: CartQuery, lists: int) -> Ranking:
        """Loading rows can number new items, so it comes before any array is chosen."""
        self._loans = self._loans_for(query)
        if len(self._loans):
            query.population.prepare(np.unique(self._loans["lender"]))
        return super().rank(query, lists)

    def scorer_for(self, query: CartQuery) -> _Scorer:
        top_rows = query.population.top_rows[TOGETHER].arrays
        return _Scorer(self.table, NO_PURCHASES, query.population.popularity, top_rows, self._loans)

    def _loans_for(self, query: CartQuery) -> Records:
        """A lender is named in the explanation, so none is blocked or sensitive.

        One that is only out of stock may lend: it is often what the new product replaces.
        """
        if not self.toolkit.catalogue.longest_label:
            return _NO_LOANS
        vocabulary = self.toolkit.vocabulary
        supports = query.population.popularity.support[: len(vocabulary)]
        borrowers = query.basket[supports[query.basket] < HARDLY_SOLD][-_MOST_BORROWERS:]
        if not len(borrowers):
            return _NO_LOANS
        traits = self.toolkit.catalogue.traits.of[: len(vocabulary)]
        skipped = (supports < HARDLY_SOLD) | traits["forbidden"] | traits["sensitive"]
        names = self.toolkit.shared(SimilarNames)
        loans = [
            (borrower, *match)
            for borrower in borrowers.tolist()
            for match in names.most_like(borrower, skipped, _LENDERS)
        ]
        return np.array(loans, _LOAN)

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
