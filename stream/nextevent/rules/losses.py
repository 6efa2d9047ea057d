"""The margin losses of Rudin et al., for rules with an empty left side or one item.

The algorithm's score selects rules, and adjusted confidence with a reference K measures them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nextevent.kernels.arrays import Floats, Ints, Row, Rows
from nextevent.kernels.jit import kernel, part
from nextevent.rules.model import Model, score
from nextevent.rules.table import Table

_BEST = np.dtype([("score", "f8"), ("measure", "f8"), ("left", "i8"), ("held", "?")], align=True)


class Yardstick(NamedTuple):
    reference_k: float
    gamma: float

    def losses(self, margins: Floats) -> list[float]:
        """The means of the 0-1, gamma, new 0-1 and new gamma losses, over rows of d and d*."""
        d, d_star = margins.T
        losses = (
            d <= 0,
            (1 - d / self.gamma).clip(0, 1),
            d_star < 0,
            (-d_star / self.gamma).clip(0, 1),
        )
        return [float(each.mean()) for each in losses]


@part
def _is_preferred(rule: Row, other: Row) -> bool:
    return bool(rule.score > other.score or (rule.score == other.score and rule.left < other.left))


@kernel
def _offer(
    best: Rows, model: Model, reference_k: float, left: int, together: Floats, support: float
) -> None:
    for item, rule in enumerate(best):
        offered = score(model, together[item], support, 0.0, 1.0) * (support >= model.theta)
        if left < 0 or offered > rule.score or (offered == rule.score and left < rule.left):
            rule.score, rule.left = offered, left
            rule.measure = together[item] / (support + reference_k) if together[item] else 0.0


@kernel
def _margins(best: Rows, target: int) -> tuple[float, float]:
    """d and d*, or NaN if no other answer is left."""
    wrong = -1
    for item, rule in enumerate(best):
        if item != target and not rule.held and (wrong < 0 or _is_preferred(rule, best[wrong])):
            wrong = item
    if wrong < 0:
        return np.nan, np.nan
    right, rival = best[target], best[wrong]
    leads = _is_preferred(right, rival) or (target < wrong and not _is_preferred(rival, right))
    return right.measure - rival.measure, 0.0 if leads else right.measure - rival.measure


Counts = Callable[[int], tuple[Floats, float]]
"""For a left side, #(a and b) for every item, and #a. The empty left side is -1."""


def margins_of(basket: Ints, counts: Counts, model: Model, reference_k: float) -> Floats:
    """A row of d and d* for each step. Items are numbered in the order that breaks ties."""
    together, baskets = counts(-1)
    best, found = np.zeros(len(together), _BEST), []
    _offer(best, model, reference_k, -1, together, baskets)
    for item in basket.tolist():
        found.append(_margins(best, item))
        best["held"][item] = True
        if model.max_left:
            _offer(best, model, reference_k, item, *counts(item))
    margins = np.array(found).reshape(-1, 2)
    return margins[~np.isnan(margins[:, 0])]  # type: ignore[no-any-return]


class TableCounts:
    """`Counts` over a support table, for these items, which include all that it holds."""

    def __init__(self, table: Table, items: Ints) -> None:
        order = np.argsort(items)
        purchases = table.purchases[: table.starts[table.basket_count]]
        held = table.slots["item"][purchases["slot"]]
        self._items = order[np.searchsorted(items, held, sorter=order)]
        self._baskets = purchases["basket"]
        self._size, self._basket_count = len(items), table.basket_count

    def __call__(self, left: int) -> tuple[Floats, float]:
        holds = np.full(self._basket_count, left < 0)
        holds[self._baskets[self._items == left]] = True
        together = np.bincount(self._items[holds[self._baskets]], minlength=self._size)
        return together.astype(float), float(holds.sum())
