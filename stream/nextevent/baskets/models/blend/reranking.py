"""The second stage: a closer look at the first stage's best candidates, the *shortlist*.

Each feature x adds (weights . situation) x + curve(x) to the first stage's logit. A curve is
piecewise linear and clamped, with knots a third apart from -1. Repeats and new items have their
own. All weights start at 0, and learn by AdaGrad whenever the item that came was on the shortlist.

The shortlist keeps the chance that the first stage gave it, and only divides it anew.
"""

import math

import numpy as np

from nextevent.baskets.models.blend import features
from nextevent.baskets.models.blend.context import (
    BARRED,
    CONTEXTS,
    KNOTS,
    RERANKING_WEIGHTS,
    BlendContext,
    RerankingArrays,
    Shortlist,
    columns_with,
)
from nextevent.baskets.models.blend.softmax import FIRST_SQUARES, SQUARES_KEPT, following_rate
from nextevent.kernels.arrays import NOTHING, Floats, Ints, Singles
from nextevent.kernels.jit import compiled, vectorised
from nextevent.kernels.selection import select_largest
from nextevent.kernels.vectors import add_scaled, dot, exponentiate, fill

_f = np.float32
_RATE = 0.05
_FIRST_KNOT = -1
_KNOTS_A_UNIT = 3


@compiled
def _choose(context: BlendContext) -> int:
    space = context.space
    shortlist = context.shortlist
    progress = space.progress[0]
    for column in shortlist.columns[: progress.shortlisted]:
        space.candidates[column].place = NOTHING
    wanted = len(shortlist.columns)
    size = progress.shortlisted = select_largest(
        space.logits, progress.columns, wanted, BARRED / 2, shortlist.columns, space.selection
    )
    for place, column in enumerate(shortlist.columns[:size]):
        space.candidates[column].place = place
        shortlist.first_logits[place] = space.logits[column]
        is_repeat = column < progress.own_columns
        shortlist.curve_starts[place] = CONTEXTS + KNOTS * is_repeat
    return size


@compiled
def _gather_features(context: BlendContext, size: int) -> None:
    space = context.space
    values = context.shortlist.values
    columns = context.shortlist.columns
    fine = space.fine_features.shape[1]
    for place in range(size):
        column = columns[place]
        known = space.fine_features[column]
        if not space.candidates[column].has_fine_features:
            space.candidates[column].has_fine_features = 1
            fill(known, fine, 0.0)
            features.on_shortlisted(context, column, known)
        for feature in range(fine):
            values[feature, place] = known[feature]
    for feature in range(len(space.weights)):
        source = space.features[feature]
        target = values[fine + feature]
        scale = space.traits[feature].scale
        having = columns_with(space, feature)
        for place in range(size):
            column = np.uint32(columns[place])
            target[place] = source[column] * scale if column < having else 0
    features.on_shortlist(context, size)


@vectorised
def _find_knots(values: Singles, starts: Ints, knots: Ints, fractions: Singles, size: int) -> None:
    for place in range(size):
        along = (values[place] - _f(_FIRST_KNOT)) * _f(_KNOTS_A_UNIT)
        along = min(max(along, _f(0)), _f(KNOTS - 1.00001))
        whole = np.int32(along)
        knots[place] = starts[place] + whole
        fractions[place] = along - _f(whole)


@compiled
def _find_logits(shortlist: Shortlist, size: int, weights: Singles, situation: Floats) -> float:
    """Also fills `parts` with the second stage's, and `odds`. Returns the sum of the odds."""
    fill(shortlist.logits, size, 0.0)
    add_scaled(shortlist.logits, shortlist.first_logits, size, 1.0)
    for feature in range(len(shortlist.values)):
        own = weights[feature * RERANKING_WEIGHTS :]
        slope = 0.0
        for context in range(CONTEXTS):
            slope += own[context] * situation[context]
        _find_parts(shortlist, feature, own, _f(slope), size)
        add_scaled(shortlist.logits, shortlist.parts[feature], size, 1.0)
    return exponentiate(shortlist.logits, shortlist.odds, size)


@compiled
def _find_parts(
    shortlist: Shortlist, feature: int, weights: Singles, slope: np.float32, size: int
) -> None:
    values = shortlist.values[feature]
    knots = shortlist.knots[feature]
    fractions = shortlist.fractions[feature]
    parts = shortlist.parts[feature]
    for place in range(size):
        knot = np.uint32(knots[place])
        low = weights[knot]
        high = weights[knot + np.uint32(1)]
        parts[place] = slope * values[place] + low + fractions[place] * (high - low)


@compiled
def rerank(context: BlendContext) -> None:
    """The first stage's logits and odds must be up to date."""
    space = context.space
    shortlist = context.shortlist
    size = _choose(context)
    _gather_features(context, size)
    for feature in range(len(shortlist.values)):
        _find_knots(
            shortlist.values[feature],
            shortlist.curve_starts,
            shortlist.knots[feature],
            shortlist.fractions[feature],
            size,
        )
    total_odds = _find_logits(shortlist, size, context.served_reranking, space.situation)
    share = 0.0
    for column in shortlist.columns[:size]:
        share += space.odds[column] / space.progress[0].total_odds
    for place in range(size):
        shortlist.chances[place] = min(1.0, share) * shortlist.odds[place] / total_odds


@vectorised
def _descend(weights: RerankingArrays, gradients: Singles, follow: float) -> None:
    served = weights.served
    latest = weights.latest
    squares = weights.squares
    for index in range(len(gradients)):
        gradient = gradients[index]
        square = squares[index] = _f(SQUARES_KEPT) * squares[index] + gradient * gradient
        latest[index] -= _f(_RATE) * gradient / math.sqrt(_f(FIRST_SQUARES) + square)
        served[index] += _f(follow) * (latest[index] - served[index])


@compiled
def learn_reranking(
    shortlist: Shortlist,
    size: int,
    weights: RerankingArrays,
    situation: Floats,
    came: int,
    importance: float,
) -> None:
    """`came` is a place. A logit's gradient is its chance, less 1 for the item that came."""
    total_odds = _find_logits(shortlist, size, weights.latest, situation)
    errors = shortlist.odds
    for place in range(size):
        errors[place] = importance * (errors[place] / total_odds - (place == came))
    fill(shortlist.gradients, len(shortlist.gradients), 0.0)
    for feature in range(len(shortlist.values)):
        gradients = shortlist.gradients[feature * RERANKING_WEIGHTS :]
        excess = dot(errors, shortlist.values[feature], size)
        for context in range(CONTEXTS):
            gradients[context] = excess * situation[context]
        knots = shortlist.knots[feature]
        fractions = shortlist.fractions[feature]
        for place in range(size):
            knot = np.uint32(knots[place])
            upper = errors[place] * fractions[place]
            gradients[knot] += errors[place] - upper
            gradients[knot + np.uint32(1)] += upper
    weights.steps[0] += 1
    _descend(weights, shortlist.gradients, following_rate(weights.steps[0]))
