"""A `Scorer` for items that have been scored and put in order already, for one list.

It knows no reasons, so an entry has the subject's counts of the rule with no left side.
"""

import math
from typing import NamedTuple

import numpy as np

from nextevent.baskets.lists.entries import Lists, new_entry
from nextevent.baskets.purchase_index import PurchaseIndex
from nextevent.kernels.arrays import NOTHING, Ints, Records

SCORED = np.dtype([("item", "i8"), ("score", "f8"), ("baskets", "i8")])
"""`baskets` are those of the subject that held the item."""


class _Fields(NamedTuple):
    scored: Records
    history: PurchaseIndex
    baskets: int


class InOrder(_Fields):
    __slots__ = ()

    def begin(self, basket: Ints, first_ranked: int) -> None:
        pass

    def take_in(self, basket: Ints, position: int, listed: Ints) -> None:
        pass

    def bring_up_to_date(self, length: int) -> int:
        return len(self.scored)

    def contender(self, index: int) -> int:
        return index

    def merit(self, candidate: int) -> float:
        return float(self.scored[candidate].score)

    def standing(self, candidate: int) -> tuple[float, float]:
        return 0.0, self.merit(candidate)

    def least_merit(self) -> float:
        return -math.inf

    def may_list(self, candidate: int) -> bool:
        return True

    def wins_tie(self, candidate: int, other: int) -> bool:
        return candidate < other

    def item_of(self, candidate: int) -> int:
        return int(self.scored[candidate].item)

    def candidate_for(self, item: int) -> int:
        return NOTHING

    def entry_for(self, candidate: int, place: int, lists: Lists) -> int:
        index = new_entry(lists, self.item_of(candidate), self.merit(candidate))
        lists.entries[index].together = self.scored[candidate].baskets
        lists.entries[index].support = self.baskets
        return index
