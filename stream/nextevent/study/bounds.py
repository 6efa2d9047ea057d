"""The generalisation bounds of Rudin et al., with corrections where a published form fails.

Each holds with probability 1 - delta, for baskets drawn independently from one distribution.
"""

import math
from collections.abc import Callable

import numpy as np
from msgspec import Struct

from nextevent.classify.max_score import vc_slack
from nextevent.errors import InputError
from nextevent.kernels.arrays import Floats
from nextevent.study.statistics import log_gamma

# Binomial weights beyond this many standard deviations are exactly 0 as floats.
_REACH = 40


class Problem(Struct, frozen=True, kw_only=True):
    m: int
    left_sides: int = 1
    p: float = 1.0
    k: float = 0.0
    reference_k: float = 0.0
    theta: int = 1
    gamma: float = 1.0
    delta: float = 0.05
    error: float = 0.0
    """The empirical error or loss that the slack is added to."""


class Bound(Struct, frozen=True):
    name: str
    beta: float | None
    slack: float
    bound: float
    vacuous: bool
    guarantee: bool
    note: str


def _bound(
    problem: Problem, name: str, beta: float | None, slack: float, guarantee: bool, note: str
) -> Bound:
    total = problem.error + slack
    return Bound(name, beta, slack, total, total >= 1, guarantee, note)


def _stability(problem: Problem, name: str, beta: float, guarantee: bool, note: str) -> Bound:
    slack = math.sqrt((1 / (2 * problem.m) + 6 * beta) / problem.delta)
    return _bound(problem, name, beta, slack, guarantee, note)


def _expected(problem: Problem, function: Callable[[Floats], Floats]) -> float:
    """The mean of function(z), where z is binomial: m - 1 draws of chance p."""
    n, p = problem.m - 1, problem.p
    reach = _REACH * math.sqrt(n * p * (1 - p)) + 500
    z = np.arange(max(0, int(n * p - reach)), min(n, int(n * p + reach)) + 1.0)
    if p == 1:
        z, weights = z[-1:], np.ones(1)
    else:
        logs = z * math.log(p / (1 - p)) - log_gamma(z + 1) - log_gamma(n - z + 1)
        weights = np.exp(logs - logs.max())
    with np.errstate(divide="ignore"):
        return float(np.average(function(z[weights > 0]), weights=weights[weights > 0]))


def vc_bounds(problem: Problem) -> list[Bound]:
    """For every max-score classifier over these left sides at once."""
    m, sides, error = problem.m, problem.left_sides, problem.error
    slack = vc_slack(m, sides, error, problem.delta)
    log_count = math.lgamma(sides + 1) + sides * math.log(2)
    counted = math.sqrt((math.log(2) + log_count - math.log(problem.delta)) / (2 * m))
    corrected = "Corrected: there are up to |A|! 2^|A| classifiers, not 2^|A|, as order matters."
    return [
        _bound(problem, "Corollary 2", None, slack, True, "From the VC dimension, which is |A|."),
        _bound(problem, "Note 3", None, counted, True, corrected),
    ]


def large_sample_bounds(problem: Problem) -> list[Bound]:
    """Adjusted confidence. p is the least probability of a left side."""
    m, k, k_r, gamma = problem.m, problem.k, problem.reference_k, problem.gamma
    if m < 2:
        raise InputError("Theorem 3 needs at least 2 baskets. Raise --m.")
    gap, mean = abs(k_r - k), (m - 1) * problem.p

    def moved(n: Floats) -> Floats:
        return 1 / (n + k) + (gap * (m / (m + k) + 1 / (n + k)) / (n + k_r) if gap else 0)

    exact = problem.left_sides * _expected(problem, lambda z: np.minimum(1, 2 * moved(z) / gamma))
    lead = 2 * problem.left_sides / gamma * (1 / (mean + k) + gap * m / (m + k) / (mean + k_r))
    name = "Theorem 3" if k or k_r else "Corollary 4"
    return [
        _stability(problem, name, exact, True, "Corrected: exact, with no O(1/m²) term."),
        _stability(
            problem, f"{name}, leading term", lead, False, "The published form, less O(1/m²)."
        ),
    ]


def min_support_bounds(problem: Problem) -> list[Bound]:
    m, theta, k_r = problem.m, problem.theta, problem.reference_k
    if theta >= m:
        raise InputError("Theorem 5 needs theta below m. Lower --theta.")
    beta = 2 / problem.gamma * (1 / theta + k_r * (1 + 1 / theta) / (theta + k_r))
    slack = 2 * beta + (4 * m * beta + 1) * math.sqrt(-math.log(problem.delta) / (2 * m))
    note = "The published formula. Its proof misses that a rule can fall below theta."
    return [_bound(problem, "Theorem 5" if k_r else "Corollary 6", beta, slack, False, note)]


def small_sample_bounds(problem: Problem, sequences: bool) -> list[Bound]:
    """p is the least probability of an item or, for classification, that of the rarer label."""
    m, k, k_r, gamma, p = problem.m, problem.k, problem.reference_k, problem.gamma, problem.p
    name, gap = "Theorem 8" if sequences else "Theorem 7", abs(k_r - k)
    if k <= 0:
        raise InputError(f"{name} needs K above 0. Raise --k.")

    def moved(z: Floats) -> Floats:
        own = (1 - z / (m + k)) / k
        below = k * z / (m + k - z - sequences) + k_r
        return own + (gap * (m / (m + k) + own) / below if gap else 0)

    beta = math.inf if not k_r and p < 1 else 2 / gamma * _expected(problem, moved)
    capped = 2 * _expected(problem, lambda z: np.minimum(1, moved(z) / gamma))
    what = "Bounds the new gamma loss, and so no error rate." if sequences else "As published."
    bounds = [
        _stability(problem, name, beta, True, what),
        _stability(problem, f"{name}, capped", capped, True, "Corrected: finite when K_r is 0."),
    ]
    if sequences and p < 1:
        rough = 2 / gamma * ((1 - (m - 1) * p / (m + k)) / k + gap / (k * p / (1 - p) + k_r))
        bounds.append(_stability(problem, f"{name}, approximate", rough, False, "For m >> K >> 0."))
    return bounds


THEOREMS: dict[str, Callable[[Problem], list[Bound]]] = {
    "vc": vc_bounds,
    "large-sample": large_sample_bounds,
    "min-support": min_support_bounds,
    "classification": lambda problem: small_sample_bounds(problem, sequences=False),
    "sequences": lambda problem: small_sample_bounds(problem, sequences=True),
}
