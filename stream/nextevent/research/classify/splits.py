"""The ways to narrow a rule by one condition, each counted on some rows.

Each feature's allowed values are put in an order: bins as they are, and categories by falling
precision. A split keeps one stretch of that order, so running sums count all the splits at once.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextevent.kernels.arrays import NOTHING, Bools, Longs

Words = NDArray[np.uint64]


class ValueBitsets(NamedTuple):
    """Values are numbered through all features, and feature n's start at `starts[n]`."""

    holders: Words
    """By value, then by word of rows."""
    first_negative: int
    starts: Longs
    feature: Longs
    """Of each value."""
    is_numeric: Bools


class Splits(NamedTuple):
    """From `feature` on, each array has one entry a split, which keeps order[start:end]."""

    order: Longs
    place_of: Longs
    """Each value's place in the order, or NOTHING. The last is that of a missing number."""
    feature: Longs
    start: Longs
    end: Longs
    positives: Longs
    negatives: Longs
    is_single: Bools
    """A lone value from within the order, which only a growing rule may take."""

    def passed_by(self, values: Longs) -> Bools:
        """Takes a row's value of each feature."""
        places = self.place_of[values][self.feature]
        return (self.start <= places) & (places < self.end)


def splits_of(by_value: ValueBitsets, rows: Words, allowed: Bools) -> Splits:
    """Every split among the `allowed` values, with its positives and negatives among `rows`."""
    shared = np.bitwise_count(by_value.holders & rows)
    positives = shared[:, : by_value.first_negative].sum(axis=1, dtype=np.int32)
    negatives = shared[:, by_value.first_negative :].sum(axis=1, dtype=np.int32)
    is_bin = by_value.is_numeric[by_value.feature]
    # No rule gains by keeping a category without positives, but an interval may span a bin.
    kept = np.flatnonzero(allowed & (is_bin | (positives > 0)))
    impurity = np.where(is_bin, 0, negatives / np.maximum(positives, 1))
    order = kept[np.lexsort((impurity[kept], by_value.feature[kept]))]
    place = np.arange(len(order))
    place_of = np.full(len(allowed) + 1, NOTHING)
    place_of[order] = place

    # Each place offers up to three splits: the bins from it on, itself alone, and all up to it.
    feature = by_value.feature[order]
    first = feature.searchsorted(feature)
    last = feature.searchsorted(feature, "right")
    choices = np.add.reduceat(allowed, by_value.starts[:-1], dtype=np.int64)
    narrows = place + 1 - first < choices[feature]
    is_offered = np.array([(place > first) & is_bin[order], place > first, narrows])
    at, kind = np.nonzero(is_offered.T)
    start = np.array([place, place, first])[kind, at]
    end = np.array([last, place + 1, place + 1])[kind, at]
    sums = np.zeros((2, len(order) + 1), np.int64)
    sums[:, 1:] = positives[order].cumsum(), negatives[order].cumsum()
    kept_positives, kept_negatives = sums[:, end] - sums[:, start]
    is_single = kind == 1
    return Splits(
        order, place_of, feature[at], start, end, kept_positives, kept_negatives, is_single
    )
