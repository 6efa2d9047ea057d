"""The models of timelines that score an item by its best rule.

Only those at risk count. Here all who had a without b went on to b, so that rule is 10 of 10,
which is shown as it is only with no floor:

>>> from nextevent import Predictor
>>> predictor = Predictor(profile="clinical", min_subjects=1)
>>> for patient, timeline in enumerate(["ab"] * 10 + ["ba"] * 30 + ["c"] * 60):
...     for item in timeline:
...         predictor.learn(patient, [item])
>>> first = predictor.recommend("new", ["a"])[0]
>>> first.item, first.because.together, first.because.support
('b', 10, 10)
"""

from nextevent.settings import ModelSettings
from nextevent.timelines.models.model import TimelineModel


class AtRiskConfidence(TimelineModel):
    has_k = True

    def k_for(self, settings: ModelSettings) -> float:
        return settings.fixed_k


class Commonest(TimelineModel):
    """The commonest events that the patient has not had. The baseline."""

    has_left_sides = False

    def k_for(self, settings: ModelSettings) -> float:
        return 0.0
