"""The interfaces of statistics: what one basket adds to the population.

A `Statistic` says which pairs it adds, and an `ItemSum` how much it adds for each of its items.
That is all that either says. Counting, subtracting, storing, publishing and recounting are written
once, for any of them. Each domain declares its own.

A set of them is stored and sent as a *mask*, with one bit for each.
"""

from collections.abc import Iterable
from typing import NamedTuple

ANY_DISTANCE = 2**30
NOT_A_COLUMN = -1
SUPPORTS = 1 << 30
"""The bit of a mask that stands for #a and the population's size, which every statistic needs."""


class Statistic(NamedTuple):
    """An item a counts with each item b that was added within so many places of it."""

    number: int
    """Stored with its counts, so it never changes and is never used again. Below 63, and not 30."""
    name: str
    places_before: int = 0
    places_after: int = 0
    column: int = NOT_A_COLUMN
    """Its place in the cells of `ColumnRows`, if it is held there and not in top rows.

    Only blocks of pairs count for such a statistic.
    """

    @property
    def is_column(self) -> bool:
        return self.column != NOT_A_COLUMN

    @property
    def bit(self) -> int:
        return 1 << self.number


class ItemSum(NamedTuple):
    """One number for each item: a sum, over the baskets that hold it, of these terms."""

    number: int
    """As a statistic's, and never the same as one."""
    name: str
    column: int
    """Its place among an item's sums, as they are stored and as kernels read them."""
    constant: float = 0.0
    if_first: float = 0.0
    over_size: float = 0.0
    times_place: float = 0.0
    """The place is (position + 1/2) / size - 1/2: below 0 early in a basket, and above 0 late."""
    per_right: float = 0.0
    """For each right-hand item of a block of pairs, which adds to its left-hand items' sums."""
    half_life_days: int = 0
    """If not 0, a basket's term halves in so many days of event time. It must divide 420."""
    has_leaders: bool = False
    """Whether the items with the largest sums are kept in order."""
    is_of_baskets: bool = True
    """If not, whole baskets add nothing, and the profile sends updates that name the items."""

    @property
    def bit(self) -> int:
        return 1 << self.number


def mask_of(statistics: Iterable[Statistic | ItemSum]) -> int:
    mask = 0
    for statistic in statistics:
        mask |= statistic.bit | SUPPORTS
    return mask


def numbers_in(mask: int) -> list[int]:
    return [number for number in range(mask.bit_length()) if mask & ~SUPPORTS & 1 << number]


def columns_for(mask: int, columns: Iterable[Statistic | ItemSum]) -> int:
    """How many columns, from the first, hold all of these that are in the mask."""
    return max((each.column + 1 for each in columns if mask & each.bit), default=0)
