"""How long ago each of a subject's baskets was, for models that read time.

A basket is undated if it has no time, or one well after the list's. It is then placed by its
neighbours, so that it leaves the other baskets' days as they are.
"""

import numpy as np

from nextevent.baskets.history import DAY, History
from nextevent.kernels.arrays import Floats

_USUAL_GAP_DAYS = 7.0
# Clocks and time zones that disagree can put a basket this far after the list.
_MOST_DAYS_AHEAD = 1.0


def days_ago(history: History, now: int | None) -> tuple[Floats, Floats]:
    """By basket: the days since it, and its date, which is NaN where those days are a guess.

    Without times, baskets are a week apart. Without `now`, the subject's usual gap is over.
    """
    days = dates = history.days
    if not len(dates):
        return days, dates
    today = np.inf if now is None else now / DAY
    # The maximum is NaN if any is, so one comparison finds both kinds of undated basket.
    if not (latest := dates.max()) <= today + _MOST_DAYS_AHEAD:
        dates = np.where(dates <= today + _MOST_DAYS_AHEAD, dates, np.nan)
        (dated,) = np.nonzero(dates == dates)
        if not len(dated):
            return np.arange(len(dates), 0, -1, dtype=np.float64) * _USUAL_GAP_DAYS, dates
        days = _filled_in(dates[dated], dated, len(dates), today)
        latest = days.max()
    if now is not None:
        return np.maximum(today - days, 0), dates
    return latest + _mean_gap(days, len(days) - 1) - days, dates


def _mean_gap(days: Floats, gaps: int) -> float:
    return float(days.max() - days.min()) / gaps if gaps else _USUAL_GAP_DAYS


def _filled_in(known: Floats, places: np.ndarray, baskets: int, today: float) -> Floats:
    """Evenly between dated baskets. Beyond them, at the usual gap, but all before today."""
    gap = _mean_gap(known, places[-1] - places[0])
    before = known[0] - gap * (places[0] + 1)
    after = min(today, known[-1] + gap * (baskets - places[-1]))
    days: Floats = np.interp(np.arange(baskets), [-1, *places, baskets], [before, *known, after])
    return days
