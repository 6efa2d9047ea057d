"""The training rows as bits. The positives come first, and the negatives start on a new word."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from nextevent.classify.examples import bits_of, places_in
from nextevent.classify.features import MISSING, Feature
from nextevent.classify.splits import Layout, Splits, Words, splits_of
from nextevent.kernels.arrays import Flags, Longs

Rule: TypeAlias = tuple[tuple[int, int], ...]
"""Features in order, each with the values that pass, as bits."""


class Row(NamedTuple):
    bits: list[int]
    """By feature, its value as one bit. A missing number has none."""
    values: Longs
    """The same, as `Layout` numbers them."""


class Bitsets:
    def __init__(self, features: Sequence[Feature], codes: Longs, is_positive: Flags) -> None:
        """`codes` is by feature, then by row."""
        self.is_numeric = [feature.cuts is not None for feature in features]
        self.every_value = [(1 << feature.size) - 1 for feature in features]
        positives = int(is_positive.sum())
        self._first_negative = -(-positives // 64)
        self._words = self._first_negative + -(-(len(is_positive) - positives) // 64)
        self._codes = np.full((len(features), 64 * self._words), -1)
        self._codes[:, :positives] = codes[:, is_positive]
        negatives = slice(
            64 * self._first_negative, 64 * self._first_negative + len(is_positive) - positives
        )
        self._codes[:, negatives] = codes[:, ~is_positive]
        self.positives = (1 << positives) - 1
        self.everyone = self.positives | (1 << negatives.stop) - (1 << negatives.start)
        self._holders = [
            [bits_of(row == value) for value in range(feature.size)]
            for feature, row in zip(features, self._codes, strict=True)
        ]
        matrix = np.array([self._as_words(bits) for each in self._holders for bits in each])
        starts = np.cumsum([0, *(feature.size for feature in features)])
        self.layout = Layout(matrix, self._first_negative, starts, np.array(self.is_numeric))
        self.cover = lru_cache(4096)(self._cover)
        self.splits = lru_cache(1024)(self._splits)
        self._passing = lru_cache(4096)(self._passing_rows)

    def row_at(self, place: int) -> Row:
        codes = self._codes[:, place]
        bits = [0 if code == MISSING else 1 << code for code in codes.tolist()]
        return Row(bits, np.where(codes == MISSING, MISSING, codes + self.layout.starts[:-1]))

    def tally(self, rows: int) -> tuple[int, int]:
        positives = (rows & self.positives).bit_count()
        return positives, rows.bit_count() - positives

    def items_in(self, feature: int, values: int) -> int:
        """An interval counts as one."""
        return 1 if self.is_numeric[feature] else values.bit_count()

    def with_condition(self, rule: Rule, feature: int, values: int) -> Rule:
        """With no values, or all, the feature's condition is dropped."""
        own = [(feature, values)] if 0 < values < self.every_value[feature] else []
        return tuple(sorted([*own, *(each for each in rule if each[0] != feature)]))

    def _cover(self, rule: Rule) -> int:
        rows = self.everyone
        for condition in rule:
            rows &= self._passing(*condition)
        return rows

    def _passing_rows(self, feature: int, values: int) -> int:
        return sum(bits for n, bits in enumerate(self._holders[feature]) if values >> n & 1)

    def narrowed(self, rule: Rule, splits: Splits, chosen: int) -> Rule:
        feature = splits.feature.item(chosen)
        kept = splits.order[splits.start[chosen] : splits.end[chosen]] - self.layout.starts[feature]
        return self.with_condition(rule, feature, sum(1 << value for value in kept.tolist()))

    def _splits(self, rule: Rule, rows: int) -> Splits:
        starts = self.layout.starts
        allowed = np.ones(starts[-1], bool)
        for feature, values in rule:
            allowed[starts[feature] : starts[feature + 1]] = False
            allowed[starts[feature] + places_in(values)] = True
        return splits_of(self.layout, self._as_words(rows), allowed)

    def _as_words(self, bits: int) -> Words:
        return np.frombuffer(bits.to_bytes(8 * self._words, "little"), np.uint64)
