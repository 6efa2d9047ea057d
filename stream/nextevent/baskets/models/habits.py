"""Explains an item by the subject's own purchases of it: a habit, or an interval.

Each function fills in an entry, and returns how many baskets back it, which may be none.
"""

import math

from nextevent.baskets.lists import entries as lists
from nextevent.baskets.purchase_index import PurchaseIndex, count_within
from nextevent.kernels.arrays import NOTHING, Floats, Record
from nextevent.kernels.jit import compiled

_HABIT_BASKETS = 10
_LEAST_FOR_INTERVAL = 3
_LEAST_INTERVAL_DAYS = 0.5
# After so many intervals without a purchase, the subject no longer buys it that often.
_MOST_INTERVALS_SINCE = 3
# A gap is "about" the interval if neither is more than this many times the other.
_ABOUT = 2


@compiled
def _give_counts(history: PurchaseIndex, slot: int, entry: Record) -> int:
    entry.from_population = False
    entry.together = history.slots[slot].count
    entry.support = history.basket_count
    return int(history.slots[slot].count)


@compiled
def give_habit(history: PurchaseIndex, slot: int, entry: Record) -> int:
    """Over the latest ten baskets or, if it is in fewer than two of those, over all."""
    count = _give_counts(history, slot, entry)
    baskets = min(_HABIT_BASKETS, history.basket_count)
    recent = count_within(history, slot, baskets)
    entry.kind = lists.HABIT
    entry.cause_together = recent if recent > 1 else count
    entry.cause_support = baskets if recent > 1 else history.basket_count
    return int(entry.cause_together)


@compiled
def _gaps_between(
    history: PurchaseIndex, slot: int, dates: Floats, least: float, most: float
) -> tuple[int, float]:
    """How many gaps from one purchase to the next are of such a length, and their sum in days.

    The gaps beside an undated purchase are NaN, and so are of no length.
    """
    gaps = 0
    total = 0.0
    purchase = history.purchases[history.slots[slot].latest]
    while purchase.previous != NOTHING:
        previous = history.purchases[purchase.previous]
        gap = abs(dates[purchase.basket] - dates[previous.basket])
        if least <= gap <= most:
            gaps += 1
            total += gap
        purchase = previous
    return gaps, total


@compiled
def give_interval(
    history: PurchaseIndex, slot: int, days_ago: Floats, dates: Floats, entry: Record
) -> int:
    """Only while "about every so many days" is true: most gaps were so, and it has not lapsed.

    It rests on the purchases that have `dates`.
    """
    count = _give_counts(history, slot, entry)
    dated = 0
    since = math.inf
    longest_ago = 0.0
    purchase = history.slots[slot].latest
    while purchase != NOTHING:  # Baskets may have arrived out of order.
        basket = history.purchases[purchase].basket
        if not math.isnan(dates[basket]):
            dated += 1
            since = min(since, days_ago[basket])
            longest_ago = max(longest_ago, days_ago[basket])
        purchase = history.purchases[purchase].previous
    if dated < _LEAST_FOR_INTERVAL:
        return 0
    gaps, total = _gaps_between(history, slot, dates, 0.0, math.inf)
    days = (longest_ago - since if dated == count else total) / max(1, gaps)
    usual_gaps, _ = _gaps_between(history, slot, dates, days / _ABOUT, days * _ABOUT)
    entry.kind = lists.INTERVAL
    entry.cause_days = round(10 * days) / 10
    entry.cause_days_since = round(10 * since) / 10
    is_regular = days >= _LEAST_INTERVAL_DAYS and 2 * usual_gaps >= gaps
    # A purchase after the list's time is taken to be at that time, so its interval is unknown.
    return dated if is_regular and 0 < since <= _MOST_INTERVALS_SINCE * days else 0
