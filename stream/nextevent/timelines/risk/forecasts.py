"""Compares the risks of a list with what then came, once the horizon has passed.

One list of a patient is followed at a time, so no event counts against two. It is chosen when it is
made, and judged by the clock, so a patient who never returns counts like any other.
"""

from typing import NamedTuple

from nextevent.core.accuracy.calibration import Band, band_for, band_key, number_for
from nextevent.core.accuracy.life_table import QUARTERS
from nextevent.core.subjects.sums import Parts
from nextevent.timelines.risk.windows import Windows
from nextevent.timelines.timeline import Forecast, Timeline


class Course(NamedTuple):
    """One prediction's part of a life table, by quarter of the horizon."""

    exposed: list[float]
    onsets: list[float]
    ends: list[float]


def course_of(timeline: Timeline, start: int, first: int | None, windows: Windows) -> Course | None:
    """Of an outcome that first occurred at that time. None if the patient was never at risk."""
    window = windows.window(timeline, start, start + windows.horizon)
    followed, _, end_bin, _ = window.fate
    if not followed or (first is not None and first <= start):
        return None
    onset = None
    if first is not None and first <= window.until:
        onset = windows.bin_of(first - start)
        followed, end_bin = 2 * onset + 2, None
    return Course(
        [min(2, max(0, followed - 2 * quarter)) / 2 for quarter in range(QUARTERS)],
        [float(quarter == onset) for quarter in range(QUARTERS)],
        [float(quarter == end_bin) for quarter in range(QUARTERS)],
    )


def count(
    bands: dict[int, Band], forecast: Forecast, timeline: Timeline, windows: Windows, parts: Parts
) -> None:
    """`parts` are the patient's."""
    for item, risk in forecast.risks.items():
        if course := course_of(timeline, forecast.start, timeline.first_time(item), windows):
            band = band_for(bands, risk)
            band.predicted += risk
            band.came.count(sum(course.onsets), parts, band_key(number_for(risk)))
            for total, own in zip((band.exposed, band.onsets, band.ends), course, strict=True):
                total[:] = map(sum, zip(total, own, strict=True))
