"""The chance that something happens within a time, from cases that were followed for part of it.

The time is cut into quarters. A case that is lost counts for as long as it was followed, which
assumes that losses have nothing to do with the event. One that meets a *competing* end, such as
death, can no longer have the event, and so counts as not having it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from nextevent.kernels.arrays import Floats
from nextevent.kernels.jit import compiled

QUARTERS = 4
_Z = 1.96
# A quarter with fewer cases says too little, unless hardly anyone is still at risk by then.
_LEAST_EXPOSED = 20
_HARDLY_ANYONE = 0.05

ByQuarter = Floats | Sequence[float]


class Risk(NamedTuple):
    value: float
    low: float
    high: float


class Estimate(NamedTuple):
    value: float
    trials: float
    """So many cases, all followed to the end, would give its variance."""
    is_thin: bool
    """Whether too few were followed to the end. It is then only a lower bound."""


@compiled
def wilson(share: float, trials: float, z: float = _Z) -> Risk:
    """By default, with its 95% interval."""
    spread = z * z / trials
    middle = (share + spread / 2) / (1 + spread)
    half = math.sqrt(spread * (share * (1 - share) + spread / 4)) / (1 + spread)
    return Risk(share, min(share, max(0.0, middle - half)), max(share, min(1.0, middle + half)))


@compiled
def _shares(exposed: float, onsets: float, ends: float) -> tuple[float, float]:
    """They add up to at most 1, even where counts are read amid one event's updates."""
    cases = max(exposed, max(0.0, onsets) + max(0.0, ends), 0.5)
    return max(0.0, onsets) / cases, max(0.0, ends) / cases


@compiled
def aalen_johansen(exposed: ByQuarter, onsets: ByQuarter, ends: ByQuarter) -> Estimate:
    """The sum over the quarters of S o / n, where S falls by the share (o + d) / n in each.

    A case that is lost within a quarter is `exposed` for half of it. The variance is the delta
    method's. Here 10 of 100 have the event, 40 die, and then 10 of the other 50 have it:

    >>> found = aalen_johansen([100, 50, 40, 40], [10, 10, 0, 0], [40, 0, 0, 0])
    >>> round(found.value, 6), round(found.trials)
    (0.2, 100)
    """
    # From the last quarter back: the risk from then on, and its variance, for those still at risk.
    risk = variance = 0.0
    for quarter in range(QUARTERS - 1, -1, -1):
        onset, end = _shares(exposed[quarter], onsets[quarter], ends[quarter])
        staying = 1 - onset - end
        mean = onset + staying * risk
        own = (onset + staying * risk * risk - mean * mean) / max(exposed[quarter], 0.5)
        variance = own + staying * staying * variance
        risk = min(1.0, mean)

    at_risk = 1.0
    is_thin = False
    for quarter in range(QUARTERS):
        is_thin |= exposed[quarter] < _LEAST_EXPOSED and at_risk > _HARDLY_ANYONE
        onset, end = _shares(exposed[quarter], onsets[quarter], ends[quarter])
        at_risk *= 1 - onset - end
    trials = risk * (1 - risk) / variance if variance > 1e-15 else exposed[0] + 0.0
    return Estimate(risk, max(1.0, trials), is_thin)
