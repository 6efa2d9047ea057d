"""The largest counts of a row, kept in order: by count, then by the item's text."""

import numpy as np

from nextevent.kernels.arrays import Row, Rows
from nextevent.kernels.jit import hot, part
from nextevent.kernels.texts import Names, sorts_before

CELL = np.dtype([("item", "i4"), ("count", "i4")], align=True)


@hot
def _leads(cell: Row, item: int, count: int, names: Names) -> bool:
    if cell.count != count:
        return bool(cell.count > count)
    return cell.item != item and sorts_before(names, cell.item, item)


@part
def _place_of(leaders: Rows, length: int, item: int, count: int, names: Names) -> int:
    low, high = 0, length
    while low < high:
        middle = (low + high) >> 1
        if _leads(leaders[middle], item, count, names):
            low = middle + 1
        else:
            high = middle
    return low


@part
def place_among(leaders: Rows, length: int, item: int) -> int:
    """Where the item is, or `length` if it is not there."""
    for place in range(length):
        if leaders[place].item == item:
            return place
    return length


@part
def promote(leaders: Rows, length: int, item: int, old: int, new: int, names: Names) -> int:
    """An item's count has risen. Returns the new length, which `len(leaders)` bounds."""
    if length == len(leaders) and _leads(leaders[length - 1], item, new, names):
        return length
    place = place_among(leaders, length, item) if old else length
    if place == length:
        length = min(length + 1, len(leaders))
        place = length - 1
    target = _place_of(leaders, place, item, new, names)
    for index in range(place, target, -1):
        leaders[index] = leaders[index - 1]
    leaders[target].item, leaders[target].count = item, new
    return length
