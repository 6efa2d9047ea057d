"""The chance of a first occurrence within the horizon, with its 95% interval.

A patient whose record ends sooner is *censored*: they count for as long as they were followed, and
not as free of the event. Both estimates assume that records end for reasons apart from the event.
"""

import math

from nextevent.core.accuracy.life_table import Risk, wilson
from nextevent.kernels.jit import compiled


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
    return Risk(risk, wilson(within_records, trials).low, wilson(risk, trials).high)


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
