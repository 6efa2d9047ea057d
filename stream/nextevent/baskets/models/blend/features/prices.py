"""How dear a shortlisted item b is, beside the catalogue, the basket and the subject's history.

An item's *level* is ln(its price / the catalogue's median), so the currency does not matter. A
*distance* is the square root of how far b's level is from another, which tells the same price from
one that is only close. It is 1, as for a middling difference, if either price is unknown.
"""

import math

from nextevent.baskets.models.blend import causes, declare
from nextevent.baskets.models.blend.context import BlendContext, lacks
from nextevent.baskets.models.blend.described import PRICES
from nextevent.kernels.arrays import NOTHING, Singles
from nextevent.kernels.jit import compiled

LEVEL = declare.fine_feature("price", causes.NONE, PRICES)
"""b's level / 3, or 0 if it has no price."""
FROM_HISTORY = declare.fine_feature("price from history", causes.NONE, PRICES)
"""The distance from the mean level of the subject's purchases."""
FROM_BASKET = declare.fine_feature("price from basket", causes.NONE, PRICES)
"""From that of the basket's items."""
FROM_LAST = declare.fine_feature("price from last", causes.NONE, PRICES)
"""From the level of the item added last."""

# The records of `described.price_sums`.
_HISTORY, _BASKET = range(2)
# No one mistaken price may throw the weights.
_MOST_LEVEL = 6.0


@compiled
def _level(context: BlendContext, item: int) -> float:
    """0 for an item with no price."""
    price = context.traits.of[item].price
    level = math.log(price) - math.log(context.described.usual_price) if price else 0.0
    return max(-_MOST_LEVEL, min(level, _MOST_LEVEL))


@compiled
def _add_level(context: BlendContext, sums: int, item: int, times: int) -> None:
    if context.traits.of[item].price:
        context.described.price_sums[sums].total += times * _level(context, item)
        context.described.price_sums[sums].count += times


@compiled
def _distance_from_mean(context: BlendContext, sums: int, level: float) -> float:
    of = context.described.price_sums[sums]
    return math.sqrt(abs(level - of.total / of.count)) if of.count else 1.0


@declare.on_begin
def sum_history_prices(context: BlendContext) -> None:
    if lacks(context.space, PRICES):
        return
    for sums in context.described.price_sums:
        sums.total = sums.count = 0.0
    for slot in context.history.slots[: context.history.slot_count]:
        _add_level(context, _HISTORY, slot.item, slot.count)


@declare.on_item
def sum_basket_prices(context: BlendContext, item: int, position: int) -> None:
    if not lacks(context.space, PRICES):
        _add_level(context, _BASKET, item, 1)


@declare.on_shortlisted
def set_price(context: BlendContext, column: int, values: Singles) -> None:
    if lacks(context.space, PRICES):
        return
    item = context.space.candidates[column].item
    level = _level(context, item)
    has_price = context.traits.of[item].price > 0
    values[LEVEL] = level / 3
    values[FROM_HISTORY] = _distance_from_mean(context, _HISTORY, level) if has_price else 1.0


@declare.on_shortlist
def compare_prices(context: BlendContext, size: int) -> None:
    space = context.space
    if lacks(space, PRICES):
        return
    values = context.shortlist.values
    last = space.progress[0].last_item
    last_has_price = last != NOTHING and context.traits.of[last].price > 0
    last_level = _level(context, last) if last_has_price else 0.0
    for place in range(size):
        item = space.candidates[context.shortlist.columns[place]].item
        values[FROM_BASKET, place] = values[FROM_LAST, place] = 1
        if context.traits.of[item].price:
            level = _level(context, item)
            values[FROM_BASKET, place] = _distance_from_mean(context, _BASKET, level)
            if last_has_price:
                values[FROM_LAST, place] = math.sqrt(abs(level - last_level))
