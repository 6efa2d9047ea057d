"""What the subject, the basket and the population say of a shortlisted item b's category, c.

All are 0 for an item with no category. L(x) is ln(1 + 100x), and baskets are weighted 0.95^age.
"""

import math

from nextevent.baskets.models.blend import causes, declare
from nextevent.baskets.models.blend.context import BlendContext, lacks, root, slowly_faded
from nextevent.baskets.models.blend.described import CATEGORIES
from nextevent.core.population.top_rows import top_row
from nextevent.kernels.arrays import NOTHING, Singles
from nextevent.kernels.jit import compiled
from nextevent.kernels.sparse import add_at, clear

SHARE = declare.fine_feature("category share", causes.NONE, CATEGORIES)
"""L(the subject's purchases in c, over all its purchases + 1) / 2."""
LOYALTY = declare.fine_feature("share of category", causes.HABIT, CATEGORIES)
"""2 (its purchases of b) / (its purchases in c + 1)."""
LAPSE = declare.fine_feature("category lapse", causes.NONE, CATEGORIES)
"""ln(1 + the days since it bought from c) / 2, or -1 if it never has."""
IN_BASKET = declare.fine_feature("category in basket", causes.NONE, CATEGORIES)
"""ln(1 + the basket's items in c)."""
AS_LAST = declare.fine_feature("category of last", causes.NONE, CATEGORIES)
"""1 if the item added last, a, is in c."""
NEAR_LAST = declare.fine_feature("category near last", causes.POPULATION_NEIGHBOUR, CATEGORIES)
"""3 sqrt(the counts in c of the population's items within two places of a, over all those + 20)."""

# The vectors of `described.by_category`. Dimension 0, which is no category, holds a total.
_PURCHASES, _DAYS_PLUS_ONE, _ADDED, _NEAR = range(4)
_TOTAL = 0
_SHRINKAGE = 20


@declare.on_begin
def sum_history_categories(context: BlendContext) -> None:
    if lacks(context.space, CATEGORIES):
        return
    history = context.history
    sums = context.described.by_category
    for vector in range(len(sums.counts)):
        clear(sums, vector)
    for age in range(history.basket_count):
        basket = history.basket_count - 1 - age
        weight = slowly_faded(age)
        purchases = history.purchases[history.starts[basket] : history.starts[basket + 1]]
        add_at(sums, _PURCHASES, _TOTAL, weight * len(purchases))
        for purchase in purchases:
            category = context.traits.of[history.slots[purchase.slot].item].category
            if category:
                add_at(sums, _PURCHASES, category, weight)
                if not sums.values[_DAYS_PLUS_ONE, category]:
                    add_at(sums, _DAYS_PLUS_ONE, category, 1 + context.days_ago[basket])


@declare.on_item
def count_basket_categories(context: BlendContext, item: int, position: int) -> None:
    if not lacks(context.space, CATEGORIES):
        add_at(context.described.by_category, _ADDED, context.traits.of[item].category, 1.0)


@declare.on_shortlisted
def set_category_habits(context: BlendContext, column: int, values: Singles) -> None:
    if lacks(context.space, CATEGORIES):
        return
    category = context.traits.of[context.space.candidates[column].item].category
    if not category:
        return
    history = context.history
    sums = context.described.by_category.values
    in_category = sums[_PURCHASES, category]
    values[SHARE] = math.log(1 + 100 * in_category / (sums[_PURCHASES, _TOTAL] + 1)) / 2
    values[LAPSE] = math.log(sums[_DAYS_PLUS_ONE, category]) / 2 if in_category else -1.0
    purchase = history.slots[column].latest if column < history.slot_count else NOTHING
    while purchase != NOTHING:
        age = history.basket_count - 1 - history.purchases[purchase].basket
        values[LOYALTY] += 2 * slowly_faded(age) / (in_category + 1)
        purchase = history.purchases[purchase].previous


@compiled
def _sum_near(context: BlendContext, left: int) -> None:
    sums = context.described.by_category
    clear(sums, _NEAR)
    for cell in top_row(context.near, left):
        add_at(sums, _NEAR, _TOTAL, float(cell.count))
        if context.traits.of[cell.item].category:
            add_at(sums, _NEAR, context.traits.of[cell.item].category, float(cell.count))


@declare.on_shortlist
def compare_categories(context: BlendContext, size: int) -> None:
    space = context.space
    last = space.progress[0].last_item
    if lacks(space, CATEGORIES) or last == NOTHING:
        return
    _sum_near(context, last)
    sums = context.described.by_category.values
    values = context.shortlist.values
    for place in range(size):
        item = space.candidates[context.shortlist.columns[place]].item
        category = context.traits.of[item].category
        if category:
            near = sums[_NEAR, category] / (sums[_NEAR, _TOTAL] + _SHRINKAGE)
            values[IN_BASKET, place] = math.log(1 + sums[_ADDED, category])
            values[AS_LAST, place] = category == context.traits.of[last].category
            values[NEAR_LAST, place] = root(near)
