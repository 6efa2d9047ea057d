"""Explains an item by the subject's own purchases of it: a habit, or an interval.

Each function fills in an entry, and returns how many baskets back it, which may be none.
"""

import math

from nextevent.kernels.arrays import NOTHING, Floats, Record
from nextevent.kernels.jit import compiled
from nextevent.models import lists
from nextevent.subjects.purchase_index import PurchaseIndex, count_within

_HABIT_BASKETS = 10
_LEAST_FOR_INTERVAL = 3
_LEAST_INTERVAL_DAYS = 0.5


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
def give_interval(history: PurchaseIndex, slot: int, days_ago: Floats, entry: Record) -> int:
    """`days_ago` must come from real times."""
    count = _give_counts(history, slot, entry)
    if count < _LEAST_FOR_INTERVAL:
        return 0
    since = math.inf
    longest_ago = 0.0
    purchase = history.slots[slot].latest
    while purchase != NOTHING:  # Baskets may have arrived out of order.
        since = min(since, days_ago[history.purchases[purchase].basket])
        longest_ago = max(longest_ago, days_ago[history.purchases[purchase].basket])
        purchase = history.purchases[purchase].previous
    days = (longest_ago - since) / (count - 1)
    entry.kind = lists.INTERVAL
    entry.cause_days = round(10 * days) / 10
    entry.cause_days_since = round(10 * since) / 10
    # A purchase after the list's time is taken to be at that time, so its interval is unknown.
    return count if days >= _LEAST_INTERVAL_DAYS and since > 0 else 0
