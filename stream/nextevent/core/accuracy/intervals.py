"""95% intervals that are over subjects, and that hold however often they are looked at.

Each is a *confidence sequence*: the chance that it ever misses the truth, over all looks together,
is 5%. That takes three standard errors or more, where a single planned look takes two. The boundary
is Robbins's normal mixture, used with an estimated variance as in Waudby-Smith and others,
"Time-uniform central limit theory and asymptotic confidence sequences" (2021).

Every interval comes from sums over subjects, which add up across partitions. There is none where
the subjects are too few, or where a few of them hold most of the data.
"""

import math
from typing import NamedTuple, TypeAlias

Limits: TypeAlias = tuple[float, float]

FEW_SUBJECTS = 30
# Intervals are tightest, in standard errors, at about ten times so many observations.
_SCALE = 300
# Near 1, a few subjects could account for the whole figure, and its interval says nothing.
_MOST_DOUBT = 0.75
# Found by simulation: enough for a Pareto tail of index 1.5, which has no finite variance.
_SKEW = 6


def standard_errors(observations: int, error_rate: float = 0.05) -> float:
    """How many make a margin: sqrt((1 + m/n) ln((1 + n/m) / error_rate^2)), for a scale of m.

    >>> [round(standard_errors(n), 1) for n in (100, 3_000, 1_000_000)]
    [5.0, 3.0, 3.8]
    """
    growth = 1 + observations / _SCALE
    return math.sqrt(growth / (growth - 1) * math.log(growth / error_rate**2))


class Ratio(NamedTuple):
    """sum(s) / sum(n), where each subject has n observations whose values add up to s."""

    subjects: int
    n: float
    s: float
    n_squares: float
    s_squares: float
    products: float

    def scatter(self) -> float:
        """sum((s - ratio * n)^2), which is the ratio's variance times sum(n)^2."""
        ratio = self.s / self.n
        return max(0.0, self.s_squares - 2 * ratio * self.products + ratio**2 * self.n_squares)

    def limits(self) -> Limits | None:
        """The r for which sum(s - r n)^2 <= z^2 (1 + sum((s - r n)^2)), as in Fieller's method.

        The scatter is taken about each r, and not about the estimate, which a heavy subject pulls
        towards itself and so hides its own scatter. The 1 is one observation gone the other way:
        it keeps data with no scatter so far from passing for certain.
        """
        if self.subjects < FEW_SUBJECTS or self.n < 1:
            return None
        z_squared = standard_errors(round(self.n)) ** 2
        doubt = z_squared * self.n_squares / self.n**2
        if doubt > _MOST_DOUBT:
            return None
        # With r = ratio + d, the condition is a d^2 + 2 b d - c <= 0.
        ratio = self.s / self.n
        a = self.n**2 * (1 - doubt)
        b = z_squared * (self.products - ratio * self.n_squares)
        c = z_squared * (1 + self.scatter())
        root = math.sqrt(b * b + a * c)
        return ratio - (b + root) / a, ratio - (b - root) / a


def limits_of_amount(mean: float, variance: float, observations: int) -> Limits | None:
    """For a mean of amounts, such as what subjects spend. `variance` is that of the mean.

    A sample that has missed the big spenders has both too low a mean and too low a variance. So the
    upper limit has a further term for skew, which fades faster than the margin does.
    """
    margin = standard_errors(observations) * math.sqrt(variance)
    if not 0 < margin <= _MOST_DOUBT * mean:
        return None
    return mean - margin, mean + margin + _SKEW * margin**2 / mean
