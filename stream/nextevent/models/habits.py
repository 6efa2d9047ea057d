"""Explains an item by the subject's own purchases of it: a habit, or an interval.

Each function fills in an entry, and returns how many baskets back it, which may be none.
"""

from nextevent.kernels.arrays import Floats, Record
from nextevent.kernels.jit import compiled
from nextevent.models import lists
from nextevent.subjects.purchase_index import PurchaseIndex, count_within, first_basket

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
    since = days_ago[history.purchases[history.slots[slot].latest].basket]
    days = (days_ago[first_basket(history, slot)] - since) / (count - 1)
    entry.kind = lists.INTERVAL
    entry.cause_days = round(10 * days) / 10
    entry.cause_days_since = round(10 * since) / 10
    return count if days >= _LEAST_INTERVAL_DAYS else 0
