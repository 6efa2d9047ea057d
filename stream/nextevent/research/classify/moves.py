"""A rule set in the search, and the ways to change it.

A `RuleSet` is never altered: a move returns `Change`s, which can be scored without building the set
that they lead to. The moves that take a row return changes that would mend its label.
"""

import random
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, combinations
from operator import or_
from typing import TypeAlias

import numpy as np

from nextevent.kernels.arrays import Floats, Longs
from nextevent.research.classify.bitsets import Conjunction, EncodedExample
from nextevent.research.classify.examples import places_in
from nextevent.research.classify.scorer import RuleSetScorer
from nextevent.research.classify.splits import Splits

EXPLORING = 0.2
"""The chance that a choice is made at random, and not by score."""
_MOST_GROWTH = 5
"""How many times a new rule may be narrowed."""
_PURITY = 4
"""The power of lift, when a growing rule seeks precision more than size."""

Change: TypeAlias = tuple[int, Conjunction]
"""Puts a rule at a place, which may be just past the end. An empty one removes what is there."""


class RuleSet:
    """Rules, the rows that they cover, their true and false positives, and their log posterior."""

    def __init__(self, rules: Sequence[Conjunction], scorer: RuleSetScorer) -> None:
        self.rules = list(dict.fromkeys(filter(None, rules)))
        self._scorer = scorer
        self._data = scorer.data
        self._covers = list(accumulate(map(self._data.cover, self.rules), or_, initial=0))
        self.cover = self._covers[-1]
        self.tp, self.fp = self._data.tally(self.cover)
        self._of_rules = sum(map(scorer.of_rule, self.rules))
        prior = scorer.of_count(len(self.rules)) + self._of_rules
        self.score = float(prior + scorer.posterior.likelihood(self.tp, self.fp))
        self._scores: dict[Change, float] = {}
        self._splits: dict[int, tuple[Splits, Floats]] = {}

    @cached_property
    def mistakes(self) -> Longs:
        """The places of the misclassified rows."""
        return places_in(self.cover ^ self._data.positives)

    @cached_property
    def _without(self) -> list[int]:
        """For each place, what the other rules cover."""
        later = accumulate(map(self._data.cover, self.rules[:0:-1]), or_, initial=0)
        return [*map(or_, self._covers[:-1], list(later)[::-1]), self.cover]

    def changed(self, change: Change) -> "RuleSet":
        place, rule = change
        return RuleSet([*self.rules[:place], rule, *self.rules[place + 1 :]], self._scorer)

    def score_after(self, change: Change) -> float:
        """Remembered, since a cool search stays long in one place."""
        if change not in self._scores:
            self._scores[change] = self._score_after(change)
        return self._scores[change]

    def _score_after(self, change: Change) -> float:
        place, rule = change
        scorer = self._scorer
        replaced = self.rules[place] if place < len(self.rules) else ()
        count = len(self.rules) + bool(rule) - bool(replaced)
        cover = self._without[place] | (self._data.cover(rule) if rule else 0)
        prior = self._of_rules + scorer.of_rule(rule) - scorer.of_rule(replaced)
        prior += scorer.of_count(count)
        return float(prior + scorer.posterior.likelihood(*self._data.tally(cover)))

    def adding_value(self, row: EncodedExample) -> list[Change]:
        """Widen a rule that the row fails by one condition only."""
        changes = []
        for place, rule in enumerate(self.rules):
            failed = [
                (feature, values) for feature, values in rule if not values & row.bits[feature]
            ]
            if len(failed) != 1:
                continue
            [(feature, values)] = failed
            if row.bits[feature]:
                wider = self._united(feature, values, row.bits[feature])
                changes.append((place, self._data.with_condition(rule, feature, wider)))
        return [(place, rule) for place, rule in changes if rule]

    def removing_condition(self, row: EncodedExample) -> list[Change]:
        """Drop a condition that the row fails, unless it is its rule's last."""
        return [
            (place, self._data.with_condition(rule, feature, 0))
            for place, rule in enumerate(self.rules)
            for feature, values in rule
            if len(rule) > 1 and not values & row.bits[feature]
        ]

    def removing_rule(self, row: EncodedExample) -> list[Change]:
        return [(place, ()) for place in self._firing(row)]

    def adding_condition(self, row: EncodedExample, draw: random.Random) -> list[Change]:
        """One change, already chosen: there are many, and their counts give their scores."""
        place = draw.choice(self._firing(row))
        splits, scores = self._splits_at(place)
        usable = np.flatnonzero(~splits.passed_by(row.values) & ~splits.is_single)
        if not len(usable):
            return []
        is_exploring = draw.random() < EXPLORING
        chosen = usable[draw.randrange(len(usable)) if is_exploring else scores[usable].argmax()]
        return [(place, self._data.narrowed(self.rules[place], splits, chosen))]

    def adding_rule(
        self, row: EncodedExample, draw: random.Random, least_support: int
    ) -> list[Change]:
        """Grow a rule that fires on the row, and propose it at its best length."""
        data = self._data
        grown = []
        uncovered = self._data.everyone ^ self.cover
        rule: Conjunction = ()
        # Information gain alone passes over the small, pure pockets that accuracy needs.
        seeks_size = draw.random() < 0.5
        positives, negatives = data.tally(uncovered)
        for _ in range(_MOST_GROWTH):
            splits = data.splits(rule, data.cover(rule) & uncovered)
            if not len(usable := np.flatnonzero(splits.passed_by(row.values))):
                break
            if draw.random() < EXPLORING:
                features = splits.feature[usable]
                usable = usable[features == draw.choice(sorted(set(features.tolist())))]
            kept = splits.positives[usable]
            wrong = splits.negatives[usable]
            lift = kept / (kept + wrong) * (1 + negatives / positives)
            best = np.argmax(kept * (np.log(lift) if seeks_size else lift**_PURITY))
            positives = kept.item(best)
            negatives = wrong.item(best)
            rule = data.narrowed(rule, splits, usable[best])
            grown.append(rule)
            if not negatives:
                break
        large = [(len(self.rules), r) for r in grown if data.cover(r).bit_count() >= least_support]
        return [max(large, key=self.score_after)] if large else []

    def deletions(self) -> list[Change]:
        """Of one rule, one condition or one category."""
        changes: list[Change] = []
        for place, rule in enumerate(self.rules):
            changes.append((place, ()))
            for feature, values in rule:
                categories = [] if self._data.is_numeric[feature] else bits_in(values)
                for fewer in {0, *(values ^ category for category in categories)}:
                    changes.append((place, self._data.with_condition(rule, feature, fewer)))
        return changes

    def neighbours(self) -> Iterator["RuleSet"]:
        """The set after its best small change, and after each union of two rules."""
        if changes := self._small_changes():
            yield self.changed(max(changes, key=self.score_after))
        yield from self._unions()

    def _small_changes(self) -> list[Change]:
        """Every deletion, each rule's best narrowing, and every widening by one value."""
        data = self._data
        changes = self.deletions()
        for place, rule in enumerate(self.rules):
            splits, scores = self._splits_at(place)
            if len(scores):
                changes.append((place, data.narrowed(rule, splits, int(scores.argmax()))))
            for feature, values in rule:
                for value in bits_in(data.every_value[feature] & ~values):
                    wider = self._united(feature, values, value)
                    changes.append((place, data.with_condition(rule, feature, wider)))
        return changes

    def _unions(self) -> Iterator["RuleSet"]:
        """Two rules that differ only in the values of one feature can be one rule."""
        for one, other in combinations(self.rules, 2):
            differing = sorted(set(one) ^ set(other))
            if len(differing) != 2:
                continue
            (feature, values), (other_feature, other_values) = differing
            if feature == other_feature:
                united = self._united(feature, values, other_values)
                rest = [rule for rule in self.rules if rule not in (one, other)]
                union = self._data.with_condition(one, feature, united)
                yield RuleSet([*rest, union], self._scorer)

    def regrouped(self) -> "RuleSet":
        """Widen each rule within what the set covers, and then delete what that makes needless."""
        data = self._data
        rules = list(self.rules)
        for place, rule in enumerate(self.rules):
            for feature, values in rule:
                for value in bits_in(data.every_value[feature] & ~values):
                    more = self._united(feature, values, value)
                    wider = data.with_condition(rules[place], feature, more)
                    if wider and data.cover(wider) | self.cover == self.cover:
                        rules[place] = wider
                        values = more
        lean = RuleSet(rules, self._scorer)
        while lean.rules:
            fewer = lean.changed(max(lean.deletions(), key=lean.score_after))
            if fewer.score <= lean.score:
                break
            lean = fewer
        return lean

    def _united(self, feature: int, values: int, more: int) -> int:
        """An interval takes in the bins between."""
        values |= more
        if not self._data.is_numeric[feature]:
            return values
        lowest_bit = values & -values
        return (1 << values.bit_length()) - lowest_bit

    def _firing(self, row: EncodedExample) -> list[int]:
        return [n for n, rule in enumerate(self.rules) if all(v & row.bits[f] for f, v in rule)]

    def _splits_at(self, place: int) -> tuple[Splits, Floats]:
        """Counted on the rows that this rule alone covers."""
        if place not in self._splits:
            rule = self.rules[place]
            others = self._without[place]
            splits = self._data.splits(rule, self.cover ^ others)
            scores = self._scorer.of_splits(rule, splits, *self._data.tally(others))
            self._splits[place] = splits, scores
        return self._splits[place]


def bits_in(values: int) -> list[int]:
    """Each set bit, as a number of its own."""
    return [1 << place for place in range(values.bit_length()) if values >> place & 1]
