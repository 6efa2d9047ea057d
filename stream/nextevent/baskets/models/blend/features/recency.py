"""When the subject bought a shortlisted item b, and whether it is due again.

These come from one walk over b's purchases. Age counts the subject's baskets back from 0.
"""

import math

from nextevent.baskets.models.blend import causes, declare
from nextevent.baskets.models.blend.context import BlendContext
from nextevent.kernels.arrays import NOTHING, Singles

IN_LAST = declare.fine_feature("in last basket", causes.HABIT)
IN_SECOND_LAST = declare.fine_feature("in second last basket", causes.HABIT)
IN_THIRD_LAST = declare.fine_feature("in third last basket", causes.HABIT)
LATELY = declare.fine_feature("lately", causes.HABIT)
"""The sum of 0.6^age."""
AGE = declare.fine_feature("age", causes.HABIT)
"""ln(1 + the newest age) / 2."""
RATE = declare.fine_feature("rate since first", causes.HABIT)
"""2 #b / (the oldest age + 2)."""
COUNT = declare.fine_feature("count", causes.HABIT)
"""ln #b."""
THIS_MONTH = declare.fine_feature("this month", causes.HABIT)
"""ln(1 + the sum of 2^(-days ago / 30))."""
DUE = declare.fine_feature("due", causes.INTERVAL)
"""If #b is 2 or more: ln((1 + days since) / (1 + the mean interval)) / 2."""
OFF_SCHEDULE = declare.fine_feature("off schedule", causes.INTERVAL)
"""The absolute value of that."""
CLOCK = declare.fine_feature("time of day", causes.HABIT)
"""ln((the sum of k + 1) / (#b x mean k + 1)), where k = exp(3 (cos(2 pi x days ago) - 1))."""

# Over a whole day. An undated basket, which may have been at any hour, gets this.
_MEAN_K = 0.243
_SHORT_AGES = 24
_LATELY = tuple(0.6**age for age in range(_SHORT_AGES))


@declare.on_begin
def weigh_baskets(context: BlendContext) -> None:
    """Once for each basket, what would otherwise be worked out for each of its purchases."""
    space = context.space
    baskets = context.history.basket_count
    likeness = 0.0
    for basket in range(baskets):
        days = context.days_ago[basket]
        turn = math.cos(2 * math.pi * (days - math.floor(days)))
        is_undated = math.isnan(context.dates[basket])
        space.by_basket[basket].likeness = _MEAN_K if is_undated else math.exp(3 * (turn - 1))
        space.by_basket[basket].freshness = math.exp(max(-30.0, days * (-math.log(2) / 30)))
        likeness += space.by_basket[basket].likeness
    space.progress[0].mean_likeness = likeness / max(1, baskets)


@declare.on_shortlisted
def set_recency(context: BlendContext, column: int, values: Singles) -> None:
    history = context.history
    if column >= history.slot_count:
        return
    space = context.space
    count = history.slots[column].count
    purchase = history.slots[column].latest
    newest = oldest = history.purchases[purchase].basket
    freshness = 0.0
    likeness = 0.0
    while purchase != NOTHING:
        oldest = history.purchases[purchase].basket
        age = history.basket_count - 1 - oldest
        if age <= IN_THIRD_LAST - IN_LAST:
            values[IN_LAST + age] = 1
        if age < _SHORT_AGES:
            values[LATELY] += _LATELY[age]
        freshness += space.by_basket[oldest].freshness
        likeness += space.by_basket[oldest].likeness
        purchase = history.purchases[purchase].previous

    values[AGE] = math.log(history.basket_count - newest) / 2
    values[RATE] = 2 * count / (history.basket_count - oldest + 1)
    values[COUNT] = math.log(count)
    values[THIS_MONTH] = math.log(1 + freshness)
    values[CLOCK] = math.log((likeness + 1) / (count * space.progress[0].mean_likeness + 1))
    if count > 1:
        since = context.days_ago[newest]
        interval = max(0.0, context.days_ago[oldest] - since) / (count - 1)
        values[DUE] = math.log((1 + since) / (1 + interval)) / 2
        values[OFF_SCHEDULE] = abs(values[DUE])
