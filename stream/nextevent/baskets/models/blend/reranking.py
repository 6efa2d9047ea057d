"""The second stage: a closer look at the first stage's best candidates, the *shortlist*.

Each feature x adds (weights . situation) x + curve(x) to the first stage's logit. A curve is
piecewise linear and clamped, with knots a third apart from -1. Repeats and new items have their
own. All weights start at 0, and learn whenever the item that came was on the shortlist.

The shortlist keeps the chance that the first stage gave it, and only divides it anew.
"""

import numpy as np

from nextevent.baskets.models.blend import declare, features
from nextevent.baskets.models.blend.context import (
    BARRED,
    CONTEXTS,
    BlendContext,
    columns_with,
    lacks,
)
from nextevent.core.models.weights import Weights, add_gradient, descend, weighted_sum
from nextevent.kernels.arrays import NOTHING, Singles
from nextevent.kernels.jit import compiled, vectorised
from nextevent.kernels.selection import select_largest
from nextevent.kernels.vectors import add_scaled, dot, exponentiate, fill

_f = np.float32
_KNOTS = 12
_FIRST_KNOT = -1
_KNOTS_A_UNIT = 3
_WEIGHTS_A_FEATURE = CONTEXTS + 2 * _KNOTS
"""Its slope by context, then the knots of a curve for new items, then those of one for repeats."""


def first_weights() -> Weights:
    # The slopes overlap each other and the first stage's, so they all move the same way at once.
    # They start slowly, or a small shop would get mostly noise from them.
    caution = np.where(np.arange(_WEIGHTS_A_FEATURE) < CONTEXTS, 2100, 100)
    first = {each.name: np.zeros(_WEIGHTS_A_FEATURE) for each in declare.reranking_features()}
    return Weights(first, rate=0.05, caution=caution)


@compiled
def _choose(context: BlendContext) -> int:
    """Put the first stage's best on the shortlist. Returns how many there are."""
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
        shortlist.curve_starts[place] = CONTEXTS + _KNOTS * is_repeat
    return size


@compiled
def _gather_features(context: BlendContext, size: int) -> None:
    """Fill `shortlist.values`."""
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
def _find_knots(context: BlendContext, size: int) -> None:
    """Where each value lies on its feature's curve."""
    shortlist = context.shortlist
    starts = shortlist.curve_starts
    for feature in range(len(shortlist.values)):
        if lacks(context.space, shortlist.traits[feature].needs):
            continue
        values = shortlist.values[feature]
        knots, fractions = shortlist.knots[feature], shortlist.fractions[feature]
        for place in range(size):
            along = (values[place] - _f(_FIRST_KNOT)) * _f(_KNOTS_A_UNIT)
            along = min(max(along, _f(0)), _f(_KNOTS - 1.00001))
            whole = np.int32(along)
            knots[place] = starts[place] + whole
            fractions[place] = along - _f(whole)


@compiled
def _find_logits(context: BlendContext, size: int, all_weights: Singles) -> float:
    """Also fills `parts` with the second stage's, and `odds`. Returns the sum of the odds."""
    shortlist = context.shortlist
    fill(shortlist.logits, size, 0.0)
    add_scaled(shortlist.logits, shortlist.first_logits, size, 1.0)
    for feature in range(len(shortlist.values)):
        if lacks(context.space, shortlist.traits[feature].needs):
            continue
        weights = all_weights[feature * _WEIGHTS_A_FEATURE :]
        slope = _f(weighted_sum(weights, context.space.situation))
        values, parts = shortlist.values[feature], shortlist.parts[feature]
        knots, fractions = shortlist.knots[feature], shortlist.fractions[feature]
        for place in range(size):
            knot = np.uint32(knots[place])  # An unsigned index needs no check for wrapping round.
            low = weights[knot]
            high = weights[knot + np.uint32(1)]
            parts[place] = slope * values[place] + low + fractions[place] * (high - low)
        add_scaled(shortlist.logits, parts, size, 1.0)
    return exponentiate(shortlist.logits, shortlist.odds, size)


@compiled
def rerank(context: BlendContext) -> None:
    """Fill the shortlist, as far as its `chances`. The first stage's must be up to date."""
    space = context.space
    shortlist = context.shortlist
    size = _choose(context)
    _gather_features(context, size)
    _find_knots(context, size)
    total_odds = _find_logits(context, size, context.served_reranking)
    share = 0.0
    for column in shortlist.columns[:size]:
        share += space.odds[column] / space.progress[0].total_odds
    for place in range(size):
        shortlist.chances[place] = min(1.0, share) * shortlist.odds[place] / total_odds


@compiled
def learn_reranking(context: BlendContext, came: int, importance: float) -> None:
    """`came` is a place. A logit's gradient is its chance, less 1 for the item that came."""
    shortlist = context.shortlist
    size = context.space.progress[0].shortlisted
    weights = context.reranking_weights
    total_odds = _find_logits(context, size, weights.latest)
    errors = shortlist.odds
    for place in range(size):
        errors[place] = importance * (errors[place] / total_odds - (place == came))
    for feature in range(len(shortlist.values)):
        if lacks(context.space, shortlist.traits[feature].needs):
            continue
        gradients = weights.gradients[feature * _WEIGHTS_A_FEATURE :]
        excess = dot(errors, shortlist.values[feature], size)
        add_gradient(gradients, context.space.situation, excess)
        knots, fractions = shortlist.knots[feature], shortlist.fractions[feature]
        for place in range(size):
            knot = np.uint32(knots[place])
            upper = errors[place] * fractions[place]
            gradients[knot] += errors[place] - upper
            gradients[knot + np.uint32(1)] += upper
    descend(weights)
