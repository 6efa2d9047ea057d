"""The training rows as bits, so that what a rule covers is a few ANDs and a bit count.

A set of rows is a Python integer with one bit a row. The positives come first, and the negatives
start on a new 64-bit word, so that each label can be counted over whole words. The padding
between them is in no set.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from nextevent.kernels.arrays import Bools, Longs
from nextevent.research.classify.examples import bits_of, places_in
from nextevent.research.classify.features import MISSING, Feature
from nextevent.research.classify.splits import Splits, ValueBitsets, Words, splits_of

Conjunction: TypeAlias = tuple[tuple[int, int], ...]
"""A left side in the search: (feature, the values that pass as bits), sorted by feature."""

_WORD_BITS = 64


class EncodedExample(NamedTuple):
    """One training row, in the two forms that the moves test it in."""

    bits: list[int]
    """By feature, its value as one bit. A missing number has none."""
    values: Longs
    """The same, as `ValueBitsets` numbers them."""


class Bitsets:
    def __init__(self, features: Sequence[Feature], codes: Longs, is_positive: Bools) -> None:
        """`codes` is by feature, then by row."""
        self.is_numeric = [feature.cuts is not None for feature in features]
        self.every_value = [(1 << feature.size) - 1 for feature in features]
        positives = int(is_positive.sum())
        negatives = len(is_positive) - positives
        self._first_negative = math.ceil(positives / _WORD_BITS)
        self._words = self._first_negative + math.ceil(negatives / _WORD_BITS)
        negatives_start = _WORD_BITS * self._first_negative
        self._codes = np.full((len(features), _WORD_BITS * self._words), MISSING)
        self._codes[:, :positives] = codes[:, is_positive]
        self._codes[:, negatives_start : negatives_start + negatives] = codes[:, ~is_positive]
        self.positives = (1 << positives) - 1
        self.everyone = self.positives | (((1 << negatives) - 1) << negatives_start)
        self._holders = [
            [bits_of(row == value) for value in range(feature.size)]
            for feature, row in zip(features, self._codes, strict=True)
        ]
        matrix = np.array([self._as_words(bits) for each in self._holders for bits in each])
        sizes = [feature.size for feature in features]
        starts = np.cumsum([0, *sizes])
        owners = np.repeat(np.arange(len(sizes)), sizes)
        is_numeric = np.array(self.is_numeric)
        self.by_value = ValueBitsets(matrix, self._first_negative, starts, owners, is_numeric)
        # The search returns to the same rules again and again.
        self.cover = lru_cache(4096)(self._cover)
        self.splits = lru_cache(1024)(self._splits)
        self._passing = lru_cache(4096)(self._passing_rows)

    def row_at(self, place: int) -> EncodedExample:
        codes = self._codes[:, place]
        bits = [0 if code == MISSING else 1 << code for code in codes.tolist()]
        return EncodedExample(
            bits, np.where(codes == MISSING, MISSING, codes + self.by_value.starts[:-1])
        )

    def tally(self, rows: int) -> tuple[int, int]:
        """How many of the rows are positive, and how many negative."""
        positives = (rows & self.positives).bit_count()
        return positives, rows.bit_count() - positives

    def items_in(self, feature: int, values: int) -> int:
        """An interval counts as one."""
        return 1 if self.is_numeric[feature] else values.bit_count()

    def with_condition(self, rule: Conjunction, feature: int, values: int) -> Conjunction:
        """With no values, or all, the feature's condition is dropped."""
        own = [(feature, values)] if 0 < values < self.every_value[feature] else []
        return tuple(sorted([*own, *(each for each in rule if each[0] != feature)]))

    def _cover(self, rule: Conjunction) -> int:
        """The rows on which the rule fires."""
        rows = self.everyone
        for condition in rule:
            rows &= self._passing(*condition)
        return rows

    def _passing_rows(self, feature: int, values: int) -> int:
        return sum(bits for n, bits in enumerate(self._holders[feature]) if values >> n & 1)

    def narrowed(self, rule: Conjunction, splits: Splits, chosen: int) -> Conjunction:
        """The rule with the condition of split number `chosen`."""
        feature = splits.feature.item(chosen)
        kept = (
            splits.order[splits.start[chosen] : splits.end[chosen]] - self.by_value.starts[feature]
        )
        return self.with_condition(rule, feature, sum(1 << value for value in kept.tolist()))

    def _splits(self, rule: Conjunction, rows: int) -> Splits:
        """The ways to narrow the rule, counted on `rows`."""
        starts = self.by_value.starts
        allowed = np.ones(starts[-1], bool)
        for feature, values in rule:
            allowed[starts[feature] : starts[feature + 1]] = False
            allowed[starts[feature] + places_in(values)] = True
        return splits_of(self.by_value, self._as_words(rows), allowed)

    def _as_words(self, bits: int) -> Words:
        return np.frombuffer(bits.to_bytes(8 * self._words, "little"), np.uint64)
