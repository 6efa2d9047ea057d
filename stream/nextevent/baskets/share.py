"""A subject's share of the population: which of its baskets are counted there.

No one subject may decide what everyone else is shown, be it a bot or a till's shared "walk-in" id.
So the population holds only a subject's latest baskets, and none that is mostly more of the same.
The choice depends on nothing but the subject's own baskets, and is stored with each of them as
`in_population`. That keeps erasure and recounting exact.
"""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nextevent.baskets.history import ClosedBasket

MOST_BASKETS = 100
MOST_PURCHASES = 2000
"""In all of them together. Large baskets would otherwise pair some items with every other."""
MOST_REPEATS = 30
MOST_TRENDING_A_DAY = 3
"""Trends weigh the last day most, so there a burst of baskets would do what a history cannot."""


class Share:
    """The baskets that are counted, oldest first, and how many of them hold each item."""

    __slots__ = ("_baskets", "_purchases", "_supports")

    def __init__(self, baskets: "Iterable[ClosedBasket]" = ()) -> None:
        self._baskets = deque(baskets)
        self._supports = Counter(chain.from_iterable(each.items for each in self._baskets))
        self._purchases = self._supports.total()

    def take(self, basket: "ClosedBasket") -> "list[ClosedBasket]":
        """Offer it the newest basket. Returns those that are left out.

        That is the new one, if half of its items are in `MOST_REPEATS` counted baskets already.
        Otherwise they are the oldest, as long as it has too many baskets or purchases.
        """
        supports = self._supports
        baskets = self._baskets
        worn = sum(supports.get(item, 0) >= MOST_REPEATS for item in basket.items)
        if 2 * worn >= len(basket.items):
            return [basket]
        baskets.append(basket)
        supports.update(basket.items)
        self._purchases += len(basket.items)
        left_out = []
        while len(baskets) > MOST_BASKETS or (
            self._purchases > MOST_PURCHASES and len(baskets) > 1
        ):
            left_out.append(oldest := baskets.popleft())
            supports.subtract(oldest.items)
            self._purchases -= len(oldest.items)
        return left_out


def surplus(baskets: "Iterable[ClosedBasket]") -> "Iterator[ClosedBasket]":
    """Those that are counted and should not be, as when two histories have been merged."""
    share = Share()
    return chain.from_iterable(share.take(basket) for basket in baskets if basket.in_population)
