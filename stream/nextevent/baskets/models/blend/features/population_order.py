"""Which candidates b the population adds close to the basket's items a.

Each sums over the basket's items, multiplying each one's term by a factor for every later item, and
is 3 sqrt(sum): see `terms`.
"""

from nextevent.baskets.models.blend import causes, declare
from nextevent.baskets.models.blend.context import BlendContext
from nextevent.baskets.models.blend.terms import credit, halving_strength
from nextevent.core.population.top_rows import top_row
from nextevent.core.population.view import SHRINKAGE

NEIGHBOUR = declare.feature("population neighbour", causes.POPULATION_NEIGHBOUR, 0.2, fading=0.4)
"""Baskets with b within two places of a, over #a + 20."""
FOLLOWER = declare.feature("population follower", causes.POPULATION_NEIGHBOUR, 0.2, fading=0.2)
"""Baskets with b directly after a, over #a + 20."""
AREA = declare.feature("population area", causes.POPULATION_NEIGHBOUR, 0.2, fading=0.85)
"""As the neighbour, but it remembers more of the basket."""
REVERSE = declare.feature("reverse neighbour", causes.POPULATION_NEIGHBOUR, 0.2, fading=0.5)
"""Baskets with b within two places of a, over #b + 20."""


@declare.on_item.with_population
def add_neighbours(context: BlendContext, item: int, position: int) -> None:
    space = context.space
    supports = context.popularity.support
    share = 1 / (supports[item] + SHRINKAGE)
    for cell in top_row(context.near, item):
        column = space.column_of[cell.item]
        space.sums[NEIGHBOUR, column] += cell.count * share
        space.sums[AREA, column] += cell.count * share
        space.sums[REVERSE, column] += cell.count / (supports[cell.item] + SHRINKAGE)
        strength = halving_strength(cell.count * share, position)
        credit(space.candidates[column], causes.POPULATION_NEIGHBOUR, item, strength)
    for cell in top_row(context.next, item):
        space.sums[FOLLOWER, space.column_of[cell.item]] += cell.count * share
