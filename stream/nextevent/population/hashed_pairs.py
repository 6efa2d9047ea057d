"""A `PairStore` that holds every pair in memory, in a hash table for each row.

Its top rows are exact after every change. With a row limit it prunes the rarest pairs, which then
start again from zero, so counts may be too low but are never too high.
"""

from typing import NamedTuple

from nextevent.kernels.arrays import Bools, Ints, with_room
from nextevent.kernels.jit import Pinned, compiled, kernel
from nextevent.kernels.references import reference
from nextevent.kernels.texts import SortKeys
from nextevent.kernels.top_counts import place_among, promote
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.population.hash_blocks import (
    HashBlocks,
    block_of,
    cell_for,
    make_room,
    most_cells_taken,
    no_blocks,
    prune,
)
from nextevent.population.pair_store import Pairs
from nextevent.population.top_rows import TopRowArrays, TopRows, cells_at, claim_place
from nextevent.population.updates import ADD, SUBTRACT

_UNLIMITED = 2**31


class _Arrays(NamedTuple):
    blocks: HashBlocks
    tops: TopRowArrays
    keys: SortKeys
    row_limit: int


@compiled
def _find_top(store: _Arrays, left: int) -> None:
    """Fill the item's top row afresh, from its whole row."""
    place = claim_place(store.tops, left)
    top = cells_at(store.tops, place)
    length = 0
    for cell in block_of(store.blocks, left):
        if cell.count > 0:
            length = promote(top, length, cell.item - 1, 0, cell.count, store.keys)
    store.tops.lengths[place] = length


@compiled
def _add_to_row(store: _Arrays, left: int, rights: Ints) -> None:
    make_room(store.blocks, left, len(rights))
    block = block_of(store.blocks, left)
    # Counting first, in a loop of its own, lets the waits for memory overlap.
    for right in rights:
        if right != left:
            cell = block[cell_for(block, right)]
            store.blocks.of_row[left].used += cell.item == 0
            cell.item = right + 1
            cell.count += 1
    place = claim_place(store.tops, left)
    top = cells_at(store.tops, place)
    length = store.tops.lengths[place]
    for right in rights:
        if right != left:
            count = block[cell_for(block, right)].count
            length = promote(top, length, right, count - 1, count, store.keys)
    store.tops.lengths[place] = length


@compiled
def _subtract_from_row(store: _Arrays, left: int, rights: Ints) -> bool:
    """Returns whether a count of the top row has fallen."""
    block = block_of(store.blocks, left)
    if not len(block):
        return False
    place = claim_place(store.tops, left)
    top = cells_at(store.tops, place)
    length = store.tops.lengths[place]
    has_fallen = False
    for right in rights:
        cell = block[cell_for(block, right)]
        if cell.count > 0:  # It may have been pruned.
            cell.count -= 1
            has_fallen = has_fallen or place_among(top, length, right) < length
    return has_fallen


@compiled
def _spare_cells(store: _Arrays) -> int:
    return int(len(store.blocks.cells) - store.blocks.end[0])


@kernel
def _change(arrays: _Arrays, pairs: Pairs, sign: int) -> int:
    """Returns 0, or else changes nothing and returns how many more cells it could need."""
    store = reference(arrays)
    items = pairs.items
    lacking = -_spare_cells(store)
    for position in pairs.positions:
        lacking += most_cells_taken(store.blocks, items[position], len(items))
    if lacking > 0:
        return lacking
    for position in pairs.positions:
        left = items[position]
        rights = items[pairs.spans[position, 0] : pairs.spans[position, 1]]
        has_fallen = False
        if sign == ADD:
            _add_to_row(store, left, rights)
        else:
            has_fallen = _subtract_from_row(store, left, rights)
        if prune(store.blocks, left, store.row_limit) or has_fallen:
            _find_top(store, left)
    return 0


@compiled
def _fill_row(store: _Arrays, left: int, items: Ints, counts: Ints) -> None:
    make_room(store.blocks, left, len(items))
    block = block_of(store.blocks, left)
    for index, item in enumerate(items):
        cell = block[cell_for(block, item)]
        cell.item = item + 1
        cell.count = counts[index]
    store.blocks.of_row[left].used = len(items)
    _find_top(store, left)


@kernel
def _load_row(arrays: _Arrays, left: int, items: Ints, counts: Ints) -> int:
    """Returns what `_change` does."""
    store = reference(arrays)
    lacking = most_cells_taken(store.blocks, left, len(items)) - _spare_cells(store)
    if lacking > 0:
        return lacking
    _fill_row(store, left, items, counts)
    return 0


_CHANGE = Pinned(_change)
_LOAD_ROW = Pinned(_load_row)


class HashedPairs:
    def __init__(self, vocabulary: Vocabulary, top_rows: TopRows, row_limit: int | None) -> None:
        self._vocabulary = vocabulary
        self._top_rows = top_rows
        self._row_limit = row_limit or _UNLIMITED
        self._blocks = no_blocks()
        vocabulary.size_along(self)

    def fit(self, items: int) -> None:
        self._blocks = self._blocks._replace(of_row=with_room(self._blocks.of_row, items))

    def add(self, pairs: Pairs) -> None:
        while lacking := _CHANGE.call(self._arrays(len(pairs.positions)), pairs, ADD):
            self._grow(lacking)

    def subtract(self, pairs: Pairs) -> None:
        while lacking := _CHANGE.call(self._arrays(len(pairs.positions)), pairs, SUBTRACT):
            self._grow(lacking)

    def row(self, left: int) -> tuple[Ints, Ints]:
        start, capacity, _ = self._blocks.of_row.item(left)
        block = self._blocks.cells[start : start + capacity]
        held = block[block["count"] > 0]
        return held["item"] - 1, held["count"]

    def load_row(self, left: int, items: Ints, counts: Ints) -> None:
        while lacking := _LOAD_ROW.call(self._arrays(1), left, items, counts):
            self._grow(lacking)

    def pair_count(self) -> int:
        return int(self._blocks.of_row["used"].sum())

    def mark_right_items(self, marks: Bools) -> None:
        cells = self._blocks.cells
        marks[cells["item"][cells["count"] > 0] - 1] = True

    def _arrays(self, new_rows: int) -> _Arrays:
        tops = self._top_rows.make_room(new_rows)
        return _Arrays(self._blocks, tops, self._vocabulary.sort_keys, self._row_limit)

    def _grow(self, lacking: int) -> None:
        cells = self._blocks.cells
        # In place, because a copy would double the peak of the largest array there is.
        cells.resize(len(cells) + lacking + len(cells) // 16, refcheck=False)
