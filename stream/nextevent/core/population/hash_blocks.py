"""One small hash table for each row of pair counts, all in one array.

A row's table is a *block* of cells, a power of two long and at most three quarters full, with
linear probing. A cell holds its item plus one, so that zero means vacant. A count that falls to
zero keeps its cell until the row next moves. Free blocks are chained by size, through their first
cells.
"""

from typing import NamedTuple

import numpy as np

from nextevent.kernels.arrays import Ints, Longs, Records
from nextevent.kernels.jit import compiled, inlined, slicing
from nextevent.kernels.top_counts import ITEM_COUNT

_BLOCK = np.dtype([("start", "i8"), ("capacity", "i4"), ("used", "i4")], align=True)
_LEAST_BITS = 3
_ANY_COUNT = 2**31
# 2^32 divided by the golden ratio, which spreads consecutive numbers evenly.
_MULTIPLIER = 2654435761


class HashBlocks(NamedTuple):
    of_row: Records
    cells: Records
    free: Longs
    """For each power of two, the start of a free block of that size, or 0."""
    end: Longs
    """One number: no block has ever reached beyond this cell."""


def no_blocks() -> HashBlocks:
    # No block starts at 0, since that means "none" in a chain.
    end = np.array([1 << _LEAST_BITS], np.int64)
    return HashBlocks(np.zeros(1, _BLOCK), np.zeros(1024, ITEM_COUNT), np.zeros(32, np.int64), end)


@slicing
def block_of(blocks: HashBlocks, left: int) -> Records:
    block = blocks.of_row[left]
    return blocks.cells[block.start : block.start + block.capacity]


@inlined
def cell_for(block: Records, item: int) -> int:
    """The item's cell, or the vacant one where it belongs."""
    mask = len(block) - 1
    at = (item * _MULTIPLIER >> 12) & mask
    while block[at].item != item + 1 and block[at].item != 0:
        at = (at + 1) & mask
    return at


@compiled
def _bits_for(pairs: int) -> int:
    bits = _LEAST_BITS
    while 4 * pairs > 3 << bits:
        bits += 1
    return bits


@compiled
def most_cells_taken(blocks: HashBlocks, left: int, extra: int) -> int:
    """The most that `make_room` and then `prune` can take from the end of the array."""
    return 2 << _bits_for(blocks.of_row[left].used + extra)


@compiled
def _take_block(blocks: HashBlocks, bits: int) -> int:
    start = int(blocks.free[bits])
    if start:
        link = blocks.cells[start]
        blocks.free[bits] = link.item << _LEAST_BITS
        link.item = 0
    else:
        start = blocks.end[0]
        blocks.end[0] += 1 << bits
    return start


@compiled
def _count_above(block: Records, count: int) -> int:
    found = 0
    for cell in block:
        found += cell.count > count
    return found


@compiled
def _move(blocks: HashBlocks, left: int, extra: int, dropped_up_to: int) -> None:
    """Move a row's counts above `dropped_up_to` to a block with room for `extra` more."""
    row = blocks.of_row[left]
    old = block_of(blocks, left)
    old_start = row.start
    row.used = _count_above(old, dropped_up_to)
    bits = _bits_for(row.used + extra)
    row.start = _take_block(blocks, bits)
    row.capacity = 1 << bits
    new = block_of(blocks, left)
    for cell in old:
        if cell.count > dropped_up_to:
            new[cell_for(new, cell.item - 1)] = cell
        cell.item = cell.count = 0
    if len(old):
        old_bits = _bits_for(len(old) * 3 // 4)
        old[0].item = blocks.free[old_bits] >> _LEAST_BITS
        blocks.free[old_bits] = old_start


@compiled
def make_room(blocks: HashBlocks, left: int, extra: int) -> None:
    row = blocks.of_row[left]
    if 4 * (row.used + extra) > 3 * row.capacity:
        _move(blocks, left, extra, 0)


@compiled
def fill(blocks: HashBlocks, left: int, items: Ints, counts: Ints) -> None:
    """Replace a row by these counts."""
    _move(blocks, left, len(items), _ANY_COUNT)
    block = block_of(blocks, left)
    for index, item in enumerate(items):
        cell = block[cell_for(block, item)]
        cell.item = item + 1
        cell.count = counts[index]
    blocks.of_row[left].used = len(items)


@compiled
def prune(blocks: HashBlocks, left: int, limit: int) -> bool:
    """If the row has over `limit` pairs, drop the rarest until at most half that many are left."""
    block = block_of(blocks, left)
    if blocks.of_row[left].used <= limit or _count_above(block, 0) <= limit:
        return False
    rarest = 1
    while 2 * _count_above(block, rarest) > limit:
        rarest += 1 + rarest // 8
    _move(blocks, left, 0, rarest)
    return True
