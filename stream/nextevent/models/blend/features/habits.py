"""How often, how lately and how early in a basket the subject buys each item.

These come from one pass over the subject's m baskets, and but for `position` do not depend on what
is in the basket now. L(x) is `squashed`.
"""

import math

import numpy as np

from nextevent.kernels.jit import compiled, vectorised
from nextevent.models.blend.context import BlendContext, squashed
from nextevent.models.blend.feature import OWN_FREQUENCY, declare

FREQUENCY = declare("frequency", OWN_FREQUENCY)
"""L(#b / (m + 1))."""
RECENT = declare("recent frequency", OWN_FREQUENCY, 0.2)
"""The same, with baskets weighted 0.9^age."""
SHARE = declare("share of basket", OWN_FREQUENCY, 0.2)
"""L(3 sum(1 / size) / (m + 1)), over the baskets with b."""
BOUGHT = declare("bought", OWN_FREQUENCY)
"""1 if b was ever bought."""
FRESH = declare("fresh", OWN_FREQUENCY)
"""2 / (2 + d), where b was last bought d days ago."""
LAPSE = declare("lapse", OWN_FREQUENCY)
"""ln(1 + d) / 2."""
POSITION = declare("position", OWN_FREQUENCY)
"""The distance from ln(1 + the basket's length) to the mean of ln(1 + b's past positions)."""


@compiled
def _sum_history(context: BlendContext) -> float:
    """Returns m, with baskets weighted 0.9^age."""
    history = context.history
    sums = context.space.sums
    weight = 1.0
    weighted_baskets = 0.0
    for basket in range(history.basket_count - 1, -1, -1):
        start = history.starts[basket]
        size = history.starts[basket + 1] - start
        for position in range(size):
            slot = history.purchases[start + position].slot
            sums[RECENT, slot] += weight
            sums[SHARE, slot] += 1 / size
            sums[POSITION, slot] += math.log(1 + position)
        weighted_baskets += weight
        # The floor keeps clear of subnormal numbers, which are slow.
        weight = weight * 0.9 if weight > 1e-9 else 0.0
    return weighted_baskets


@compiled
def on_begin(context: BlendContext) -> None:
    history = context.history
    features = context.space.features
    sums = context.space.sums
    weighted_baskets = _sum_history(context)
    for column in range(history.slot_count):
        slot = history.slots[column]
        days = context.days_ago[history.purchases[slot.latest].basket]
        features[FREQUENCY, column] = squashed(slot.count / (history.basket_count + 1))
        features[RECENT, column] = squashed(sums[RECENT, column] / (weighted_baskets + 1))
        features[SHARE, column] = squashed(3 * sums[SHARE, column] / (history.basket_count + 1))
        features[BOUGHT, column] = 1
        features[FRESH, column] = 2 / (2 + days)
        features[LAPSE, column] = math.log(1 + days) / 2
        sums[POSITION, column] /= slot.count


@vectorised
def on_list(context: BlendContext, length: int) -> None:
    usual = context.space.sums[POSITION]
    distances = context.space.features[POSITION]
    now = np.float32(math.log(1 + length))
    for column in range(context.history.slot_count):
        distances[column] = abs(usual[column] - now)
