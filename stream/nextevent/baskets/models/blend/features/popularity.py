"""How popular a candidate b is, and how much more than that it goes with the basket's items a."""

from nextevent.baskets.models.blend import causes, declare
from nextevent.baskets.models.blend.context import BlendContext
from nextevent.baskets.models.blend.terms import credit
from nextevent.core.population.top_rows import top_row
from nextevent.core.population.view import SHRINKAGE
from nextevent.kernels.vectors import take_logs

POPULAR = declare.feature("popularity", causes.POPULARITY, 0.3, divisor=3)
"""ln(1 + the population's #b)."""
LIFT = declare.feature("lift", causes.POPULATION_RULE, 0.5, is_mean=True)
"""3 sqrt of the mean of the population's #(a and b) beyond chance, over #a + 20."""


@declare.on_columns.with_population
def set_popularity(context: BlendContext, first: int, last: int) -> None:
    space = context.space
    for column in range(first, last):
        space.sums[POPULAR, column] = context.popularity.support[space.candidates[column].item]
    take_logs(space.features[POPULAR, first:], space.sums[POPULAR, first:], last - first, 1.0)


@declare.on_item.with_population
def add_lifts(context: BlendContext, item: int, position: int) -> None:
    space = context.space
    supports = context.popularity.support
    share = 1 / (supports[item] + SHRINKAGE)
    rate = supports[item] / max(1, context.popularity.sizes[0].baskets)
    for cell in top_row(context.together, item):
        column = space.column_of[cell.item]
        by_chance = rate * supports[cell.item]
        space.sums[LIFT, column] += max(0.0, cell.count - by_chance) * share
        credit(space.candidates[column], causes.POPULATION_RULE, item, cell.count * share)
