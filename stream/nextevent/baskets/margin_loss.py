"""The margin losses of Rudin et al., for rules with an empty left side or one item.

A model's scoring rule selects the best rule for each item, and adjusted confidence with a reference
K measures it. The margin d of a step is the measure of the right item's rule less that of the best
wrong item's. d* is the same, but 0 whenever the model put the right item first.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nextevent.baskets.models.rules.formula import Formula, ScoringRule
from nextevent.baskets.purchase_index import PurchaseIndex
from nextevent.kernels.arrays import NOTHING, Floats, Ints, Record, Records
from nextevent.kernels.jit import compiled, kernel
from nextevent.kernels.references import reference

EMPTY_SIDE = -1
_BEST_RULE = np.dtype(
    [("score", "f8"), ("measure", "f8"), ("left", "i8"), ("is_in_basket", "?")], align=True
)

CountsOfSide = Callable[[int], tuple[Floats, float]]
"""For a left-hand item or EMPTY_SIDE: #(a and b) for every item, and #a."""


@compiled
def _is_preferred(rule: Record, other: Record) -> bool:
    return bool(rule.score > other.score or (rule.score == other.score and rule.left < other.left))


@kernel
def _offer_side(
    best: Records,
    whole_formula: Formula,
    is_allowed: bool,
    reference_k: float,
    left: int,
    together: Floats,
    support: float,
) -> None:
    """Keep each item's rule from this left side, if it is the item's best so far."""
    formula = reference(whole_formula)
    for item, rule in enumerate(best):
        score = formula.score(together[item], support, 0.0, 1.0) if is_allowed else 0.0
        if left == EMPTY_SIDE or score > rule.score or (score == rule.score and left < rule.left):
            rule.score = score
            rule.left = left
            rule.measure = together[item] / (support + reference_k) if together[item] else 0.0


@kernel
def _margins(best: Records, came: int) -> tuple[float, float]:
    """d and d*, or NaN if no wrong answer is left. The item that came joins the basket."""
    best[came].is_in_basket = True
    wrong = NOTHING
    for item, rule in enumerate(best):
        if not rule.is_in_basket and (wrong == NOTHING or _is_preferred(rule, best[wrong])):
            wrong = item
    if wrong == NOTHING:
        return np.nan, np.nan
    right = best[came]
    rival = best[wrong]
    leads = _is_preferred(right, rival) or (came < wrong and not _is_preferred(rival, right))
    margin = right.measure - rival.measure
    return margin, 0.0 if leads else margin


class MarginLoss(NamedTuple):
    reference_k: float
    gamma: float
    """The margin that costs nothing."""

    def of(self, basket: Ints, counts: CountsOfSide, rule: ScoringRule) -> list[float] | None:
        """The means over a basket's steps of the 0-1, gamma, new 0-1 and new gamma losses.

        Items are numbered in the order that breaks ties. None if no step has a wrong answer.
        """
        best = np.zeros(len(counts(EMPTY_SIDE)[0]), _BEST_RULE)
        k = float(self.reference_k)
        margins = []
        for left, came in pairwise([EMPTY_SIDE, *basket.tolist()]):
            if left == EMPTY_SIDE or rule.has_left_sides:
                together, support = counts(left)
                is_allowed = support >= rule.least_support
                _offer_side(best, rule.formula, is_allowed, k, left, together, support)
            margins.append(_margins(best, came))
        margins = [each for each in margins if not math.isnan(each[0])]
        if not margins:
            return None
        d, d_star = np.array(margins).T
        losses = (
            d <= 0,
            (1 - d / self.gamma).clip(0, 1),
            d_star < 0,
            (-d_star / self.gamma).clip(0, 1),
        )
        return [float(each.mean()) for each in losses]


class HistoryCounts:
    """`CountsOfSide` over a subject's history, for these items, which include all that it holds."""

    def __init__(self, history: PurchaseIndex, items: Ints) -> None:
        order = np.argsort(items)
        purchases = history.purchases[: history.starts[history.basket_count]]
        bought = history.slots["item"][purchases["slot"]]
        self._items = order[np.searchsorted(items, bought, sorter=order)]
        self._baskets = purchases["basket"]
        self._item_count = len(items)
        self._basket_count = history.basket_count

    def __call__(self, left: int) -> tuple[Floats, float]:
        holds = np.full(self._basket_count, left == EMPTY_SIDE)
        holds[self._baskets[self._items == left]] = True
        together = np.bincount(self._items[holds[self._baskets]], minlength=self._item_count)
        return together.astype(float), float(holds.sum())
