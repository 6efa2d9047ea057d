"""Every model is one formula, #(a and b) / (#a + K) where #a >= theta, with different numbers."""

from fractions import Fraction
from typing import NamedTuple

from nextevent.rules.jit import kernel
from nextevent.settings import Settings


class Model(NamedTuple):
    """K is held as the fraction `k_above / k_below`: see `score`."""

    k_above: float
    k_below: float
    theta: int
    max_left: int
    top: int

    @classmethod
    def of(cls, settings: Settings) -> "Model":
        k = Fraction(str(settings.k) if settings.model == "adjusted-confidence" else 0)
        k = k.limit_denominator(10**15)
        theta = settings.theta if settings.model == "min-support" else 0
        max_left = 0 if settings.model == "support" else 1
        return cls(float(k.numerator), float(k.denominator), theta, max_left, settings.top)


@kernel
def score(model: Model, together: float, support: float) -> float:
    """#(a and b) / (#a + K).

    Whole numbers meet in a single division, so scores that are equal as fractions are equal as
    floats, and rounding never decides a tie.
    """
    return together * model.k_below / (support * model.k_below + model.k_above)
