"""Follows the risks of a patient's list against what then comes, for the calibration.

One list of a patient is followed at a time, for the length of the horizon, so no event is counted
against two forecasts. Each of its items is a window in its band's life table, and moves along that
as the patient's record grows.
"""

from nextevent.core.accuracy.calibration import Band, band_for, band_key, number_for
from nextevent.core.subjects.sums import Parts
from nextevent.timelines.statistics import quarter_of, quarters_in
from nextevent.timelines.timeline import Forecast


def start(bands: dict[int, Band], forecast: Forecast, parts: Parts) -> None:
    """`parts` are the patient's."""
    for risk in forecast.risks.values():
        band = band_for(bands, risk)
        band.predicted += risk
        band.followed[forecast.follow_up] += 1
        band.came.count(0.0, parts, band_key(number_for(risk)))


def follow(
    bands: dict[int, Band], forecast: Forecast, item: str, time: int, horizon: int, parts: Parts
) -> None:
    """The patient's latest event has come."""
    delay = time - forecast.start
    if item in forecast.risks and 0 < delay <= horizon:
        risk = forecast.risks.pop(item)
        band = band_for(bands, risk)
        band.followed[forecast.follow_up] -= 1
        band.onsets[quarter_of(delay, horizon)] += 1
        # A forecast may be older than the patient's parts.
        if (key := band_key(number_for(risk))) in parts:
            band.came.count(1.0, parts, key, baskets=0)
    follow_up = max(forecast.follow_up, quarters_in(delay, horizon))
    for risk in forecast.risks.values():
        band = band_for(bands, risk)
        band.followed[forecast.follow_up] -= 1
        band.followed[follow_up] += 1
    forecast.follow_up = follow_up
    if delay > horizon:
        forecast.risks = {}
