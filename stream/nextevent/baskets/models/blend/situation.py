"""The situation: what a feature's weight may depend on.

A feature's weight is not one number but a dot product with these *contexts*. So the blend can
learn, say, that popularity matters most at the first step of a new subject. Weights are stored in
this order, so another context would make the stored ones useless.
"""

import math

from nextevent.baskets.models.blend.context import Workspace, columns_with, root
from nextevent.baskets.models.blend.features import own_rules, population_order
from nextevent.kernels.arrays import NOTHING
from nextevent.kernels.jit import compiled

CONSTANT = 0
IS_FIRST_STEP = 1
LOG_STEP = 2
SHORT_HISTORY = 3
LOG_HISTORY = 4
FAMILIARITY = 5
"""From -1 to 1: how much of the basket the subject had bought before."""
KEEPS_OWN_ORDER = 6
"""A running mean of the neighbour feature of the items that came. So is the next."""
KEEPS_POPULATION_ORDER = 7


@compiled
def describe_step(space: Workspace, baskets: int, step: int) -> None:
    """For a subject with so many closed baskets. Each context is scaled to about -1 to 1."""
    situation = space.situation
    situation[CONSTANT] = 1
    situation[IS_FIRST_STEP] = step == 0
    situation[LOG_STEP] = math.log(1 + step) / 2 - 1
    situation[SHORT_HISTORY] = 1 / (1 + baskets)
    situation[LOG_HISTORY] = math.log(1 + baskets) / 4 - 0.5
    familiar = space.progress[0].familiar
    situation[FAMILIARITY] = (2 * familiar - step) / (step + 2) if baskets else 0.0


@compiled
def _follow(space: Workspace, context: int, feature: int, came: int) -> None:
    has_it = NOTHING < came < columns_with(space, feature)
    value = root(space.sums[feature, came]) if has_it else 0.0
    space.situation[context] += (value - space.situation[context]) / 3


@compiled
def note_order(space: Workspace, came: int) -> None:
    """Keep running means of how well the neighbour features foretold the items that came."""
    _follow(space, KEEPS_OWN_ORDER, own_rules.NEIGHBOUR, came)
    _follow(space, KEEPS_POPULATION_ORDER, population_order.NEIGHBOUR, came)
