"""The Bayesian score of a rule set (Wang, 2018), and corrected bounds on its optimum.

The score is a log prior, which favours few and short rules, plus a log likelihood, which needs only
the counts of true and false positives (tp, fp). No rows are seen here. docs/classify.md lists the
corrections.
"""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from math import lgamma, log
from typing import Any

import numpy as np

from nextevent.errors import SettingsError
from nextevent.kernels.arrays import Floats

TIED_ALPHA = 100
TIED_BETA = 1
_SLACK = 1e-9
"""Keeps rounding from tightening a bound."""
_COVERED = 0
_UNCOVERED = 1
"""The two rates of being right. The tied likelihood has only one."""
_TIED = 0


@dataclass(frozen=True)
class Priors:
    """Beta priors on the shares that are right, and Gamma priors on the counts' means."""

    alpha_covered: float = 100
    beta_covered: float = 1
    alpha_uncovered: float = 100
    beta_uncovered: float = 1
    alpha_rules: float = 1
    beta_rules: float = 100
    alpha_length: float = 1
    beta_length: float = 2

    def __post_init__(self) -> None:
        is_sparing = self.alpha_rules < self.beta_rules and self.alpha_length < self.beta_length
        if not (is_sparing and all(0 < value < math.inf for value in astuple(self))):
            raise SettingsError(
                "Every prior must be above 0, with alpha_rules below beta_rules and "
                "alpha_length below beta_length."
            )

    @property
    def of_rates(self) -> tuple[float, float, float, float]:
        return self.alpha_covered, self.beta_covered, self.alpha_uncovered, self.beta_uncovered


def _log_rising(start: float, most: int) -> Floats:
    """ln Gamma(start + n) - ln Gamma(start), for n up to `most`."""
    return np.append(0, np.log(start + np.arange(most)).cumsum())


def log_count(k: int, shape: float, rate: float) -> float:
    """The chance of a Poisson count whose mean is drawn from a Gamma."""
    ways = lgamma(k + shape) - lgamma(k + 1) - lgamma(shape)
    return ways + shape * log(rate / (rate + 1)) - k * log(rate + 1)


class Posterior:
    """The tied likelihood has one rate of being right, and so rewards accuracy."""

    def __init__(
        self, priors: Priors, theta: Sequence[float], positives: int, negatives: int, is_tied: bool
    ) -> None:
        self.priors = priors
        self.theta = theta
        self.is_tied = is_tied
        self.positives = positives
        self.negatives = negatives
        self._total_theta = sum(theta)
        a, b, a_un, b_un = priors.of_rates
        beta_priors = [(TIED_ALPHA, TIED_BETA)] if is_tied else [(a, b), (a_un, b_un)]
        self._rates = [
            [_log_rising(start, positives + negatives) for start in (alpha, beta, alpha + beta)]
            for alpha, beta in beta_priors
        ]

    def of_count(self, rules: int) -> float:
        """The log prior of having so many rules."""
        return log_count(rules, self.priors.alpha_rules, self.priors.beta_rules)

    def of_length(self, length: int) -> float:
        """A rule's log prior is this, and `of_items` for each of its features."""
        spread = lgamma(self._total_theta) - lgamma(length + self._total_theta)
        return log_count(length, self.priors.alpha_length, self.priors.beta_length) + spread

    def of_items(self, feature: int, items: int) -> float:
        """ln Gamma(items + theta) - ln Gamma(theta), with the feature's theta."""
        return lgamma(items + self.theta[feature]) - lgamma(self.theta[feature])

    def likelihood(self, tp: Any, fp: Any) -> Any:
        """Of counts, or of arrays of them."""
        tn = self.negatives - fp
        fn = self.positives - tp
        if self.is_tied:
            return self._of_rate(_TIED, tp + tn, fp + fn)
        return self._of_rate(_COVERED, tp, fp) + self._of_rate(_UNCOVERED, tn, fn)

    def chances(self, tp: int, fp: int) -> tuple[float, float]:
        """The posterior mean of the positive label's share, in covered and in uncovered rows."""
        a, b, a_un, b_un = self.priors.of_rates
        tn = self.negatives - fp
        fn = self.positives - tp
        return (tp + a) / (tp + fp + a + b), (fn + b_un) / (tn + fn + a_un + b_un)

    def _of_rate(self, rate: int, right: Any, wrong: Any) -> Any:
        """ln B(right + alpha, wrong + beta) - ln B(alpha, beta)."""
        of_right, of_wrong, of_both = self._rates[rate]
        return of_right[right] + of_wrong[wrong] - of_both[right + wrong]

    def best_likelihood(self) -> float:
        """It is convex, so the best is at a corner."""
        corners = ((tp, fp) for tp in (0, self.positives) for fp in (0, self.negatives))
        return float(max(self.likelihood(*corner) for corner in corners))

    def worst_factors(self) -> tuple[float, float]:
        """What uncovering one positive row, or one negative, can multiply the likelihood by."""
        positives = self.positives
        negatives = self.negatives
        rows = self.positives + self.negatives
        if self.is_tied:
            return TIED_BETA / (rows + TIED_ALPHA - 1), TIED_ALPHA / (rows + TIED_BETA - 1)
        a, b, a_un, b_un = self.priors.of_rates
        return (
            (positives + a + b - 1) / (positives + a - 1) * b_un / (negatives + a_un + b_un),
            (negatives + a + b - 1) / (negatives + b - 1) * a_un / (positives + a_un + b_un),
        )

    def omega(self) -> float:
        """Wang's Omega, from which follows the least that one more rule costs the prior."""
        alpha_m = self.priors.alpha_rules
        beta_m = self.priors.beta_rules
        alpha_l = self.priors.alpha_length
        beta_l = self.priors.beta_length
        lengths = (beta_l + 1) * (1 + 1 / beta_l) ** alpha_l / alpha_l
        return float((beta_m + 1) / alpha_m * lengths * self._total_theta / max(self.theta))

    def most_rules(self, best_score: float) -> int:
        """The optimum has no more, given any score that has been reached."""
        room = self.best_likelihood() + self.of_count(0) - best_score
        return math.floor(room / self._least_cost() + _SLACK)

    def least_support(self) -> int:
        """Each rule of the optimum covers at least so many rows."""
        if (worst := min(self.worst_factors())) >= 1:
            return 1
        return max(1, math.ceil(self._least_cost() / -log(worst) - _SLACK))

    def _least_cost(self) -> float:
        return log(self.omega() * min(1, self.priors.alpha_rules))
