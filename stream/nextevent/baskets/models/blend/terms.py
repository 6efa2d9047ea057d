"""Features that sum a *term* for each item of the basket, such as the confidence of its rule.

Such a feature is declared with `fading` or `is_mean`, and its hook adds the terms. This module
fades the sums, turns them into features, and keeps the strongest term as the candidate's reason.
"""

import numpy as np

from nextevent.baskets.models.blend.context import Workspace, columns_with
from nextevent.kernels.arrays import Record
from nextevent.kernels.jit import inlined, vectorised


@vectorised
def fade_sums(space: Workspace) -> None:
    """Before an item adds its terms. Tiny sums become 0, because subnormal numbers are slow."""
    for feature, traits in enumerate(space.traits):
        sums, fading = space.sums[feature], traits.fading
        if fading:
            for column in range(columns_with(space, feature)):
                sums[column] = sums[column] * fading if sums[column] > np.float32(1e-12) else 0


@vectorised
def take_roots(space: Workspace, length: int) -> None:
    """For a basket of this length, each feature is 3 sqrt of its sum or its mean."""
    for feature, traits in enumerate(space.traits):
        if traits.fading or traits.is_mean:
            sums, values = space.sums[feature], space.features[feature]
            factor = np.float32(9 / max(1, length) if traits.is_mean else 9)
            for column in range(columns_with(space, feature)):
                values[column] = np.sqrt(sums[column] * factor)


@inlined
def credit(candidate: Record, rule_kind: int, left: int, strength: float) -> None:
    """Keep this left side as the candidate's explanation of its kind, if it is the strongest."""
    if strength > candidate.strengths[rule_kind]:
        candidate.lefts[rule_kind] = left
        candidate.strengths[rule_kind] = strength


@inlined
def halving_strength(strength: float, position: int) -> float:
    """For `credit`: orders strengths that halve with each later item, and is above 0 for all.

    It is position + log2(strength) + 127, roughly: a single's bits rise by 2^23 for each doubling.
    """
    return position + int(np.float32(strength).view(np.int32)) * 2.0**-23
