"""The interfaces of statistics: what one basket adds to the population.

A `Statistic` says which pairs it adds, and an `ItemSum` how much it adds for each of its items.
That is all that either says. Counting, subtracting, storing, publishing and recounting are written
once, for any of them. Each domain declares its own.

A set of them is stored and sent as a *mask*, with one bit for each. The many counts of one table,
which are only ever wanted together, share a bit. They are its *lanes*, and an update says which of
those it adds to.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

ANY_DISTANCE = 2**30
NOT_A_COLUMN = -1
_BITS = 64
SUPPORTS = 1 << 30
"""The bit of a mask that stands for #a and the population's size, which every statistic needs."""
LANDMARK_DAYS = 420
"""Sums with a half-life are rescaled in steps of so many days: see `item_sums`."""


class Reach(NamedTuple):
    """A statistic, as kernels take it."""

    bit: int
    lane: int
    places_before: int
    places_after: int


class Statistic(NamedTuple):
    """An item a counts with each item b that was added within so many places of it.

    With no places, whole baskets add no pair, and the domain sends blocks of pairs instead.
    """

    number: int
    """Stored with its counts, so it never changes and is never used again. Below 63, and not 30."""
    name: str
    places_before: int = 0
    places_after: int = 0
    column: int = NOT_A_COLUMN
    """Its place in the cells of `ColumnRows`, if it is held there and not in top rows.

    Only blocks of pairs count for such a statistic. The fields below concern columns alone.
    """
    is_meeting: bool = False
    """Whether it is one of the columns that add up to how often a and b have met."""
    denominators: Callable[[Any], Any] | None = None
    """Given if rules are made of it: from a row's counts by cell and column, one for each cell."""
    lane: int = 0

    @property
    def key(self) -> int:
        """Under which its counts are stored."""
        return self.number + _BITS * self.lane

    @property
    def is_column(self) -> bool:
        return self.column != NOT_A_COLUMN

    @property
    def bit(self) -> int:
        return 1 << self.number

    @property
    def reach(self) -> Reach:
        return Reach(self.bit, self.lane, self.places_before, self.places_after)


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
    """If not, whole baskets add nothing, and the domain sends updates that name the items."""
    lane: int = 0

    @property
    def bit(self) -> int:
        return 1 << self.number

    @property
    def half_life(self) -> int:
        """In hours."""
        return 24 * self.half_life_days


class Declared:
    """All that a domain's population can count, sorted by how it is held.

    Raises ValueError for declarations that would mix up their stored counts.
    """

    def __init__(self, *statistics: Statistic | ItemSum, retired: int = 0) -> None:
        self.retired = retired
        """A mask of those that are no longer counted, though stored updates may still name them."""
        distinct = sorted(set(statistics), key=lambda each: (each.column, each.number))
        self.mask = mask_of(distinct) | SUPPORTS
        self.sums = [each for each in distinct if isinstance(each, ItemSum)]
        self.pairs = [each for each in distinct if isinstance(each, Statistic)]
        self.columns = [each for each in self.pairs if each.is_column]
        """Those of `pairs` that are not held in top rows, in order."""
        lanes = {(each.number, each.lane) for each in distinct if each.bit & ~SUPPORTS & ~retired}
        if len(lanes) < len(distinct) or self.mask.bit_length() >= _BITS:
            raise ValueError("Give each statistic a number of its own, below 63 and not 30.")
        if any(each.column != place for place, each in enumerate(self.columns)):
            raise ValueError("Give the statistics that are columns the places 0, 1, 2 and so on.")
        if len({each.column for each in self.sums}) < len(self.sums):
            raise ValueError("Give each item sum a column of its own.")
        if any(LANDMARK_DAYS % (each.half_life_days or 1) for each in self.sums):
            raise ValueError(f"Give each item sum a half-life that divides {LANDMARK_DAYS} days.")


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
