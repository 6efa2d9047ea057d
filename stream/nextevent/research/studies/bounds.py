"""The generalisation bounds of Rudin et al., with corrections where a published form fails.

Each holds with probability 1 - delta, for baskets drawn independently from one distribution. A
theorem takes its conditions for granted, such as K > 0: `nextevent bound` checks them.
"""

import math
from collections.abc import Callable

import numpy as np
from msgspec import Struct

from nextevent.kernels.arrays import Floats
from nextevent.research.classify.max_score import vc_slack
from nextevent.research.studies.statistics import log_gamma

# Binomial weights beyond this many standard deviations are exactly 0 as floats.
_REACH = 40


class BoundInputs(Struct, frozen=True):
    """The paper's symbols. Each theorem reads only some of them."""

    m: int
    """The number of training baskets."""
    left_sides: int = 1
    """|A|, the number of left sides allowed."""
    p: float = 1.0
    """A least probability. Each theorem says of what."""
    k: float = 0.0
    reference_k: float = 0.0
    """K_r, the K by which the loss measures margins."""
    theta: int = 1
    gamma: float = 1.0
    delta: float = 0.05
    error: float = 0.0
    """The empirical error or loss that the slack is added to."""

    def bound(
        self, name: str, slack: float, note: str, beta: float | None = None, holds: bool = True
    ) -> "Bound":
        total = self.error + slack
        return Bound(name, beta, slack, total, vacuous=total >= 1, guarantee=holds, note=note)

    def by_stability(self, name: str, beta: float, note: str, holds: bool = True) -> "Bound":
        """From pointwise hypothesis stability: slack = sqrt((1 / 2m + 6 beta) / delta)."""
        slack = math.sqrt((1 / (2 * self.m) + 6 * beta) / self.delta)
        return self.bound(name, slack, note, beta, holds)


class Bound(Struct, frozen=True):
    name: str
    beta: float | None
    """The stability: how far one basket can move the loss."""
    slack: float
    bound: float
    vacuous: bool
    guarantee: bool
    """False for an approximation, or a published form whose proof fails."""
    note: str


def _expected(inputs: BoundInputs, function: Callable[[Floats], Floats]) -> float:
    """The mean of function(z), where z is binomial: m - 1 draws of chance p."""
    n = inputs.m - 1
    p = inputs.p
    reach = _REACH * math.sqrt(n * p * (1 - p)) + 500
    z = np.arange(max(0, int(n * p - reach)), min(n, int(n * p + reach)) + 1.0)
    if p == 1:
        z = z[-1:]
        weights = np.ones(1)
    else:
        logs = z * math.log(p / (1 - p)) - log_gamma(z + 1) - log_gamma(n - z + 1)
        weights = np.exp(logs - logs.max())
    with np.errstate(divide="ignore"):
        return float(np.average(function(z[weights > 0]), weights=weights[weights > 0]))


def vc_bounds(inputs: BoundInputs) -> list[Bound]:
    """For every max-score classifier over these left sides at once."""
    m = inputs.m
    sides = inputs.left_sides
    slack = vc_slack(m, sides, inputs.error, inputs.delta)
    log_count = math.lgamma(sides + 1) + sides * math.log(2)
    counted = math.sqrt((math.log(2) + log_count - math.log(inputs.delta)) / (2 * m))
    corrected = "Corrected: there are up to |A|! 2^|A| classifiers, not 2^|A|, as order matters."
    return [
        inputs.bound("Corollary 2", slack, "From the VC dimension, which is |A|."),
        inputs.bound("Note 3", counted, corrected),
    ]


def large_sample_bounds(inputs: BoundInputs) -> list[Bound]:
    """Adjusted confidence. p is the least probability of a left side."""
    m = inputs.m
    k = inputs.k
    k_r = inputs.reference_k
    gamma = inputs.gamma
    gap = abs(k_r - k)
    mean = (m - 1) * inputs.p

    def moved(n: Floats) -> Floats:
        return 1 / (n + k) + (gap * (m / (m + k) + 1 / (n + k)) / (n + k_r) if gap else 0)

    exact = inputs.left_sides * _expected(inputs, lambda z: np.minimum(1, 2 * moved(z) / gamma))
    lead = 2 * inputs.left_sides / gamma * (1 / (mean + k) + gap * m / (m + k) / (mean + k_r))
    name = "Theorem 3" if k or k_r else "Corollary 4"
    published = "The published form, less O(1/m²)."
    return [
        inputs.by_stability(name, exact, "Corrected: exact, with no O(1/m²) term."),
        inputs.by_stability(f"{name}, leading term", lead, published, holds=False),
    ]


def min_support_bounds(inputs: BoundInputs) -> list[Bound]:
    """By uniform stability: slack = 2 beta + (4m beta + 1) sqrt(-ln delta / 2m)."""
    m = inputs.m
    theta = inputs.theta
    k_r = inputs.reference_k
    beta = 2 / inputs.gamma * (1 / theta + k_r * (1 + 1 / theta) / (theta + k_r))
    slack = 2 * beta + (4 * m * beta + 1) * math.sqrt(-math.log(inputs.delta) / (2 * m))
    note = "The published formula. Its proof misses that a rule can fall below theta."
    return [inputs.bound("Theorem 5" if k_r else "Corollary 6", slack, note, beta, holds=False)]


def small_sample_bounds(inputs: BoundInputs, sequences: bool) -> list[Bound]:
    """p is the least probability of an item or, for classification, that of the rarer label."""
    m = inputs.m
    k = inputs.k
    k_r = inputs.reference_k
    gamma = inputs.gamma
    p = inputs.p
    name = "Theorem 8" if sequences else "Theorem 7"
    gap = abs(k_r - k)
    offset = 1 if sequences else 0

    def moved(z: Floats) -> Floats:
        own = (1 - z / (m + k)) / k
        denominator = k * z / (m + k - z - offset) + k_r
        return own + (gap * (m / (m + k) + own) / denominator if gap else 0)

    beta = math.inf if not k_r and p < 1 else 2 / gamma * _expected(inputs, moved)
    capped = 2 * _expected(inputs, lambda z: np.minimum(1, moved(z) / gamma))
    what = "Bounds the new gamma loss, and so no error rate." if sequences else "As published."
    bounds = [
        inputs.by_stability(name, beta, what),
        inputs.by_stability(f"{name}, capped", capped, "Corrected: finite when K_r is 0."),
    ]
    if sequences and p < 1:
        rough = 2 / gamma * ((1 - (m - 1) * p / (m + k)) / k + gap / (k * p / (1 - p) + k_r))
        note = "For m >> K >> 0."
        bounds.append(inputs.by_stability(f"{name}, approximate", rough, note, holds=False))
    return bounds


THEOREMS: dict[str, Callable[[BoundInputs], list[Bound]]] = {
    "vc": vc_bounds,
    "large-sample": large_sample_bounds,
    "min-support": min_support_bounds,
    "classification": lambda inputs: small_sample_bounds(inputs, sequences=False),
    "sequences": lambda inputs: small_sample_bounds(inputs, sequences=True),
}
