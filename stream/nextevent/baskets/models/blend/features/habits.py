"""How often, how lately and how early in a basket the subject buys each item.

These come from one pass over the subject's m baskets, and but for `position` do not depend on what
is in the basket now. L(x) is ln(1 + 100x): like a logarithm, but 0 for a share of 0.
"""

import math

import numpy as np

from nextevent.baskets.models.blend import causes, declare
from nextevent.baskets.models.blend.context import BlendContext, faded
from nextevent.kernels.jit import compiled
from nextevent.kernels.vectors import take_logs

FREQUENCY = declare.feature("frequency", causes.HABIT, divisor=3, is_own=True)
"""L(#b / (m + 1))."""
RECENT = declare.feature("recent frequency", causes.HABIT, 0.2, divisor=3, is_own=True)
"""The same, with baskets weighted 0.9^age."""
SHARE = declare.feature("share of basket", causes.HABIT, 0.2, divisor=3, is_own=True)
"""L(3 sum(1 / size) / (m + 1)), over the baskets with b."""
BOUGHT = declare.feature("bought", causes.HABIT, is_own=True)
"""1 if b was ever bought."""
FRESH = declare.feature("fresh", causes.HABIT, is_own=True)
"""2 / (2 + d), where b was last bought d days ago."""
LAPSE = declare.feature("lapse", causes.HABIT, is_own=True)
"""ln(1 + d) / 2."""
POSITION = declare.feature("position", causes.HABIT, is_own=True)
"""The distance from ln(1 + the basket's length) to the mean of ln(1 + b's past positions)."""


_LOG_POSITIONS = np.log1p(np.arange(2048)).astype(np.float32)


@compiled
def _sum_history(context: BlendContext) -> float:
    """Returns m, with baskets weighted 0.9^age."""
    history = context.history
    recent = context.space.sums[RECENT]
    shares = context.space.sums[SHARE]
    positions = context.space.sums[POSITION]
    purchases = history.purchases
    weighted_baskets = 0.0
    for basket in range(history.basket_count):
        start = history.starts[basket]
        size = history.starts[basket + 1] - start
        weight = np.float32(faded(history.basket_count - 1 - basket))
        share = np.float32(1 / size)
        for position in range(size):
            slot = np.uint32(purchases[start + position].slot)
            recent[slot] += weight
            shares[slot] += share
            positions[slot] += _LOG_POSITIONS[min(position, len(_LOG_POSITIONS) - 1)]
        weighted_baskets += float(weight)
    return weighted_baskets


@declare.on_begin
def set_habits(context: BlendContext) -> None:
    history = context.history
    features = context.space.features
    sums = context.space.sums
    own = history.slot_count
    recent_baskets = context.space.progress[0].recent_baskets = _sum_history(context)
    for column in range(own):
        slot = history.slots[column]
        days = context.days_ago[history.purchases[slot.latest].basket]
        sums[FREQUENCY, column] = slot.count
        sums[LAPSE, column] = math.sqrt(1 + days) - 1
        sums[POSITION, column] /= slot.count
        features[BOUGHT, column] = 1
        features[FRESH, column] = 2 / (2 + days)
    take_logs(features[FREQUENCY], sums[FREQUENCY], own, 100 / (history.basket_count + 1))
    take_logs(features[RECENT], sums[RECENT], own, 100 / (recent_baskets + 1))
    take_logs(features[SHARE], sums[SHARE], own, 300 / (history.basket_count + 1))
    take_logs(features[LAPSE], sums[LAPSE], own, 1.0)


@declare.on_list
def set_distances(context: BlendContext, length: int) -> None:
    usual = context.space.sums[POSITION]
    distances = context.space.features[POSITION]
    now = np.float32(math.log(1 + length))
    for column in range(context.history.slot_count):
        distances[column] = abs(usual[column] - now)
