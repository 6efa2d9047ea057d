"""From features to chances, and from the item that came to better weights.

A candidate's logit is the sum of its features, each times its weight in this situation, and the
chances are the softmax of the logits. Learning is AdaGrad on the log loss.
"""

import math

import numpy as np

from nextevent.kernels.arrays import Floats, Singles
from nextevent.kernels.jit import compiled, inlined, vectorised
from nextevent.models.blend.context import CONTEXTS, WeightArrays, Workspace

_f = np.float32
_RATE = 0.15
# The served weights follow the latest by at least this much a step.
_LEAST_FOLLOW = 0.002
# As if there had been gradients already, so that the first few baskets cannot throw it.
_FIRST_SQUARES = 100.0
# Past gradients fade over a million steps, so that it never stops adapting.
_SQUARES_KEPT = 1 - 1e-6


@vectorised
def _add_scaled(totals: Singles, values: Singles, size: int, weight: float) -> None:
    for column in range(size):
        totals[column] += values[column] * weight


@inlined
def _exp(x: np.float32) -> np.float32:
    """e^x for x up to 0, as (e^(x/32))^32. A call to the library's would not be vectorised."""
    y = max(x, _f(-32)) * _f(1 / 32)
    rest = _f(1 / 24) + y * (_f(1 / 120) + y * (_f(1 / 720) + y * _f(1 / 5040)))
    power = _f(1) + y * (_f(1) + y * (_f(1 / 2) + y * (_f(1 / 6) + y * rest)))
    for _ in range(5):
        power *= power
    return power


@vectorised
def _exponentiate(logits: Singles, odds: Singles, size: int) -> float:
    """Returns the sum of the odds."""
    highest = _f(-1e8)
    for column in range(size):
        highest = logits[column] if logits[column] > highest else highest
    total = _f(0)
    for column in range(size):
        odds[column] = _exp(logits[column] - highest)
        total += odds[column]
    return float(total)


@vectorised
def _dot(one: Singles, other: Singles, size: int) -> float:
    total = _f(0)
    for column in range(size):
        total += one[column] * other[column]
    return float(total)


@compiled
def find_chances(space: Workspace, weights: Floats) -> None:
    columns = space.progress[0].columns
    for column in range(columns):
        space.logits[column] = space.bars[column]
    for feature in range(len(space.weights)):
        weight = 0.0
        for context in range(CONTEXTS):
            weight += weights[feature, context] * space.situation[context]
        space.weights[feature] = weight
        _add_scaled(space.logits, space.features[feature], columns, space.weights[feature])
    space.progress[0].total_odds = _exponentiate(space.logits, space.odds, columns)


@compiled
def learn_step(space: Workspace, weights: WeightArrays, came: int, importance: float) -> None:
    """The gradient for a feature is its expected value less its value for the item that came."""
    find_chances(space, weights.latest)
    progress = space.progress[0]
    weights.steps[0] += 1
    follow = max(_LEAST_FOLLOW, 5 / (5 + weights.steps[0]))
    for feature in range(len(space.weights)):
        values = space.features[feature]
        excess = _dot(space.odds, values, progress.columns) / progress.total_odds - values[came]
        served = weights.served[feature]
        latest = weights.latest[feature]
        squares = weights.squares[feature]
        for context in range(CONTEXTS):
            gradient = importance * excess * space.situation[context]
            squares[context] = _SQUARES_KEPT * squares[context] + gradient * gradient
            latest[context] -= _RATE * gradient / math.sqrt(_FIRST_SQUARES + squares[context])
            served[context] += follow * (latest[context] - served[context])
