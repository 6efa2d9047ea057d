"""Predicted against observed risk, by band of predicted risk.

One list of a patient is followed at a time, for the length of the horizon, so no event is counted
against two forecasts. Each of its items is a window in its band's life table, and moves along that
as the patient's record grows. So a record that ends early is censored here too.

One patient has many windows, which are not independent. So the life table's interval is widened by
as much as the patients differ, and to hold however often it is looked at.
"""

import math
from bisect import bisect_right
from collections.abc import Mapping

from msgspec import Struct, field

from nextevent.core.accuracy.accuracy import Mean
from nextevent.core.accuracy.intervals import Limits, standard_errors
from nextevent.core.records import RiskBand
from nextevent.core.subjects.ledger import Parts, figure_key
from nextevent.timelines.models.risk import Risk, life_table
from nextevent.timelines.statistics import QUARTERS, quarter_of, quarters_in
from nextevent.timelines.timeline import Forecast

_EDGES = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
_LIFE_TABLE_ERRORS = 1.96


class Band(Struct, array_like=True):
    """Stored as it stands. Those of several partitions add up."""

    predicted: float = 0.0
    """The sum of the risks."""
    onsets: list[int] = field(default_factory=lambda: [0] * QUARTERS)
    followed: list[int] = field(default_factory=lambda: [0] * (QUARTERS + 1))
    came: Mean = field(default_factory=Mean)
    """The share of the windows that have had their onset, by patient."""


def band_key(number: int) -> int:
    return figure_key("band", str(number))


def _number_for(risk: float) -> int:
    return bisect_right(_EDGES[1:-1], risk)


def _band_for(bands: dict[int, Band], risk: float) -> Band:
    return bands.setdefault(_number_for(risk), Band())


def start(bands: dict[int, Band], forecast: Forecast, parts: Parts) -> None:
    """`parts` are the patient's."""
    for risk in forecast.risks.values():
        band = _band_for(bands, risk)
        band.predicted += risk
        band.followed[forecast.follow_up] += 1
        band.came.count(0.0, parts, band_key(_number_for(risk)))


def follow(
    bands: dict[int, Band], forecast: Forecast, item: str, time: int, horizon: int, parts: Parts
) -> None:
    """The patient's latest event has come."""
    delay = time - forecast.start
    if item in forecast.risks and 0 < delay <= horizon:
        risk = forecast.risks.pop(item)
        band = _band_for(bands, risk)
        band.followed[forecast.follow_up] -= 1
        band.onsets[quarter_of(delay, horizon)] += 1
        # A forecast of format 2 was started without a part.
        if (key := band_key(_number_for(risk))) in parts:
            band.came.count(1.0, parts, key, baskets=0)
    follow_up = max(forecast.follow_up, quarters_in(delay, horizon))
    for risk in forecast.risks.values():
        band = _band_for(bands, risk)
        band.followed[forecast.follow_up] -= 1
        band.followed[follow_up] += 1
    forecast.follow_up = follow_up
    if delay > horizon:
        forecast.risks = {}


def risk_bands(bands: Mapping[int, Band]) -> list[RiskBand]:
    found = []
    for number, band in sorted(bands.items()):
        predictions = sum(band.onsets) + sum(band.followed)
        # After a restore, a partition may only have moved windows that another one holds.
        if predictions and min(band.followed) >= 0:
            observed = life_table(band.onsets, band.followed)
            limits = _limits(observed, band.came) if band.came.baskets == predictions else None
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
