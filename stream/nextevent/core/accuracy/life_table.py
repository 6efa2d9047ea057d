"""The chance that something happens within a time, from cases that were followed for part of it.

A case whose record ends sooner is *censored*: it counts for as long as it was followed, and not as
free of the event. This assumes that records end for reasons apart from the event.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from nextevent.kernels.arrays import Ints
from nextevent.kernels.jit import compiled

QUARTERS = 4
"""The parts into which the time is cut."""
_Z = 1.96
_FEW = 5


class Risk(NamedTuple):
    value: float
    low: float
    high: float


@compiled
def wilson(share: float, trials: float) -> Risk:
    spread = _Z * _Z / trials
    middle = (share + spread / 2) / (1 + spread)
    half = math.sqrt(spread * (share * (1 - share) + spread / 4)) / (1 + spread)
    return Risk(share, min(share, max(0.0, middle - half)), max(share, min(1.0, middle + half)))


@compiled
def life_table(onsets: Ints | Sequence[int], followed: Ints | Sequence[int]) -> Risk:
    """The actuarial estimate, 1 - prod(1 - onsets / exposed), which assumes no shape of hazard.

    `onsets` is by part of the horizon. `followed` counts the windows without an onset, by how many
    whole parts they lasted. One that ends within a part is exposed for half of it. The interval is
    Wilson's, for as many trials as Greenwood's variance is worth.
    """
    at_start = followed[len(onsets)] + 0.0
    for part in range(len(onsets)):
        at_start += onsets[part] + followed[part]
    remaining = exposed = at_start
    survival = 1.0
    greenwood = 0.0
    for part in range(len(onsets)):
        exposed = remaining - followed[part] / 2
        if onsets[part]:
            survival *= 1 - onsets[part] / exposed
            greenwood += onsets[part] / (exposed * max(exposed - onsets[part], 0.5))
        remaining -= onsets[part] + followed[part]
    is_certain = survival == 0 or survival == 1
    trials = at_start - followed[0] if is_certain else (1 - survival) / (survival * greenwood)
    risk = wilson(1 - survival, max(trials, 1.0))
    # With hardly anyone followed to the end, anything could happen there.
    return Risk(risk.value, risk.low, 1.0) if exposed < _FEW * survival else risk
