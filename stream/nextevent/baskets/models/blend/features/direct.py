"""What stands right beside the item a that was added last, for the subject and the population.

The subject's own are 3 sqrt(weight / (a's weight + 1)), with baskets weighted 0.95^age. The
population's are 3 sqrt(count / (#a + 20)).
"""

from nextevent.baskets.models.blend import causes, declare
from nextevent.baskets.models.blend.context import BlendContext, root, slowly_faded
from nextevent.core.population.top_rows import TopRowArrays, top_row
from nextevent.core.population.view import SHRINKAGE
from nextevent.kernels.arrays import NOTHING
from nextevent.kernels.jit import compiled, inlined

AFTER = declare.fine_feature("directly after", causes.OWN_NEIGHBOUR)
BEFORE = declare.fine_feature("directly before", causes.OWN_NEIGHBOUR)
FIRST_MISSING = declare.fine_feature("first missing after", causes.OWN_NEIGHBOUR)
"""b was the first item after a that is not yet in this basket."""
POPULATION_AFTER = declare.fine_feature("population directly after", causes.POPULATION_NEIGHBOUR)
POPULATION_BESIDE = declare.fine_feature("population beside", causes.POPULATION_NEIGHBOUR)


@inlined
def _add(context: BlendContext, feature: int, column: int, weight: float) -> None:
    place = context.space.candidates[column].place
    if place != NOTHING:
        context.shortlist.values[feature, place] += weight


@compiled
def _from_own_baskets(context: BlendContext, slot: int, size: int) -> None:
    history = context.history
    purchases = history.purchases
    weights = 1.0
    purchase = history.slots[slot].latest
    while purchase != NOTHING:
        basket = purchases[purchase].basket
        end = history.starts[basket + 1]
        weight = slowly_faded(history.basket_count - 1 - basket)
        weights += weight
        if purchase > history.starts[basket]:
            _add(context, BEFORE, purchases[purchase - 1].slot, weight)
        later = purchase + 1
        if later < end:
            _add(context, AFTER, purchases[later].slot, weight)
        while later < end and context.space.bars[purchases[later].slot]:
            later += 1
        if later < end:
            _add(context, FIRST_MISSING, purchases[later].slot, weight)
        purchase = purchases[purchase].previous
    for feature in (AFTER, BEFORE, FIRST_MISSING):
        values = context.shortlist.values[feature]
        for place in range(size):
            values[place] = root(values[place] / weights)


@compiled
def _from_top_row(context: BlendContext, feature: int, rows: TopRowArrays, left: int) -> None:
    share = 1 / (context.popularity.support[left] + SHRINKAGE)
    for cell in top_row(rows, left):
        place = context.space.candidates[context.space.column_of[cell.item]].place
        if place != NOTHING:
            context.shortlist.values[feature, place] = root(cell.count * share)


@declare.on_shortlist
def look_beside_last_item(context: BlendContext, size: int) -> None:
    last = context.space.progress[0].last_item
    if last == NOTHING:
        return
    if context.space.column_of[last] < context.history.slot_count:
        _from_own_baskets(context, context.space.column_of[last], size)
    if context.options.reads_population:
        _from_top_row(context, POPULATION_AFTER, context.next, last)
        _from_top_row(context, POPULATION_BESIDE, context.near, last)
