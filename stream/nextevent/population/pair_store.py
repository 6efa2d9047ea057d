"""The `PairStore` interface: where the pair counts of one statistic are kept.

A store adds and subtracts pairs, and keeps each row's largest counts in the `TopRows` that it was
given. Models read only those, so a store can change without touching one.
"""

from typing import NamedTuple, Protocol

from nextevent.kernels.arrays import Bools, Ints


class Pairs(NamedTuple):
    """The pairs that one update adds to one statistic."""

    items: Ints
    positions: Ints
    """Those of the left-hand items, among `items`."""
    spans: Ints
    """By position: the item there pairs with each other one in `items[start:end]`."""


class PairStore(Protocol):
    def add(self, pairs: Pairs) -> None:
        """Raise each pair's count by one."""

    def subtract(self, pairs: Pairs) -> None:
        """Lower each pair's count by one. No count goes below zero."""

    def row(self, left: int) -> tuple[Ints, Ints]:
        """Every item counted with this one, in no order, and their counts."""

    def load_row(self, left: int, items: Ints, counts: Ints) -> None:
        """Fill a row that is still empty."""

    def pair_count(self) -> int:
        """About how many distinct pairs it holds."""

    def mark_right_items(self, marks: Bools) -> None:
        """Set the mark of every item that stands on the right of a pair."""
