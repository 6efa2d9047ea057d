"""Confidence with a minimum support: a rule a -> b scores #(a and b) / #a, if #a is at least theta.

This is the classic way to distrust rare rules, which adjusted confidence improves on.

>>> from nextevent import Predictor
>>> predictor = Predictor(model="min-support", theta=2, prior="none")
>>> predictor.learn("ann", ["salsa", "chips"])
>>> predictor.recommend("ann", ["salsa"])
[]
"""

from nextevent.baskets.models.adjusted_confidence import CONFIDENCE
from nextevent.baskets.models.rules.formula import ScoringRule
from nextevent.baskets.models.rules.model import RuleModel
from nextevent.settings import ModelSettings


class MinSupport(RuleModel):
    @staticmethod
    def rule_for(settings: ModelSettings) -> ScoringRule:
        return ScoringRule(CONFIDENCE, least_support=settings.theta)
