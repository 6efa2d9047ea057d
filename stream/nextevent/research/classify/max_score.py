"""The max-score classifier (Rudin et al.): the label of the best-scoring rule that applies.

Every left side a of up to three conditions is counted with each label y. The rule a -> y scores #(a
and y) / (#a + K), its adjusted confidence. Counts only add up, so rows may come in batches. A
count's key packs the label into bit 0, and above it the numbers of the conditions, which start at 1
so that 0 can mean none.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from nextevent.errors import InputError
from nextevent.kernels.arrays import Bools, Longs
from nextevent.research.classify.decision_list import FORMAT, Condition, DecisionList, Label, Rule
from nextevent.research.classify.examples import BasketExamples, Examples, TableExamples
from nextevent.research.classify.features import BINS, MISSING, Feature, codes_of, feature_of

_BITS = 20
"""Of a key, for each condition's number."""
_AT_ONCE = 2**22
"""Keys made before they are merged into the counts, which bounds the working memory."""
_MOST_IN_A_ROW = 2**24
_MOST_HELD = 2**26


class Scoring(NamedTuple):
    k: float = 5.0
    theta: int | None = None
    """If set, rules are scored by confidence, given this much support, and K is not used."""


class LabelCounts:
    """How often each left side came with each label. Numbers keep the first table's bins."""

    def __init__(self, max_left: int) -> None:
        self.rows = 0
        self._max_left = max_left
        self._features: dict[str, Feature] | None = None
        self._number_of: dict[Condition, int] = {}
        self._keys = np.zeros(0, np.int64)
        self._counts = np.zeros(0, np.int64)

    def learn(self, examples: Examples, is_positive: Bools) -> None:
        """Count every left side of every example, with its label."""
        by_size = defaultdict(list)
        for items, label in zip(self._items_in(examples), is_positive.tolist(), strict=True):
            by_size[len(items)].append([*sorted(items), label])
        if math.comb(largest := max(by_size), self._max_left) > _MOST_IN_A_ROW:
            raise _too_many(f"A row of {largest:,} items has")
        keys = self._keys
        counts = self._counts
        waiting: list[Longs] = []
        for rows in by_size.values():
            for new in self._keys_of(np.array(rows)):
                # A merge sorts all that is held, so wait until as much again has come.
                if sum(map(len, waiting)) > max(_AT_ONCE, len(keys)):
                    keys, counts = _merged(keys, counts, np.concatenate(waiting))
                    waiting = []
                self._check_room(keys)
                waiting.append(new)
        keys, counts = _merged(keys, counts, np.concatenate(waiting))
        self._check_room(keys)
        self._keys = keys
        self._counts = counts
        self.rows += len(examples)

    def _check_room(self, keys: Longs) -> None:
        if len(keys) > _MOST_HELD or len(self._number_of) >= 2**_BITS:
            raise _too_many("These rows have")

    def left_sides(self) -> int:
        """|A|: all that could have been counted, the empty one included, and not only those met."""
        sizes = Counter(condition.feature for condition in self._number_of)
        # ways[n] counts the left sides of n conditions, each on a different feature.
        ways = [1] + [0] * self._max_left
        for size in sizes.values():
            ways = [1, *(ways[n + 1] + size * ways[n] for n in range(self._max_left))]
        return sum(ways)

    def vc_bound(self, error: float, delta: float) -> float:
        """With chance 1 - delta, the most true error of a list with this training error."""
        return error + vc_slack(self.rows, self.left_sides(), error, delta)

    def decision_list(self, labels: tuple[Label, Label], scoring: Scoring) -> DecisionList:
        """Ties go to the shorter left side, then the earlier by its text, then the negative."""
        sides, side_of = np.unique(self._keys >> 1, return_inverse=True)
        counts = np.zeros((len(sides), 2), np.int64)
        counts[side_of, self._keys & 1] = self._counts
        support = counts.sum(axis=1)
        k = 0 if scoring.theta else scoring.k
        scores = counts.max(axis=1) / (support + k)
        scores[support < (scoring.theta or 0)] = 0
        # The empty left side comes first here, and ends the list, since it always applies.
        kept = np.flatnonzero(scores > scores[0])
        conditions = sorted(self._number_of, key=str)
        rank = np.zeros(len(conditions) + 1, np.int64)
        rank[[self._number_of[each] for each in conditions]] = np.arange(1, len(rank))
        unpacked = (sides[kept, None] >> (_BITS * np.arange(3))) & (2**_BITS - 1)
        items = np.sort(rank[unpacked])
        order = np.lexsort((*items.T[::-1], (items > 0).sum(axis=1), -scores[kept]))

        def rule(left: tuple[int, ...], negatives: int, positives: int) -> Rule:
            tests = tuple(conditions[n - 1] for n in left)
            return Rule.of_majority(tests, positives, negatives, k)

        default = rule((), *counts[0].tolist())
        lefts = (tuple(filter(None, each)) for each in items[order].tolist())
        ranked = zip(lefts, counts[kept[order]].tolist(), strict=True)
        rules = [rule(left, *tally) for left, tally in _reachable(ranked)]
        # Rules just before the default that agree with it change no answer.
        while rules and rules[-1].is_positive == default.is_positive:
            rules.pop()
        names = None if self._features is None else tuple(self._features)
        return DecisionList(FORMAT, "max-score", labels, names, (*rules, default))

    def _items_in(self, examples: Examples) -> list[list[int]]:
        """For each example, the numbers of the conditions that it passes."""
        if isinstance(examples, BasketExamples):
            number = {i: self._number(Condition(i, present=True)) for i in sorted(examples.holders)}
            return [[number[item] for item in basket] for basket in examples.baskets]
        if self._features is None:
            # A rule has one bin, not an interval, so each must hold enough rows to score.
            bins = min(BINS, max(2, math.isqrt(len(examples)) // 2))
            self._features = {n: feature_of(n, own, bins) for n, own in examples.columns.items()}
        columns = [self._numbers_in(examples, feature) for feature in self._features.values()]
        return [list(filter(None, row)) for row in np.transpose(columns).tolist()]

    def _numbers_in(self, table: TableExamples, feature: Feature) -> Longs:
        """For each row, the number of the condition that it passes on this feature, or 0."""
        if feature.cuts is None:
            # A later table may bring new categories.
            feature = feature_of(feature.name, table.texts(feature.name))
        elif not feature.cuts:
            return np.zeros(len(table), np.int64)
        numbers = [self._number(feature.condition([value])) for value in range(feature.size)]
        codes = codes_of(table, feature)
        return np.where(codes == MISSING, 0, np.take(numbers, codes))

    def _number(self, condition: Condition) -> int:
        return self._number_of.setdefault(condition, len(self._number_of) + 1)

    def _keys_of(self, rows: Longs) -> Iterator[Longs]:
        """Each row holds its items in order, and then its label."""
        yield rows[:, -1]
        for size in range(1, min(self._max_left, rows.shape[1] - 1) + 1):
            chosen = chain.from_iterable(combinations(range(rows.shape[1] - 1), size))
            places = np.fromiter(chosen, np.int32).reshape(-1, size).T
            for some in np.array_split(rows, 1 + len(rows) * places.shape[1] // _AT_ONCE):
                parts = (some[:, at] << (1 + _BITS * n) for n, at in enumerate(places))
                yield sum(parts, some[:, -1:]).ravel()


def _merged(keys: Longs, counts: Longs, new: Longs) -> tuple[Longs, Longs]:
    """The sorted keys and their counts, after one more for each of `new`."""
    new, new_counts = np.unique(new, return_counts=True)
    merged, place = np.unique(np.concatenate([keys, new]), return_inverse=True)
    return merged, np.bincount(place, np.concatenate([counts, new_counts])).astype(np.int64)


Ranked = Iterator[tuple[tuple[int, ...], list[int]]]


def _reachable(ranked: Ranked) -> Ranked:
    """A rule never decides if a part of its left side has come before."""
    seen: set[tuple[int, ...]] = set()
    for left, tally in ranked:
        if seen.isdisjoint(chain(combinations(left, 1), combinations(left, 2))):
            seen.add(left)
            yield left, tally


def _too_many(subject: str) -> InputError:
    return InputError(f"{subject} too many left sides to count. Lower --max-left.")


def vc_slack(rows: int, left_sides: int, error: float, delta: float) -> float:
    """With chance 1 - delta, the true error of any such list exceeds its training error by less.

    e / 2 (1 + sqrt(1 + 4 error / e)), where e = 4 (|A| (ln(2m / |A|) + 1) - ln delta) / m.
    """
    if left_sides > 2 * rows:
        return 1 - error
    epsilon = 4 * (left_sides * (math.log(2 * rows / left_sides) + 1) - math.log(delta)) / rows
    return epsilon / 2 * (1 + math.sqrt(1 + 4 * error / epsilon))
