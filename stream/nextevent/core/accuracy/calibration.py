"""Predicted against observed risk, by band of predicted risk.

Each prediction enters its band's life table once its horizon has passed, whatever came of it. One
subject has many, which are not independent. So the life table's interval is widened by as much as
the subjects differ, and to hold however often it is looked at.
"""

import math
from bisect import bisect_right
from collections.abc import Mapping

from msgspec import Struct, field

from nextevent.core.accuracy.accuracy import Mean
from nextevent.core.accuracy.intervals import Limits, standard_errors
from nextevent.core.accuracy.life_table import QUARTERS, Risk, aalen_johansen, wilson
from nextevent.core.records import RiskBand
from nextevent.core.subjects.sums import figure_key

_EDGES = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
_LIFE_TABLE_ERRORS = 1.96


class Band(Struct, array_like=True):
    """Stored as it stands. Those of several partitions add up."""

    predicted: float = 0.0
    """The sum of the risks."""
    exposed: list[float] = field(default_factory=lambda: [0.0] * QUARTERS)
    onsets: list[float] = field(default_factory=lambda: [0.0] * QUARTERS)
    ends: list[float] = field(default_factory=lambda: [0.0] * QUARTERS)
    came: Mean = field(default_factory=Mean)
    """The share of the predictions whose event came, by subject."""


def band_key(number: int) -> int:
    return figure_key("band", str(number))


def number_for(risk: float) -> int:
    return bisect_right(_EDGES[1:-1], risk)


def band_for(bands: dict[int, Band], risk: float) -> Band:
    return bands.setdefault(number_for(risk), Band())


def risk_bands(bands: Mapping[int, Band]) -> list[RiskBand]:
    found = []
    for number, band in sorted(bands.items()):
        if predictions := band.came.baskets:
            estimate = aalen_johansen(band.exposed, band.onsets, band.ends)
            observed = wilson(estimate.value, estimate.trials)
            limits = None if estimate.is_thin else _limits(observed, band.came)
            edges = _EDGES[number], _EDGES[number + 1]
            predicted = band.predicted / predictions
            found.append(RiskBand(*edges, predictions, predicted, observed.value, *limits or ()))
    return found


def _limits(observed: Risk, came: Mean) -> Limits | None:
    """Those of the life table, stretched, and no narrower than those of the bare share."""
    ratio = came.ratio()
    if not (bare := ratio.limits()):
        return None
    if_independent = ratio.s * (1 - ratio.s / ratio.n)
    design_effect = max(1.0, (1 + ratio.scatter()) / (1 + if_independent))
    stretch = math.sqrt(design_effect) * standard_errors(came.baskets) / _LIFE_TABLE_ERRORS
    below = max(stretch * (observed.value - observed.low), ratio.s / ratio.n - bare[0])
    above = max(stretch * (observed.high - observed.value), bare[1] - ratio.s / ratio.n)
    return max(0.0, observed.value - below), min(1.0, observed.value + above)
