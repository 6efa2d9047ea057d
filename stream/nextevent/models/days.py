"""How long ago each of a subject's baskets was, for models that read time."""

import math

import numpy as np

from nextevent.kernels.arrays import Floats
from nextevent.subjects.history import DAY, History

_USUAL_GAP_DAYS = 7.0


def days_ago(history: History, now: int | None) -> tuple[Floats, bool]:
    """By basket, and whether that is known.

    Without times, baskets are a week apart. Without `now`, the subject's usual gap is over.
    """
    days = history.days
    if not len(days) or math.isnan(latest := days.max()):
        return np.arange(_USUAL_GAP_DAYS * len(days), 0, -_USUAL_GAP_DAYS, dtype=np.float64), False
    if now is not None:
        return np.maximum(now / DAY - days, 0), True
    gap = (latest - days.min()) / (len(days) - 1) if len(days) > 1 else _USUAL_GAP_DAYS
    return latest + gap - days, False
