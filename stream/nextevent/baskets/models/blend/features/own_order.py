"""Where in a basket the subject tends to add a shortlisted item b."""

from nextevent.baskets.models.blend import causes, declare
from nextevent.baskets.models.blend.context import BlendContext, faded, root, slowly_faded
from nextevent.kernels.arrays import NOTHING, Singles

OPENS = declare.fine_feature("opens own baskets", causes.HABIT)
"""3 sqrt of the share of baskets that b opened, weighted 0.9^age, with 1 added below."""
PLACE = declare.fine_feature("own place", causes.HABIT)
"""4 sum(r) / (#b + 1), where r = (position + 1/2) / size - 1/2."""
NEXT_IN_LINE = declare.fine_feature("next in line", causes.HABIT)
"""3 sqrt(sum(w / b's rank among a basket's items that are not yet added) / (1 + sum(w))).

It is over the latest 20 baskets, with w = 0.95^(2 age).
"""

_BASKETS = 20


@declare.on_shortlisted
def set_usual_places(context: BlendContext, column: int, values: Singles) -> None:
    history = context.history
    if column >= history.slot_count:
        return
    openings = 0.0
    places = 0.0
    purchase = history.slots[column].latest
    while purchase != NOTHING:
        basket = history.purchases[purchase].basket
        start = history.starts[basket]
        if purchase == start:
            openings += faded(history.basket_count - 1 - basket)
        places += (purchase - start + 0.5) / (history.starts[basket + 1] - start) - 0.5
        purchase = history.purchases[purchase].previous
    values[OPENS] = root(openings / (context.space.progress[0].recent_baskets + 1))
    values[PLACE] = 4 * places / (history.slots[column].count + 1)


@declare.on_shortlist
def set_next_in_line(context: BlendContext, size: int) -> None:
    history = context.history
    candidates = context.space.candidates
    bars = context.space.bars
    values = context.shortlist.values[NEXT_IN_LINE]
    weights = 1.0
    for age in range(min(_BASKETS, history.basket_count)):
        basket = history.basket_count - 1 - age
        weight = slowly_faded(2 * age)
        weights += weight
        rank = 0
        for purchase in history.purchases[history.starts[basket] : history.starts[basket + 1]]:
            rank += bars[purchase.slot] == 0
            place = candidates[purchase.slot].place
            if place != NOTHING:
                values[place] += weight / rank
    for place in range(size):
        values[place] = root(values[place] / weights)
