"""The subject's most frequent items, whatever is in the basket: b scores #b / m. The baseline.

That is the confidence of the rule with an empty left side, over the subject's m baskets.

>>> from nextevent import Predictor
>>> predictor = Predictor(model="support", prior="none")
>>> predictor.learn("ann", ["salsa", "chips"])
>>> predictor.learn("ann", ["chips"])
>>> [(entry.item, entry.score) for entry in predictor.recommend("ann")]
[('chips', 1.0), ('salsa', 0.5)]
"""

from nextevent.baskets.models.adjusted_confidence import CONFIDENCE
from nextevent.baskets.models.rules.formula import ScoringRule
from nextevent.baskets.models.rules.model import RuleModel
from nextevent.settings import ModelSettings


class Support(RuleModel):
    @staticmethod
    def rule_for(settings: ModelSettings) -> ScoringRule:
        return ScoringRule(CONFIDENCE, has_left_sides=False)
