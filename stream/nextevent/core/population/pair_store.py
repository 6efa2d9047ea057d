"""The `PairStore` interface: what keeps one statistic's top rows in step with the updates.

The true counts are in the rows' snapshots and the update log. A store holds in memory only as much
as it needs to keep each row's largest counts in the `TopRows` that it was given. Models read only
those, so a store can change without touching one.

A store may at any time mark a row as *stale*. It then leaves that row alone until it is loaded
again, which happens before the row is next read.
"""

from typing import Protocol

from nextevent.core.population.update_log import LogArrays
from nextevent.kernels.arrays import Bools, Ints


class OutOfMemoryBudgetError(Exception):
    """The store cannot go on within its budget, and must not be used again."""


class PairStore(Protocol):
    @property
    def bytes_held(self) -> int:
        """Apart from the top rows."""

    def apply(self, log: LogArrays, first: int, last: int, is_stale: Bools) -> None:
        """Add or subtract the pairs of these updates. `is_stale` is by left-hand item."""

    def load_row(self, left: int, items: Ints, counts: Ints) -> None:
        """Start a row afresh from all its counts, which are within any limit on rows."""
