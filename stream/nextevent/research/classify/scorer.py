"""The posterior of rule sets over one training set, made quick enough for the search.

The terms of the prior are cached or tabulated, so that every split of a rule is scored in a few
array operations. With the tied likelihood, the prior also charges for each choice of values.
"""

from functools import cache
from math import comb, log

import numpy as np

from nextevent.kernels.arrays import Floats
from nextevent.research.classify.bitsets import Bitsets, Conjunction
from nextevent.research.classify.posterior import Posterior
from nextevent.research.classify.splits import Splits


class RuleSetScorer:
    def __init__(self, data: Bitsets, posterior: Posterior) -> None:
        self.data = data
        self.posterior = posterior
        self.of_count = cache(posterior.of_count)
        self.of_rule = cache(self._of_rule)
        sizes = [values.bit_length() for values in data.every_value]
        self._of_length = np.array([posterior.of_length(n) for n in range(sum(sizes) + 1)])
        if posterior.is_tied:  # As in BIC, more rows need more evidence for a rule.
            self._of_length -= log(posterior.positives + posterior.negatives)
        self._of_items = np.zeros((len(sizes), max(sizes) + 1))
        for feature, size in enumerate(sizes):
            for items in range(1, size):
                choice = self._choice(feature, size, items)
                self._of_items[feature, items] = posterior.of_items(feature, items) - choice

    def of_splits(self, rule: Conjunction, splits: Splits, tp: int, fp: int) -> Floats:
        """The score after each split, but for a constant. The other rules cover `tp` and `fp`."""
        held = np.zeros(len(self._of_items), np.int64)
        features = splits.feature
        for feature, values in rule:
            held[feature] = self.data.items_in(feature, values)
        old = held[features]
        new = np.where(self.data.by_value.is_numeric[features], 1, splits.end - splits.start)
        prior = self._of_items[features, new] - self._of_items[features, old]
        prior += self._of_length[held.sum() - old + new]
        scores: Floats = prior + self.posterior.likelihood(
            tp + splits.positives, fp + splits.negatives
        )
        return scores

    def _of_rule(self, rule: Conjunction) -> float:
        """The log prior of one rule. The empty one stands for no rule, and costs nothing."""
        lengths = [(feature, self.data.items_in(feature, values)) for feature, values in rule]
        of_length = self._of_length.item(sum(items for _, items in lengths))
        return float(of_length + sum(map(self._of_items.item, lengths))) if rule else 0.0

    def _choice(self, feature: int, size: int, items: int) -> float:
        """Wang's prior lets a condition pick its values for free, which fits noise.

        With the tied likelihood, each pick of so many values, or each interval, is equally likely.
        """
        choices = comb(size + 1, 2) - 1 if self.data.is_numeric[feature] else comb(size, items)
        return log(choices) if self.posterior.is_tied else 0.0
