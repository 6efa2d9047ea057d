"""Which candidates b the population adds close to the basket's items a.

Each sums over the basket's items, multiplying each one's term by a factor for every later item, and
is 3 sqrt(sum).
"""

from nextevent.baskets.models.blend.context import (
    BlendContext,
    credit,
    fade,
    halving_strength,
    take_roots,
)
from nextevent.baskets.models.blend.feature import POPULATION_NEIGHBOUR, declare
from nextevent.core.population.top_rows import top_row
from nextevent.core.population.view import SHRINKAGE
from nextevent.kernels.jit import compiled

NEIGHBOUR = declare("population neighbour", POPULATION_NEIGHBOUR, 0.2)
"""Baskets with b within two places of a, over #a + 20. Faded by 0.4."""
FOLLOWER = declare("population follower", POPULATION_NEIGHBOUR, 0.2)
"""Baskets with b directly after a, over #a + 20. Faded by 0.2."""
AREA = declare("population area", POPULATION_NEIGHBOUR, 0.2)
"""As the neighbour, but faded by 0.85."""
REVERSE = declare("reverse neighbour", POPULATION_NEIGHBOUR, 0.2)
"""Baskets with b within two places of a, over #b + 20. Faded by 0.5."""


@compiled
def on_item(context: BlendContext, item: int, position: int) -> None:
    if not context.options.reads_population:
        return
    space = context.space
    fade(space, NEIGHBOUR, 0.4)
    fade(space, FOLLOWER, 0.2)
    fade(space, AREA, 0.85)
    fade(space, REVERSE, 0.5)
    supports = context.popularity.support
    share = 1 / (supports[item] + SHRINKAGE)
    for cell in top_row(context.near, item):
        column = space.column_of[cell.item]
        space.sums[NEIGHBOUR, column] += cell.count * share
        space.sums[AREA, column] += cell.count * share
        space.sums[REVERSE, column] += cell.count / (supports[cell.item] + SHRINKAGE)
        strength = halving_strength(cell.count * share, position)
        credit(space.candidates[column], POPULATION_NEIGHBOUR, item, strength)
    for cell in top_row(context.next, item):
        space.sums[FOLLOWER, space.column_of[cell.item]] += cell.count * share


@compiled
def on_list(context: BlendContext, length: int) -> None:
    for feature in (NEIGHBOUR, FOLLOWER, AREA, REVERSE):
        take_roots(context.space, feature, 1)
