"""How popular a candidate b is, and how much more than that it goes with the basket's items a."""

import math

from nextevent.kernels.jit import compiled, inlined
from nextevent.models.blend.context import BlendContext, credit, take_roots
from nextevent.models.blend.feature import POPULARITY, POPULATION_RULE, declare
from nextevent.population.top_rows import top_row
from nextevent.population.view import SHRINKAGE

POPULAR = declare("popularity", POPULARITY, 0.3)
"""ln(1 + the population's #b)."""
LIFT = declare("lift", POPULATION_RULE, 0.5)
"""3 sqrt of the mean of the population's #(a and b) beyond chance, over #a + 20."""


@inlined
def on_candidate(context: BlendContext, column: int, item: int, count: int) -> None:
    if context.options.reads_population:
        context.space.features[POPULAR, column] = math.log(1 + context.popularity.support[item])


@compiled
def on_item(context: BlendContext, item: int, position: int) -> None:
    if not context.options.reads_population:
        return
    space = context.space
    supports = context.popularity.support
    share = 1 / (supports[item] + SHRINKAGE)
    rate = supports[item] / max(1, context.popularity.sizes[0].baskets)
    for cell in top_row(context.together, item):
        column = space.column_of[cell.item]
        by_chance = rate * supports[cell.item]
        space.sums[LIFT, column] += max(0.0, cell.count - by_chance) * share
        credit(space.candidates[column], POPULATION_RULE, item, cell.count * share)


@compiled
def on_list(context: BlendContext, length: int) -> None:
    take_roots(context.space, LIFT, length)
