"""The visit that a list is for, and how much each earlier basket says about it.

A shopper's visits are of several kinds: the weekly shop, the lunch, the fuel on the way home. The
kind is not known beforehand, but the hour, the weekday and the time since the last visit hint at
it. So each earlier basket is weighed in several ways, by its age and by how alike it was in these.
"""

import math
from typing import NamedTuple

import numpy as np

from nextevent.baskets.purchase_index import PurchaseIndex
from nextevent.kernels.arrays import NOTHING, Floats, Records
from nextevent.kernels.jit import compiled

RECENT, SAME_HOUR, SAME_WEEKDAY, SAME_GAP, THIS_MONTH, LATEST = range(6)
"""The ways to weigh a basket. `weigh_baskets` has their formulas."""
WAYS = 6
WEIGHED = np.dtype([("by", "f8", WAYS), ("size", "f8")])
"""One basket's weight in each way, and its number of items."""

MOST_IDLE_DAYS = 60.0
"""A subject who has been away longer is ranked as on this day. Few baskets say anything beyond."""
# Where a date is missing. It is about the mean of a likeness over all hours, or all gaps.
_UNKNOWN_LIKENESS = 0.3
_QUARTER_HOUR = 0.01


class Past(NamedTuple):
    """The subject's baskets. Arrays are by basket."""

    history: PurchaseIndex
    days_ago: Floats
    dates: Floats
    """NaN where `days_ago` is a guess."""
    idle: float
    """The days since the last basket."""
    weighed: Records
    """With one more at the end, which has the sums of the weights."""


class Situation(NamedTuple):
    """All are 0 for a subject with no basket."""

    experience: float
    """ln(1 + the baskets)."""
    idle: float
    """ln(1 + the days since the last basket)."""
    same_visit: float
    same_hours: float
    """These two are 1 just after the last basket, and a half after ten minutes or two hours."""
    smallness: float
    """ln of the mean of 1 / size, over recent baskets."""
    smaller_at_this_hour: float
    smaller_after_this_gap: float
    """How far that is higher among baskets that were alike in this way."""
    last_size: float
    """ln."""
    novelty: float
    """The mean share of a recent basket that the subject had never bought before."""


@compiled
def _likeness(turns: float) -> float:
    """1 at the same point of a cycle, and 0.02 at the opposite one."""
    return math.exp(2 * (math.cos(2 * math.pi * turns) - 1))


@compiled
def weigh_baskets(past: Past) -> None:
    """Fill `past.weighed`. A basket's age is how many came after it."""
    baskets = past.history.basket_count
    for basket in range(baskets):
        age = baskets - 1 - basket
        days = past.days_ago[basket]
        hour = weekday = gap = _UNKNOWN_LIKENESS
        if not math.isnan(past.dates[basket]):
            hour = _likeness(days)
            weekday = _likeness(days / 7)
        if basket:
            then = abs(past.days_ago[basket - 1] - days) + _QUARTER_HOUR
            now = past.idle + _QUARTER_HOUR
            gap = math.sqrt(min(then, now) / max(then, now))
        weights = past.weighed[basket]["by"]
        recent = weights[RECENT] = 0.97**age
        weights[SAME_HOUR] = recent * hour
        weights[SAME_WEEKDAY] = recent * weekday
        weights[SAME_GAP] = recent * gap
        weights[THIS_MONTH] = 0.5 ** ((days - past.idle) / 30)
        weights[LATEST] = 0.75**age
        past.weighed[basket]["size"] = past.history.starts[basket + 1] - past.history.starts[basket]
        for way in range(WAYS):
            past.weighed[baskets]["by"][way] += weights[way]


@compiled
def total_weight(past: Past, way: int) -> float:
    return float(past.weighed[past.history.basket_count]["by"][way])


@compiled
def _mean_smallness(past: Past, way: int, usual: float) -> float:
    """The weighted mean of 1 / size, with one more basket that has the `usual` value."""
    total = usual
    for basket in past.weighed[: past.history.basket_count]:
        total += basket["by"][way] / basket["size"]
    return total / (total_weight(past, way) + 1)


@compiled
def situation_of(past: Past) -> Situation:
    """After `weigh_baskets`."""
    history = past.history
    if not history.basket_count:
        return Situation(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    novelty = smallness = 0.0
    for basket in range(history.basket_count):
        weight = past.weighed[basket]["by"][RECENT] / past.weighed[basket]["size"]
        smallness += weight
        for purchase in history.purchases[history.starts[basket] : history.starts[basket + 1]]:
            novelty += weight * (purchase.previous == NOTHING)
    smallness /= total_weight(past, RECENT)
    return Situation(
        math.log(1 + history.basket_count),
        math.log(1 + min(past.idle, MOST_IDLE_DAYS)),
        1 / (1 + past.idle * 144),
        1 / (1 + past.idle * 12),
        math.log(smallness),
        math.log(_mean_smallness(past, SAME_HOUR, smallness) / smallness),
        math.log(_mean_smallness(past, SAME_GAP, smallness) / smallness),
        math.log(past.weighed[history.basket_count - 1]["size"]),
        novelty / total_weight(past, RECENT),
    )
