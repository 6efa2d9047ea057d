"""Where in a basket the subject tends to add a shortlisted item b."""

from nextevent.baskets.models.blend.context import BlendContext, faded, root, slowly_faded
from nextevent.baskets.models.blend.feature import HABIT, declare_fine
from nextevent.kernels.arrays import NOTHING, Singles
from nextevent.kernels.jit import compiled

OPENS = declare_fine("opens own baskets", HABIT)
"""3 sqrt of the share of baskets that b opened, weighted 0.9^age, with 1 added below."""
PLACE = declare_fine("own place", HABIT)
"""4 sum(r) / (#b + 1), where r = (position + 1/2) / size - 1/2."""
NEXT_IN_LINE = declare_fine("next in line", HABIT)
"""3 sqrt(sum(w / b's rank among a basket's items that are not yet added) / (1 + sum(w))).

It is over the latest 20 baskets, with w = 0.95^(2 age).
"""

_BASKETS = 20


@compiled
def on_shortlisted(context: BlendContext, column: int, values: Singles) -> None:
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


@compiled
def on_shortlist(context: BlendContext, size: int) -> None:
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
