"""`--model blend` on timelines: a softmax over a few features, whose weights are learned online.

An item's score is its share of the softmax, among the candidates: those with the best rules. The
weights take one step on the log loss of each moment's first occurrences. With a horizon the
log of the item's risk is a feature too, and only moments within the horizon are learned from.
"""

import numpy as np

from nextevent.core.models.model import Environment
from nextevent.core.models.weights import Weights, contributions
from nextevent.kernels.arrays import Floats, Ints, Records
from nextevent.kernels.jit import Pinned
from nextevent.settings import ModelSettings
from nextevent.timelines import statistics
from nextevent.timelines.models.best_rules import Evidence
from nextevent.timelines.models.explaining import explain
from nextevent.timelines.models.features import set_features
from nextevent.timelines.models.model import TimelineModel
from nextevent.timelines.query import PatientQuery

_FIRST_WEIGHTS = {"hazard": 1.0, "next": 1.0, "together": 0.5, "same time": 0.0}
"""`features` has their formulas."""
_FIRST_WEIGHTS_WITH_RISK = dict.fromkeys(_FIRST_WEIGHTS, 0.0) | {"risk": 1.0}
_CANDIDATES = 200
# It only chooses among the rules that could explain an item.
_K = 5.0
_EXPLAIN = Pinned(explain)


def _softmax(logits: Floats) -> Floats:
    odds: Floats = np.exp(logits - logits.max(initial=-np.inf))
    return odds / float(odds.sum())


class TimelineBlend(TimelineModel):
    learns_into = "timelines"

    def k_for(self, settings: ModelSettings) -> float:
        return _K

    def __init__(self, settings: ModelSettings, environment: Environment) -> None:
        super().__init__(settings, environment)
        self.statistics = [*self.statistics, statistics.RECENT]
        self.item_sums = [*self.item_sums, statistics.FOLLOWERS]
        first = _FIRST_WEIGHTS_WITH_RISK if environment.terms.has_horizon else _FIRST_WEIGHTS
        self._learned = environment.learned
        self._weights = self._learned.weights("timelines", Weights(first, rate=0.2, caution=10))

    def rescore(self, scores: Floats, query: PatientQuery) -> None:
        self._choose_candidates(scores, query)
        scores.fill(0)
        scores[self._candidates] = _softmax(self._weights.scores(self._features))

    def explain(self, rules: Records, chosen: Ints, evidence: Evidence) -> None:
        if not self._options.has_horizon:
            _EXPLAIN.call(rules, chosen, evidence, self._options)

    def learn(self, query: PatientQuery, outcome: Ints) -> None:
        rules, _ = self.best_rules(query)
        self._choose_candidates(rules["score"], query)
        came = (self._candidates == outcome[:, None]).any(axis=0)
        if came.any():
            self._weights.learn(self._features, lambda logits: came.sum() * _softmax(logits) - came)
            self._learned.note_basket()

    def contributions(self, item: int) -> dict[str, float]:
        """What each feature added to the item's log odds, against the candidates' mean."""
        place = self._candidates.tolist().index(item)
        return contributions(self._weights.names, self._weights.parts(self._features), place)

    def _choose_candidates(self, rule_scores: Floats, query: PatientQuery) -> None:
        """And work out their features. Both stand until the next call."""
        listable = np.flatnonzero(rule_scores)
        # Items' numbers differ from run to run, so they must decide no tie, nor the order of a sum.
        ranked = np.lexsort((self._vocabulary.row_hashes[listable], -rule_scores[listable]))
        candidates = listable[ranked[: max(_CANDIDATES, query.top)]].astype(np.int32)
        self._candidates = candidates
        self._features = np.zeros(len(candidates), self._weights.record)
        set_features(self._features, candidates, query, self._options.least_count, len(rule_scores))
        if self._options.has_horizon:
            self._features["risk"] = np.log(rule_scores[candidates])
