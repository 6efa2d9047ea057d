"""The chance of a first occurrence within the horizon, with its 95% interval.

A patient whose record ends sooner is *censored*: they count for as long as they were followed, and
not as free of the event. Both estimates assume that records end for reasons apart from the event.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from nextevent.kernels.arrays import Ints
from nextevent.kernels.jit import compiled

_Z = 1.96
_FEW = 5


class Risk(NamedTuple):
    value: float
    low: float
    high: float


@compiled
def _wilson(share: float, trials: float) -> Risk:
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
    risk = _wilson(1 - survival, max(trials, 1.0))
    # With hardly anyone followed to the end, anything could happen there.
    return Risk(risk.value, risk.low, 1.0) if exposed < _FEW * survival else risk


@compiled
def steady_risk(onsets: float, horizons: float, record_length: float) -> Risk:
    """For a constant hazard, from the time at risk: 1 - exp(-onsets / horizons).

    The interval is Wilson's, for as many trials as would give these onsets. `record_length` is the
    mean, in horizons. Past it the hazard is only assumed, so the low end lets it stop there.
    """
    rate = onsets / horizons
    risk = -math.expm1(-rate)
    trials = onsets / risk
    within_records = -math.expm1(-rate * min(1.0, record_length))
    return Risk(risk, _wilson(within_records, trials).low, _wilson(risk, trials).high)


@compiled
def coarse(risk: Risk, onsets: int, least_count: int) -> Risk:
    """In round steps that are worth about `least_count` of the onsets. The interval only widens.

    It is never 1, which would say that every patient had the event.

    >>> [round(each, 6) for each in coarse(Risk(7 / 19, 0.19, 0.59), 7, 5)]
    [0.4, 0.0, 0.6]
    """
    worth = min(0.5, risk.value * least_count / onsets)
    power = 10.0 ** math.floor(math.log10(worth))
    step = power * (5 if worth >= 5 * power else 2 if worth >= 2 * power else 1)
    value = min(round(risk.value / step) * step, 1 - step)
    low = math.floor(risk.low / step) * step
    high = math.ceil(risk.high / step) * step
    return Risk(value, min(low, value), min(1.0, max(high, value)))
