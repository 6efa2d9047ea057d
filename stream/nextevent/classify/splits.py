"""The ways to narrow a rule by one condition, each counted on some rows.

Each feature's allowed values are put in an order: bins as they are, and categories by falling
precision. A split keeps one stretch of that order.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextevent.kernels.arrays import NOTHING, Flags, Longs
from nextevent.kernels.jit import hot, kernel, part

Words = NDArray[np.uint64]
_u: Any = np.uint64


class Layout(NamedTuple):
    """Values are numbered through all features, and feature n's start at `starts[n]`."""

    holders: Words
    """By value, then by word of rows."""
    first_negative: int
    starts: Longs
    is_numeric: Flags


class Splits(NamedTuple):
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

    def passed_by(self, values: Longs) -> Flags:
        """Takes a row's value of each feature."""
        places = self.place_of[values][self.feature]
        return (self.start <= places) & (places < self.end)


@hot
def _count_bits(word: Any) -> int:
    """The compiler knows this idiom, and uses the processor's own instruction."""
    word -= word >> _u(1) & _u(0x5555555555555555)
    word = (word & _u(0x3333333333333333)) + (word >> _u(2) & _u(0x3333333333333333))
    word = word + (word >> _u(4)) & _u(0x0F0F0F0F0F0F0F0F)
    return int(np.int64(word * _u(0x0101010101010101) >> _u(56)))


@part
def _count_shared(one: Words, other: Words) -> int:
    count = 0
    for at in range(len(one)):
        count += _count_bits(one[at] & other[at])
    return count


@part
def _put_in_order(
    layout: Layout, feature: int, rows: Words, allowed: Flags, order: Longs, tallies: Longs
) -> tuple[int, int]:
    """Returns where the feature's order ends, and how many of its values are allowed."""
    start = end = layout.starts[feature]
    middle, is_numeric, count = layout.first_negative, layout.is_numeric[feature], 0
    for value in range(start, layout.starts[feature + 1]):
        if not allowed[value]:
            continue
        count, positives = count + 1, _count_shared(layout.holders[value, :middle], rows[:middle])
        if not (positives or is_numeric):
            continue
        negatives, place = _count_shared(layout.holders[value, middle:], rows[middle:]), end
        tallies[value, 0], tallies[value, 1] = positives, negatives
        while place > start and not is_numeric:
            if negatives * tallies[order[place - 1], 0] >= tallies[order[place - 1], 1] * positives:
                break
            order[place], place = order[place - 1], place - 1
        order[place], end = value, end + 1
    return end, count


@part
def _note(found: Longs, count: int, split: tuple[int, int, int, int, int, int]) -> int:
    for field in range(len(split)):
        found[field, count] = split[field]
    return count + 1


@kernel
def _find(
    layout: Layout,
    rows: Words,
    allowed: Flags,
    order: Longs,
    place_of: Longs,
    found: Longs,
    tallies: Longs,
) -> int:
    count = 0
    for feature in range(len(layout.is_numeric)):
        start, (end, choices) = (
            layout.starts[feature],
            _put_in_order(layout, feature, rows, allowed, order, tallies),
        )
        all_positives = all_negatives = positives = negatives = 0
        for place in range(start, end):
            place_of[order[place]] = place
            all_positives, all_negatives = (
                all_positives + tallies[order[place], 0],
                all_negatives + tallies[order[place], 1],
            )
        for place in range(start, end):
            own_positives, own_negatives = tallies[order[place], 0], tallies[order[place], 1]
            if place > start and layout.is_numeric[feature]:
                count = _note(
                    found,
                    count,
                    (feature, place, end, all_positives - positives, all_negatives - negatives, 0),
                )
            if place > start:
                count = _note(
                    found, count, (feature, place, place + 1, own_positives, own_negatives, 1)
                )
            positives, negatives = positives + own_positives, negatives + own_negatives
            if place + 1 - start < choices:
                count = _note(found, count, (feature, start, place + 1, positives, negatives, 0))
    return count


def splits_of(layout: Layout, rows: Words, allowed: Flags) -> Splits:
    size = len(allowed)
    order, place_of = np.empty(size, np.int64), np.full(size + 1, NOTHING)
    found, tallies = np.empty((6, 3 * size), np.int64), np.empty((size, 2), np.int64)
    count = _find(layout, rows, allowed, order, place_of, found, tallies)
    return Splits(order, place_of, *found[:, :count])
