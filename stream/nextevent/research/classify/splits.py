"""The ways to narrow a rule by one condition, each counted on some rows.

Each feature's allowed values are put in an order: bins as they are, and categories by falling
precision. A split keeps one stretch of that order. The kernels allocate nothing, so `splits_of`
hands them their arrays.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextevent.kernels.arrays import NOTHING, Bools, Longs
from nextevent.kernels.jit import compiled, inlined, kernel

Words = NDArray[np.uint64]
_u: Any = np.uint64
# The columns of `tallies`, which counts each value's rows by label.
_POSITIVES = 0
_NEGATIVES = 1
# The values of `Splits.is_single`.
_STRETCH = 0
_SINGLE = 1


class ValueBitsets(NamedTuple):
    """Values are numbered through all features, and feature n's start at `starts[n]`."""

    holders: Words
    """By value, then by word of rows."""
    first_negative: int
    starts: Longs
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
    is_single: Longs
    """A lone value from within the order, which only a growing rule may take."""

    def passed_by(self, values: Longs) -> Bools:
        """Takes a row's value of each feature."""
        places = self.place_of[values][self.feature]
        return (self.start <= places) & (places < self.end)


@inlined
def _count_bits(word: Any) -> int:
    """The compiler knows this idiom, and uses the processor's own instruction."""
    word -= word >> _u(1) & _u(0x5555555555555555)
    word = (word & _u(0x3333333333333333)) + (word >> _u(2) & _u(0x3333333333333333))
    word = word + (word >> _u(4)) & _u(0x0F0F0F0F0F0F0F0F)
    return int(np.int64(word * _u(0x0101010101010101) >> _u(56)))


@compiled
def _count_shared(one: Words, other: Words) -> int:
    """|one AND other|, for sets of rows."""
    count = 0
    for at in range(len(one)):
        count += _count_bits(one[at] & other[at])
    return count


@inlined
def _is_purer(tallies: Longs, value: int, other: int) -> bool:
    """negatives / positives is lower for `value`, multiplied out to stay in integers."""
    own = tallies[value, _NEGATIVES] * tallies[other, _POSITIVES]
    return bool(own < tallies[other, _NEGATIVES] * tallies[value, _POSITIVES])


@compiled
def _put_in_order(
    by_value: ValueBitsets, feature: int, rows: Words, allowed: Bools, order: Longs, tallies: Longs
) -> tuple[int, int]:
    """Returns where the feature's order ends, and how many of its values are allowed."""
    start = end = by_value.starts[feature]
    middle = by_value.first_negative
    is_numeric = by_value.is_numeric[feature]
    count = 0
    for value in range(start, by_value.starts[feature + 1]):
        if not allowed[value]:
            continue
        count += 1
        positives = _count_shared(by_value.holders[value, :middle], rows[:middle])
        # No rule gains by keeping a category without positives, but an interval may span a bin.
        if not (positives or is_numeric):
            continue
        tallies[value, _POSITIVES] = positives
        tallies[value, _NEGATIVES] = _count_shared(by_value.holders[value, middle:], rows[middle:])
        place = end
        while place > start and not is_numeric and _is_purer(tallies, value, order[place - 1]):
            order[place] = order[place - 1]
            place -= 1
        order[place] = value
        end += 1
    return end, count


@compiled
def _note(found: Longs, count: int, split: tuple[int, int, int, int, int, int]) -> int:
    """Append a split, given as the last six fields of `Splits`. Returns the new count."""
    for field in range(len(split)):
        found[field, count] = split[field]
    return count + 1


@kernel
def _find(
    by_value: ValueBitsets,
    rows: Words,
    allowed: Bools,
    order: Longs,
    place_of: Longs,
    found: Longs,
    tallies: Longs,
) -> int:
    """Write each prefix and single value of each order, and suffix of bins. Returns how many."""
    count = 0
    for feature in range(len(by_value.is_numeric)):
        start = by_value.starts[feature]
        end, choices = _put_in_order(by_value, feature, rows, allowed, order, tallies)
        all_positives = all_negatives = 0
        for place in range(start, end):
            place_of[order[place]] = place
            all_positives += tallies[order[place], _POSITIVES]
            all_negatives += tallies[order[place], _NEGATIVES]
        positives = negatives = 0
        for place in range(start, end):
            own_positives = tallies[order[place], _POSITIVES]
            own_negatives = tallies[order[place], _NEGATIVES]
            if place > start and by_value.is_numeric[feature]:
                later_positives = all_positives - positives
                later_negatives = all_negatives - negatives
                suffix = feature, place, end, later_positives, later_negatives, _STRETCH
                count = _note(found, count, suffix)
            if place > start:
                single = feature, place, place + 1, own_positives, own_negatives, _SINGLE
                count = _note(found, count, single)
            positives += own_positives
            negatives += own_negatives
            if place + 1 - start < choices:  # Keeping every value would narrow nothing.
                prefix = feature, start, place + 1, positives, negatives, _STRETCH
                count = _note(found, count, prefix)
    return count


def splits_of(by_value: ValueBitsets, rows: Words, allowed: Bools) -> Splits:
    """Every split among the `allowed` values, with its positives and negatives among `rows`."""
    size = len(allowed)
    order = np.empty(size, np.int64)
    place_of = np.full(size + 1, NOTHING)
    found = np.empty((6, 3 * size), np.int64)
    tallies = np.empty((size, 2), np.int64)
    count = _find(by_value, rows, allowed, order, place_of, found, tallies)
    return Splits(order, place_of, *found[:, :count])
