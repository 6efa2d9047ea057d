"""Finds the largest few of many values, without sorting and with few branches.

Deal the values into twice as many lanes as are wanted. The wanted-th largest of the lanes' maxima
is a bound that at least so many values reach, and few more do. Only those are compared in pairs.
"""

from typing import NamedTuple

import numpy as np

from nextevent.kernels.arrays import Ints, Singles
from nextevent.kernels.jit import compiled, vectorised

_LOWEST = np.float32(-3e38)


class SelectionSpace(NamedTuple):
    """Each holds at least as many elements as there are values."""

    maxima: Singles
    survivors: Singles


def selection_space(size: int) -> SelectionSpace:
    return SelectionSpace(np.zeros(size, np.float32), np.zeros(size + 1, np.float32))


@vectorised
def _count_above(values: Singles, size: int, bound: np.float32) -> int:
    count = np.int32(0)
    for index in range(size):
        count = np.int32(count + np.int32(values[index] > bound))
    return int(count)


@vectorised
def _raise_to(maxima: Singles, values: Singles, size: int) -> None:
    for index in range(size):
        maxima[index] = values[index] if values[index] > maxima[index] else maxima[index]


@compiled
def _nth_of_few(values: Singles, size: int, wanted: int) -> np.float32:
    """Narrows in from both sides, so that most values need no counting."""
    high = -_LOWEST
    low = _LOWEST
    for index in range(size):
        value = values[index]
        if low < value < high:
            if _count_above(values, size, value) < wanted:
                high = value
            else:
                low = value
    return high


@compiled
def _nth_largest(values: Singles, size: int, wanted: int, space: SelectionSpace) -> np.float32:
    lanes = 2 * wanted
    while size > 2 * lanes:
        for lane in range(lanes):
            space.maxima[lane] = _LOWEST
        for start in range(0, size, lanes):
            _raise_to(space.maxima, values[start:], min(lanes, size - start))
        bound = _nth_of_few(space.maxima, lanes, wanted)
        survivors = space.survivors
        kept = 0
        for index in range(size):
            survivors[kept] = values[index]
            kept += values[index] > bound
        if kept < wanted:
            return bound
        values = survivors
        size = kept
    return _nth_of_few(values, size, wanted)


@compiled
def select_largest(
    values: Singles, size: int, wanted: int, floor: float, chosen: Ints, space: SelectionSpace
) -> int:
    """Fill `chosen` with the indexes, in order, of at most `wanted` values above `floor`.

    Of equal values, the earlier are chosen. Returns how many are.
    """
    least = np.float32(floor)
    ties = 0
    if size > wanted:
        bound = _nth_largest(values, size, wanted, space)
        if bound > least:
            least = bound
            ties = wanted - _count_above(values, size, bound)
    found = 0
    for index in range(size):
        if values[index] >= least:
            is_tie = values[index] == least
            if ties > 0 or not is_tie:
                ties -= is_tie
                chosen[found] = index
                found += 1
    return found
