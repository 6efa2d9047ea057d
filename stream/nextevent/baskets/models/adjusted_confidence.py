"""Adjusted confidence, the paper's model: a rule a -> b scores (#(a and b) + K p) / (#a + K).

p is the prior. K = 0 is plain confidence, and a larger K trusts rare rules less. The method is that
of Rudin, Letham, Kogan and Madigan.

>>> from nextevent import Predictor
>>> predictor = Predictor(k=1, prior="none")
>>> predictor.learn("ann", ["salsa", "chips"])
>>> predictor.recommend("ann", ["salsa"])[0].score
0.5
"""

from fractions import Fraction
from typing import NamedTuple, Self

from nextevent.baskets.models.rules.formula import ScoringRule
from nextevent.baskets.models.rules.model import RuleModel
from nextevent.settings import ModelSettings


class AdjustedConfidenceFormula(NamedTuple):
    k_numerator: float
    k_denominator: float

    @classmethod
    def with_k(cls, k: float) -> Self:
        exact = Fraction(str(k)).limit_denominator(10**15)
        return cls(float(exact.numerator), float(exact.denominator))

    def score(self, together: float, support: float, numerator: float, denominator: float) -> float:
        """K and p are fractions of whole numbers, which meet in a single division.

        So scores that are equal as fractions are equal as floats, and rounding never decides a tie.
        """
        if support == 0:
            return numerator / denominator
        evidence = together * self.k_denominator * denominator + self.k_numerator * numerator
        return evidence / ((support * self.k_denominator + self.k_numerator) * denominator)


CONFIDENCE = AdjustedConfidenceFormula.with_k(0)
"""#(a and b) / #a."""


class AdjustedConfidence(RuleModel):
    has_k = True

    @staticmethod
    def rule_for(settings: ModelSettings) -> ScoringRule:
        formula = AdjustedConfidenceFormula.with_k(settings.fixed_k)
        return ScoringRule(formula, prior_weight=settings.fixed_k)
