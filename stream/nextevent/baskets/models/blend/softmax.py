"""The first stage: from features to chances, and from the item that came to better weights.

A candidate's logit is the sum of its features, each times its weight in this situation, and the
chances are the softmax of the logits. Learning is AdaGrad on the log loss.
"""

import math

from nextevent.baskets.models.blend.context import CONTEXTS, WeightArrays, Workspace, columns_with
from nextevent.kernels.arrays import Floats
from nextevent.kernels.jit import compiled
from nextevent.kernels.vectors import add_scaled, dot, exponentiate, fill

_RATE = 0.15
FIRST_SQUARES = 100.0
"""As if there had been gradients already, so that the first few baskets cannot throw it."""
SQUARES_KEPT = 1 - 1e-6
"""Past gradients fade over a million steps, so that it never stops adapting."""


@compiled
def following_rate(steps: float) -> float:
    """How far the served weights move towards the latest, in the step after so many."""
    return max(0.002, 5 / (5 + steps))


@compiled
def find_chances(space: Workspace, weights: Floats) -> None:
    columns = space.progress[0].columns
    fill(space.logits, columns, 0.0)
    for feature in range(len(space.weights)):
        weight = 0.0
        for context in range(CONTEXTS):
            weight += weights[feature, context] * space.situation[context]
        space.weights[feature] = weight
        add_scaled(space.logits, space.features[feature], columns_with(space, feature), weight)
    add_scaled(space.logits, space.bars, columns, 1.0)
    space.progress[0].total_odds = exponentiate(space.logits, space.odds, columns)


@compiled
def learn_step(space: Workspace, weights: WeightArrays, came: int, importance: float) -> None:
    """The gradient for a feature is its expected value less its value for the item that came."""
    find_chances(space, weights.latest)
    weights.steps[0] += 1
    follow = following_rate(weights.steps[0])
    for feature in range(len(space.weights)):
        values = space.features[feature]
        columns = columns_with(space, feature)
        excess = dot(space.odds, values, columns) / space.progress[0].total_odds
        excess -= values[came] if came < columns else 0.0
        served = weights.served[feature]
        latest = weights.latest[feature]
        squares = weights.squares[feature]
        for context in range(CONTEXTS):
            gradient = importance * excess * space.situation[context]
            squares[context] = SQUARES_KEPT * squares[context] + gradient * gradient
            latest[context] -= _RATE * gradient / math.sqrt(FIRST_SQUARES + squares[context])
            served[context] += follow * (latest[context] - served[context])
