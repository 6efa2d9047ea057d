"""Exact pair counts: a hash table for each left-hand item, all in one array.

A cell holds its item plus one, so that zero means vacant. A count that falls to zero keeps its
cell until the row next moves.
"""

from typing import NamedTuple

import numpy as np

from nextevent.kernels.arrays import Longs, Row, Rows
from nextevent.kernels.jit import hot, inlined, part
from nextevent.rules.leaders import CELL

ROW = np.dtype([("start", "i8"), ("capacity", "i4"), ("used", "i4")], align=True)
_LEAST_BITS = 3
# Where the array's own end is noted, in place of a list of blocks too small to exist.
_END = 0


class Pairs(NamedTuple):
    rows: Rows
    cells: Rows
    free: Longs
    """For each power of two, the first of a chain of free blocks of that size, or 0."""


def no_pairs() -> Pairs:
    free = np.zeros(32, np.int64)
    free[_END] = 2**_LEAST_BITS
    return Pairs(np.zeros(1, ROW), np.zeros(1024, CELL), free)


@inlined
def block_of(pairs: Pairs, left: int) -> Rows:
    row = pairs.rows[left]
    return pairs.cells[row.start : row.start + row.capacity]


@part
def _bits_for(cells: int) -> int:
    """A block is at most three quarters full."""
    bits = _LEAST_BITS
    while 4 * cells > 3 << bits:
        bits += 1
    return bits


@part
def _is_short(row: Row, extra: int) -> bool:
    return bool(4 * (row.used + extra) > 3 * row.capacity)


@part
def spare_cells(pairs: Pairs) -> int:
    return int(len(pairs.cells) - pairs.free[_END])


@part
def cells_wanted(pairs: Pairs, left: int, extra: int) -> int:
    """The most that `make_room` or `prune` can take from the end of the array."""
    return 2 << _bits_for(pairs.rows[left].used + extra)


@hot
def cell_for(block: Rows, item: int) -> int:
    """The item's cell, or the vacant one where it belongs."""
    mask = len(block) - 1
    at = (item * 2654435761 >> 12) & mask
    while block[at].item != item + 1 and block[at].item != 0:
        at = (at + 1) & mask
    return at


@part
def _take_block(pairs: Pairs, bits: int) -> int:
    start = int(pairs.free[bits])
    if start:
        link = pairs.cells[start]
        pairs.free[bits], link.item = link.item << _LEAST_BITS, 0
    else:
        start = pairs.free[_END]
        pairs.free[_END] += 1 << bits
    return start


@part
def _count_above(block: Rows, count: int) -> int:
    found = 0
    for cell in block:
        found += cell.count > count
    return found


@part
def _move(pairs: Pairs, left: int, extra: int, dropped_up_to: int) -> None:
    row, old = pairs.rows[left], block_of(pairs, left)
    old_start, row.used = row.start, _count_above(old, dropped_up_to)
    bits = _bits_for(row.used + extra)
    row.start, row.capacity = _take_block(pairs, bits), 1 << bits
    new = block_of(pairs, left)
    for cell in old:
        if cell.count > dropped_up_to:
            new[cell_for(new, cell.item - 1)] = cell
        cell.item = cell.count = 0
    if len(old):
        old_bits = _bits_for(len(old) * 3 // 4)
        old[0].item, pairs.free[old_bits] = pairs.free[old_bits] >> _LEAST_BITS, old_start


@part
def make_room(pairs: Pairs, left: int, extra: int) -> None:
    if _is_short(pairs.rows[left], extra):
        _move(pairs, left, extra, 0)


@part
def prune(pairs: Pairs, left: int, limit: int) -> bool:
    """If the row has over `limit` pairs, drop the rarest until at most half that many are left."""
    block = block_of(pairs, left)
    if pairs.rows[left].used <= limit or _count_above(block, 0) <= limit:
        return False
    rarest = 1
    while 2 * _count_above(block, rarest) > limit:
        rarest += 1 + rarest // 8
    _move(pairs, left, 0, rarest)
    return True
