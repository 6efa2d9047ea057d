"""The `Statistic` interface: which pairs one basket adds to a table of the population.

That is all that a statistic says. Counting, subtracting, storing, publishing and recounting are
written once, for any of them. Each is one file under `statistics/`.

A set of statistics is stored and sent as a *mask*, with one bit for each.
"""

from collections.abc import Iterable
from typing import NamedTuple

ANY_DISTANCE = 2**30
SUPPORTS = 1 << 30
"""The bit of a mask that stands for #a and the population's size, which every statistic needs."""


class Statistic(NamedTuple):
    """An item a counts with each item b that was added within so many places of it."""

    number: int
    """Stored with its counts, so it never changes and is never used again. Below 30."""
    name: str
    places_before: int
    places_after: int

    @property
    def bit(self) -> int:
        return 1 << self.number


def mask_of(statistics: Iterable[Statistic]) -> int:
    mask = 0
    for statistic in statistics:
        mask |= statistic.bit | SUPPORTS
    return mask
