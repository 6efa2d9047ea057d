"""The two special functions that the studies need: ln Gamma, and the tail of Student's t.

They are written here because SciPy would be too much to install for two functions.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from nextevent.kernels.arrays import Floats


def log_gamma(values: ArrayLike) -> Floats:
    """ln Gamma of each value. Counts repeat, so each distinct one is worked out once."""
    distinct, places = np.unique(values, return_inverse=True)
    return np.array(list(map(math.lgamma, distinct.tolist())))[places]


def student_t_tail(t: float, freedom: int) -> float:
    """P(T > t) for t >= 0. With T = sqrt(freedom) tan(x), x has density cos(x)^(freedom - 1).

    >>> round(student_t_tail(2.228, 10), 3)
    0.025
    """

    def area_from(start: float) -> float:
        angles = np.linspace(start, math.pi / 2, 20_001)
        return float(np.trapezoid(np.cos(angles) ** (freedom - 1), angles))

    return area_from(math.atan(t / math.sqrt(freedom))) / (2 * area_from(0))
