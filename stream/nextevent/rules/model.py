"""Every model is one formula, (#(a and b) + K p) / (#a + K), with different numbers."""

from fractions import Fraction
from typing import NamedTuple

from nextevent.kernels.jit import part
from nextevent.rules.population import SHRINKAGE
from nextevent.settings import Settings

NO_PRIOR, COLLABORATIVE, REVENUE, RECENCY = range(4)
_PRIORS = {"none": NO_PRIOR, "collaborative": COLLABORATIVE, "revenue": REVENUE, "recency": RECENCY}
_EVERY_BASKET = 2**40
_ABOVE_ZERO = 5e-324


class Model(NamedTuple):
    k_above: float
    k_below: float
    """K is held as a fraction: see `score`."""
    theta: int
    top: int
    floor: float
    prior: int
    fills: bool
    """The prior only fills the places that the subject's own items leave."""
    strength: float
    window: int
    half_life: float
    directed: bool
    max_left: int
    frequent: int
    partners: int
    shrinkage: float
    """A population rule is worth #(a and b) / (#a + this)."""
    least: int
    """A population count below this is as if it were 0."""
    counts_patients: bool
    blends: bool

    @classmethod
    def of(cls, settings: Settings) -> "Model":
        assert settings.ranking.k != "auto"
        adjusts = settings.ranking.model not in ("min-support", "support")
        k = Fraction(str(settings.ranking.k) if adjusts else 0).limit_denominator(10**15)
        prior = (
            _PRIORS[settings.ranking.prior]
            if adjusts or settings.ranking.prior == "collaborative"
            else NO_PRIOR
        )
        return cls(
            k_above=float(k.numerator),
            k_below=float(k.denominator),
            theta=settings.ranking.theta if settings.ranking.model == "min-support" else 0,
            top=settings.ranking.top,
            floor=max(_ABOVE_ZERO, settings.ranking.min_score),
            prior=prior,
            fills=not adjusts,
            strength=float(settings.ranking.revenue_strength),
            window=settings.ranking.recency_window if prior == RECENCY else _EVERY_BASKET,
            half_life=float(settings.ranking.half_life or 0),
            directed=settings.ranking.directed,
            max_left=0 if settings.ranking.model == "support" else settings.ranking.max_left,
            frequent=settings.ranking.frequent,
            partners=settings.ranking.max_partners,
            # A timeline has no rules of its own, so K applies to the population's.
            shrinkage=float(k if settings.subjects.is_timeline else SHRINKAGE),
            least=settings.subjects.least_backing,
            counts_patients=settings.subjects.profile == "clinical",
            blends=settings.ranking.model == "blend",
        )


@part
def score(model: Model, together: float, support: float, above: float, below: float) -> float:
    """(#(a and b) + K p) / (#a + K), where p = above / below. With #a = 0 it is p.

    Whole numbers meet in a single division, so scores that are equal as fractions are equal as
    floats, and rounding never decides a tie.
    """
    if support == 0:
        return above / below
    evidence = together * model.k_below * below + model.k_above * above
    return evidence / ((support * model.k_below + model.k_above) * below)


@part
def weight_at(model: Model, age: int) -> float:
    """What a basket adds to a count: 2^(-age / half-life). The latest has age 0."""
    return 2.0 ** (-age / model.half_life) if model.half_life else 1.0
