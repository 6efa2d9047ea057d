"""Predicted against observed risk, by band of predicted risk.

One list of a patient is followed at a time, for the length of the horizon, so no event is counted
against two forecasts. Each of its items is a window in its band's life table, and moves along that
as the patient's record grows. So a record that ends early is censored here too.
"""

from bisect import bisect_right
from collections.abc import Mapping

from msgspec import Struct, field

from nextevent.models.timelines.risk import life_table
from nextevent.population.statistics.horizon import QUARTERS, quarter_of, quarters_in
from nextevent.records import RiskBand
from nextevent.subjects.timeline import Forecast

_EDGES = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)


class Band(Struct, array_like=True):
    """Stored as it stands. Those of several partitions add up."""

    predicted: float = 0.0
    """The sum of the risks."""
    onsets: list[int] = field(default_factory=lambda: [0] * QUARTERS)
    followed: list[int] = field(default_factory=lambda: [0] * (QUARTERS + 1))


def _band_for(bands: dict[int, Band], risk: float) -> Band:
    return bands.setdefault(bisect_right(_EDGES[1:-1], risk), Band())


def start(bands: dict[int, Band], forecast: Forecast) -> None:
    for risk in forecast.risks.values():
        band = _band_for(bands, risk)
        band.predicted += risk
        band.followed[forecast.follow_up] += 1


def follow(bands: dict[int, Band], forecast: Forecast, item: str, time: int, horizon: int) -> None:
    """The patient's latest event has come."""
    delay = time - forecast.start
    if item in forecast.risks and 0 < delay <= horizon:
        band = _band_for(bands, forecast.risks.pop(item))
        band.followed[forecast.follow_up] -= 1
        band.onsets[quarter_of(delay, horizon)] += 1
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
        found.append(
            RiskBand(
                _EDGES[number],
                _EDGES[number + 1],
                predictions,
                band.predicted / predictions,
                *life_table(band.onsets, band.followed),
            )
        )
    return found
