"""What a subject's history says of one of its own items: how much it is bought, and when.

Each function walks back over that item's purchases. Baskets may have arrived out of order, so the
latest purchase need not be the last in time.
"""

import math
from typing import NamedTuple

from nextevent.baskets.models.next_basket.situation import Past, total_weight
from nextevent.kernels.arrays import NOTHING
from nextevent.kernels.jit import compiled

# Nothing is due while the visit in which it was bought may still go on. A second short of half an
# hour allows for rounding.
_JUST_BOUGHT_DAYS = 1799 / 86_400
# Nor is a regular item due on the same day, within this share of its shortest interval.
_TOO_SOON_SHARE = 0.1
_LEAST_REGULAR = 3


class Timing(NamedTuple):
    """In days."""

    since: float
    interval: float
    """The mean."""
    shortest: float
    """Interval. It is 0 for an item that was bought once."""


@compiled
def timing_of(past: Past, slot: int) -> Timing:
    history = past.history
    purchase = history.purchases[history.slots[slot].latest]
    since = longest_ago = past.days_ago[purchase.basket]
    shortest = math.inf
    while purchase.previous != NOTHING:
        later = past.days_ago[purchase.basket]
        purchase = history.purchases[purchase.previous]
        days = past.days_ago[purchase.basket]
        since = min(since, days)
        longest_ago = max(longest_ago, days)
        shortest = min(shortest, abs(days - later))
    interval = (longest_ago - since) / max(1, history.slots[slot].count - 1)
    return Timing(since, interval, min(shortest, interval))


@compiled
def is_just_bought(timing: Timing, count: int) -> bool:
    too_soon = min(1.0, _TOO_SOON_SHARE * timing.shortest) if count >= _LEAST_REGULAR else 0.0
    return timing.since < max(too_soon, _JUST_BOUGHT_DAYS)


@compiled
def rates_of(past: Past, slot: int, way: int) -> tuple[float, float]:
    """The item's frequency and its share, with the baskets weighed in this way.

    The frequency counts 1 for each basket that holds it, and the share 1 / size. Both are over the
    weight of all baskets, plus 1.
    """
    frequency = share = 0.0
    purchase = past.history.slots[slot].latest
    while purchase != NOTHING:
        basket = past.weighed[past.history.purchases[purchase].basket]
        frequency += basket["by"][way]
        share += basket["by"][way] / basket["size"]
        purchase = past.history.purchases[purchase].previous
    total = total_weight(past, way) + 1
    return frequency / total, share / total


@compiled
def rhythm_of(past: Past, slot: int, since: float) -> tuple[float, float]:
    """How many of the item's intervals were about `since` days long, and how many were longer.

    An interval counts as alike by exp(-4 ln(ratio)^2), and the rest of it as longer or shorter.
    """
    alike = longer = 0.0
    purchase = past.history.purchases[past.history.slots[slot].latest]
    while purchase.previous != NOTHING:
        previous = past.history.purchases[purchase.previous]
        interval = abs(past.days_ago[previous.basket] - past.days_ago[purchase.basket])
        likeness = math.exp(-4 * math.log((1 + interval) / (1 + since)) ** 2)
        alike += likeness
        longer += (1 - likeness) * (interval > since)
        purchase = previous
    return alike, longer
