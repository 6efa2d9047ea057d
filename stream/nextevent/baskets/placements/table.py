"""What is shared by the placements that work out their candidates afresh for each list.

Such a placement is a `TablePlacement`. Its `TableScorer` is compiled: it fills a table with a row
for each candidate, and explains a row. This module filters the rows, orders them and lists them.
`together` is the smallest example, and `basket` is one that learns.
"""

from abc import abstractmethod
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from nextevent.baskets.lists.entries import Lists, new_entry
from nextevent.baskets.models.ranking import PrefixRanker
from nextevent.baskets.models.scorer import Scorer
from nextevent.baskets.placements.placement import Placement
from nextevent.baskets.purchase_index import find_item
from nextevent.baskets.query import CartQuery
from nextevent.core.catalogue.filters import traits_for
from nextevent.core.models.model import Environment, Ranking
from nextevent.kernels.arrays import NOTHING, Bools, Ints, Record, Records
from nextevent.kernels.jit import compiled
from nextevent.kernels.references import compiled_method
from nextevent.kernels.texts import SortKeys, sorts_before
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.settings import ModelSettings

_ROW = np.dtype(
    [
        ("score", "f8"),  # From 0 to 1. A row of 0 is not listed.
        ("precedence", "f8"),  # Added to the score, for the order alone.
        ("item", "i4"),
        ("cause", "i4"),  # These three are the placement's own, for explaining.
        ("left", "i4"),
        ("together", "i4"),
    ],
    align=True,
)
# A score is rounded to six places, and one that is less than the last of them is not listed.
_PLACES = 1e6


class Table(NamedTuple):
    rows: Records
    used: Ints
    """One number: how many rows are filled."""
    row_of: Ints
    """By item. See `find_item`."""
    basket: Ints
    excluded: Ints
    blocked: Bools
    sort_keys: SortKeys


@compiled
def find_row(table: Table, item: int) -> int:
    return find_item(table.rows, table.used[0], table.row_of, item)


@compiled
def ensure_row(table: Table, item: int) -> int:
    """The item's row, which is added with a score of 0 if it has none."""
    index = find_row(table, item)
    if index == NOTHING:
        index = table.row_of[item] = table.used[0]
        table.used[0] += 1
        row = table.rows[index]
        row.item = item
        row.score = row.precedence = 0.0
    return index


@compiled
def _withhold(table: Table, items: Ints) -> None:
    for item in items:
        index = find_row(table, item)
        if index != NOTHING:
            table.rows[index].score = 0.0


class TableScorer:
    """To be mixed into a named tuple that has `table` and `history`. It makes that a `Scorer`."""

    __slots__ = ()
    table: Table

    @compiled_method
    def fill_table(self, basket: Ints) -> None:
        """Get each candidate's row from `ensure_row`, and set its score."""
        raise NotImplementedError

    @compiled_method
    def explain_row(self, row: Record, entry: Record) -> None:
        """Fill in the reason of a listed row's entry."""
        raise NotImplementedError

    def begin(self, basket: Ints, first_ranked: int) -> None:
        pass

    def take_in(self, basket: Ints, position: int, listed: Ints) -> None:
        pass

    def bring_up_to_date(self, length: int) -> int:
        table = self.table
        table.used[0] = 0
        self.fill_table(table.basket[:length])
        _withhold(table, table.basket[:length])
        _withhold(table, table.excluded)
        return int(table.used[0])

    def contender(self, index: int) -> int:
        return index

    def merit(self, candidate: int) -> float:
        return float(self.table.rows[candidate].score + self.table.rows[candidate].precedence)

    def standing(self, candidate: int) -> tuple[float, float]:
        row = self.table.rows[candidate]
        return float(row.precedence), round(_PLACES * row.score) / _PLACES

    def least_merit(self) -> float:
        return 0.0

    def may_list(self, candidate: int) -> bool:
        row = self.table.rows[candidate]
        return bool(row.score >= 1 / _PLACES and not self.table.blocked[row.item])

    def wins_tie(self, candidate: int, other: int) -> bool:
        return sorts_before(self.table.sort_keys, self.item_of(candidate), self.item_of(other))

    def item_of(self, candidate: int) -> int:
        return int(self.table.rows[candidate].item)

    def candidate_for(self, item: int) -> int:
        return find_row(self.table, item)

    def entry_for(self, candidate: int, place: int, lists: Lists) -> int:
        row = self.table.rows[candidate]
        entry = new_entry(lists, row.item, self.standing(candidate)[1])
        self.explain_row(row, lists.entries[entry])
        return entry


class _Scratch:
    def __init__(self, vocabulary: Vocabulary) -> None:
        """`fit` does it all."""

    def fit(self, items: int) -> None:
        self.by_item: Callable[[np.dtype], Records] = cache(partial(np.zeros, items))


class TablePlacement(Placement):
    table: Table
    """As the latest list left it, until any placement is next asked."""

    def __init__(self, settings: ModelSettings, environment: Environment) -> None:
        self.toolkit = environment.toolkit
        self._ranker = PrefixRanker(self.toolkit)

    @abstractmethod
    def scorer_for(self, query: CartQuery) -> Scorer:
        """A `TableScorer` of `self.table`, always of the same class."""

    def rank(self, query: CartQuery, lists: int) -> Ranking:
        return self.rank_by(self.scorer_for, query, lists)

    def rank_by(
        self, scorer_for: Callable[[CartQuery], Scorer], query: CartQuery, lists: int
    ) -> Ranking:
        """As `rank`, with another source of the scorer. It is called once the table is ready."""
        self.table = Table(
            self.by_item(_ROW),
            np.zeros(1, np.int32),
            self.toolkit.vocabulary.scratch,
            query.basket,
            query.excluded,
            traits_for(query, self.toolkit.catalogue).blocked,
            self.toolkit.vocabulary.sort_keys,
        )
        return self._ranker.rank(scorer_for(query), query, lists)

    def by_item(self, dtype: np.dtype) -> Records:
        """The process's one array of this type with room for every item. Ask anew for each list."""
        return self.toolkit.scratch(_Scratch).by_item(dtype)

    def list_for(self, query: CartQuery, basket: Ints) -> list[int]:
        """The list that the query would get with this other basket. It is not emitted."""
        return self.rank(replace(query, basket=basket, first_ranked=len(basket)), 0).items
