"""What a subject tells the population: one basket, or one block of pairs, to add or subtract.

An update names no subject. Subtracting an update exactly undoes adding it, whatever came between,
which is what makes retraction and erasure exact.
"""

from collections.abc import Collection, Iterable

from msgspec import Struct
from msgspec.structs import replace

ADD = 1
SUBTRACT = -1


class CountUpdate(Struct, array_like=True, gc=False):
    """Travels between partitions as it stands: add fields at the end only, with defaults."""

    items: tuple[str, ...]
    sign: int = ADD
    """For columns and item sums it may be any weight."""
    erases: bool = False
    """Whether it comes from an erasure, so that its items must also leave the disk."""
    lefts: int = 0
    """0 for a whole basket. Otherwise see `pair_block` and `supports_only`."""
    statistics: int | None = None
    """A mask of those that it counts for. A handler leaves it to its shard."""
    finished_by: int | None = None
    """With no items, an update is a notice about a recount.

    This partition has finished its part.
    """
    hour: int | None = None
    """When a whole basket counts in the trends. With none, it does not."""
    lanes: int = 1
    """A mask of the statistics' lanes. Most statistics have only the first."""

    @property
    def left_items(self) -> tuple[str, ...]:
        """The items whose rows it changes."""
        return self.items[: self.lefts or None]

    def undone(self, erases: bool) -> "CountUpdate":
        return replace(self, sign=-self.sign, erases=erases)


def pair_block(
    lefts: Collection[str], rights: Collection[str], sign: int, statistics: int | None = None
) -> list[CountUpdate]:
    """Every pair from one of `lefts` to one of `rights`, and no support."""
    if not (lefts and rights):
        return []
    items = (*sorted(lefts), *sorted(rights))
    return [CountUpdate(items, sign, lefts=len(lefts), statistics=statistics)]


def supports_only(items: Collection[str], sign: int) -> list[CountUpdate]:
    """#a for each item: no pair, and not the population's size."""
    return [CountUpdate(tuple(sorted(items)), sign, lefts=len(items))] if items else []


def whole_basket(items: Collection[str], sign: int) -> list[CountUpdate]:
    """#a for each item, the population's size, and the pairs that each statistic finds in it."""
    return [CountUpdate(tuple(sorted(items)), sign)] if items else []


def purge_only(items: Iterable[str]) -> list[CountUpdate]:
    """Counts nothing, but gets the updates that are made of these items off the disk."""
    distinct = tuple(sorted(set(items)))
    return [CountUpdate(distinct, SUBTRACT, erases=True, statistics=0)] if distinct else []
