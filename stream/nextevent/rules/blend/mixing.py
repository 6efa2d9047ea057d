"""From scores to chances, and from what came next to better weights."""

import math
from typing import NamedTuple

import numpy as np

from nextevent.kernels.arrays import NOTHING, Floats
from nextevent.kernels.jit import hot, part, vectorised
from nextevent.rules.blend import scores as s
from nextevent.rules.blend.field import Singles, Workspace

_f = np.float32
_RATE, _LEAST_FOLLOW = 0.15, 0.002
# As if there had been gradients already, so that the first few baskets cannot throw it.
_CALM = 100.0
# Past gradients fade over a million steps, so that it never stops adapting.
_KEPT = 1 - 1e-6


class Weights(NamedTuple):
    """Each is by score, then by context."""

    served: Floats
    """A running mean of `latest`, which is too jumpy to serve."""
    latest: Floats
    squares: Floats
    """Of past gradients."""
    steps: Floats


@part
def set_context(space: Workspace, baskets: int, step: int, repeats: int) -> None:
    """What a weight may depend on: the step, the history, and how familiar the basket is so far."""
    context = space.context
    context[0], context[1], context[2] = 1, step == 0, math.log(1 + step) / 2 - 1
    context[3], context[4] = 1 / (1 + baskets), math.log(1 + baskets) / 4 - 0.5
    context[5] = (2 * repeats - step) / (step + 2) * (baskets > 0)


@part
def note_order(space: Workspace, came: int) -> None:
    """How well the basket has kept to the subject's usual order, and to the population's."""
    for context, score in ((6, s.NEIGHBOUR), (7, s.CROWD_NEIGHBOUR)):
        nearness = 0.0 if came == NOTHING else math.sqrt(9 * space.sums[score, came])
        space.context[context] += (nearness - space.context[context]) / 3


@vectorised
def _add_scaled(totals: Singles, scores: Singles, size: int, weight: float) -> None:
    for column in range(size):
        totals[column] += scores[column] * weight


@hot
def _exp(x: np.float32) -> np.float32:
    """e^x for x up to 0, as (e^(x/32))^32. A call to the library's would not be vectorised."""
    y = max(x, _f(-32)) * _f(1 / 32)
    rest = _f(1 / 24) + y * (_f(1 / 120) + y * (_f(1 / 720) + y * _f(1 / 5040)))
    power = _f(1) + y * (_f(1) + y * (_f(1 / 2) + y * (_f(1 / 6) + y * rest)))
    for _ in range(5):
        power *= power
    return power


@vectorised
def _exponentiate(logits: Singles, chances: Singles, size: int) -> float:
    highest, total = _f(-1e8), _f(0)
    for column in range(size):
        highest = logits[column] if logits[column] > highest else highest
    for column in range(size):
        chances[column] = _exp(logits[column] - highest)
        total += chances[column]
    return float(total)


@vectorised
def dot(one: Singles, other: Singles, size: int) -> float:
    total = _f(0)
    for column in range(size):
        total += one[column] * other[column]
    return float(total)


@part
def mix(space: Workspace, weights: Floats) -> float:
    """The logit is the weighted sum of scores. Returns the sum of `chances`, which divides them."""
    size = space.now[0].size
    for column in range(size):
        space.logits[column] = space.bars[column]
    for score in range(s.COUNT):
        weight = 0.0
        for context in range(s.CONTEXTS):
            weight += weights[score, context] * space.context[context]
        space.weights[score] = weight
        _add_scaled(space.logits, space.scores[score], size, space.weights[score])
    return _exponentiate(space.logits, space.chances, size)


@part
def learn(space: Workspace, weights: Weights, came: int, importance: float) -> None:
    """One AdaGrad step on the softmax log loss. Its gradient is E[score] less that of what came."""
    total, size = mix(space, weights.latest), space.now[0].size
    weights.steps[0] += 1
    follow = max(_LEAST_FOLLOW, 5 / (5 + weights.steps[0]))
    for score in range(s.COUNT):
        surprise = dot(space.chances, space.scores[score], size) / total - space.scores[score, came]
        served, latest, squares = (
            weights.served[score],
            weights.latest[score],
            weights.squares[score],
        )
        for context in range(s.CONTEXTS):
            gradient = importance * surprise * space.context[context]
            squares[context] = _KEPT * squares[context] + gradient * gradient
            latest[context] -= _RATE * gradient / math.sqrt(_CALM + squares[context])
            served[context] += follow * (latest[context] - served[context])
