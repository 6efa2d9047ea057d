"""The first stage: from features to chances, and from the item that came to better weights.

A candidate's logit is the sum of its features, each times its weight in this situation, and the
chances are the softmax of the logits. It learns from their log loss.
"""

import numpy as np

from nextevent.baskets.models.blend.context import CONTEXTS, Workspace, columns_with
from nextevent.baskets.models.blend.declare import FEATURES
from nextevent.baskets.models.blend.situation import CONSTANT
from nextevent.core.models.weights import WeightArrays, Weights, add_gradient, descend, weighted_sum
from nextevent.kernels.arrays import Singles
from nextevent.kernels.jit import compiled
from nextevent.kernels.vectors import add_scaled, dot, exponentiate, fill


def first_weights() -> Weights:
    """A feature has one for each context. At first it weighs the same in every situation."""
    always = np.eye(CONTEXTS)[CONSTANT]
    return Weights({each.name: each.first_weight * always for each in FEATURES}, rate=0.15)


@compiled
def find_chances(space: Workspace, weights: Singles) -> None:
    """Fills `space.weights`, `space.logits`, `space.odds` and their total."""
    columns = space.progress[0].columns
    fill(space.logits, columns, 0.0)
    for feature in range(len(space.weights)):
        weight = weighted_sum(weights[feature * CONTEXTS :], space.situation)
        space.weights[feature] = weight
        add_scaled(space.logits, space.features[feature], columns_with(space, feature), weight)
    add_scaled(space.logits, space.bars, columns, 1.0)
    space.progress[0].total_odds = exponentiate(space.logits, space.odds, columns)


@compiled
def learn_step(space: Workspace, weights: WeightArrays, came: int, importance: float) -> None:
    """`came` is a column. A feature's gradient is its expected value, less its value there."""
    find_chances(space, weights.latest)
    for feature in range(len(space.weights)):
        values = space.features[feature]
        columns = columns_with(space, feature)
        excess = dot(space.odds, values, columns) / space.progress[0].total_odds
        excess -= values[came] if came < columns else 0.0
        add_gradient(weights.gradients[feature * CONTEXTS :], space.situation, importance * excess)
    descend(weights)
