"""`--model blend` on timelines: a softmax over a few features, whose weights are learned online.

An item's score is its share of the softmax, among the candidates: those with the best rules. The
weights take one AdaGrad step on the log loss of each moment's first occurrences. With a horizon the
log of the item's risk is a feature too, and only moments within the horizon are learned from.
"""

import numpy as np

from nextevent.core.models.model import Environment, Query
from nextevent.kernels.arrays import Floats, Ints, Records
from nextevent.kernels.jit import Pinned
from nextevent.settings import ModelSettings
from nextevent.timelines import statistics
from nextevent.timelines.models.best_rules import Evidence
from nextevent.timelines.models.explaining import explain
from nextevent.timelines.models.features import NAMES, features_of
from nextevent.timelines.models.model import TimelineModel

_FIRST_WEIGHTS = dict(zip(NAMES, (1.0, 1.0, 0.5, 0.0), strict=True))
_FIRST_WEIGHTS_WITH_RISK = dict.fromkeys(NAMES, 0.0) | {"risk": 1.0}
_RATE = 0.2
_FIRST_SQUARES = 10.0
_CANDIDATES = 200
# It only chooses among the rules that could explain an item.
_K = 5.0
_EXPLAIN = Pinned(explain)


class _Weights:
    def __init__(self, first: dict[str, float]) -> None:
        self.names = list(first)
        self.values = np.array(list(first.values()))
        self.squares = np.full(len(first), _FIRST_SQUARES)

    def step(self, gradient: Floats) -> None:
        self.squares += gradient**2
        self.values += _RATE * gradient / np.sqrt(self.squares)

    def stored_form(self) -> dict[str, tuple[float, float]]:
        pairs = zip(self.values.tolist(), self.squares.tolist(), strict=True)
        return dict(zip(self.names, pairs, strict=True))

    def mix_in(self, stored: dict[str, tuple[float, float]], share: float) -> None:
        for at, name in enumerate(self.names):
            for own, theirs in zip((self.values, self.squares), stored.get(name, ()), strict=False):
                own[at] = (1 - share) * own[at] + share * theirs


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
        self._weights = environment.learned.parameters("timelines", lambda: _Weights(first))

    def rescore(self, scores: Floats, query: Query) -> None:
        shares = self._shares(scores, query)
        scores.fill(0)
        scores[self._candidates] = shares

    def explain(self, rules: Records, chosen: Ints, evidence: Evidence) -> None:
        _EXPLAIN.call(rules, chosen, evidence, self._options)

    def learn(self, query: Query, outcome: Ints) -> None:
        rules, _ = self.best_rules(query)
        shares = self._shares(rules["score"], query)
        has_come = (self._candidates == outcome[:, None]).any(axis=0)
        if has_come.any():
            self._weights.step(self._features @ (has_come - has_come.sum() * shares))
            self._learned.note_basket()

    def contributions(self, item: int) -> dict[str, float]:
        """What each feature added to the item's log odds, against the candidates' mean."""
        features = self._features
        leads = features[:, self._candidates == item][:, 0] - features.mean(axis=1)
        # Adding 0.0 turns -0.0 into 0.0.
        parts = (leads * self._weights.values).round(6) + 0.0
        return dict(zip(self._weights.names, parts.tolist(), strict=True))

    def _shares(self, rule_scores: Floats, query: Query) -> Floats:
        """Choose the candidates, and work out their features. Returns their shares."""
        listable = np.flatnonzero(rule_scores)
        # Items' numbers differ from run to run, so they must decide no tie, nor the order of a sum.
        ranked = np.lexsort((self._vocabulary.row_hashes[listable], -rule_scores[listable]))
        candidates = listable[ranked[: max(_CANDIDATES, query.top)]].astype(np.int32)
        features = features_of(candidates, query, self._options.least_count, len(rule_scores))
        if self._options.has_horizon:
            features = np.vstack((features, np.log(rule_scores[candidates])))
        self._candidates = candidates
        self._features = features
        logits = (self._weights.values[:, None] * features).sum(axis=0)
        odds = np.exp(logits - logits.max(initial=-np.inf))
        shares: Floats = odds / odds.sum()
        return shares
