"""A `PairStore` that holds whole rows in memory, in a hash table each. It serves while they fit.

Its top rows are exact after every change. With a row limit it prunes the rarest pairs, which then
start again from zero, so counts may be too low but are never too high.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nextevent.core.population import hash_blocks
from nextevent.core.population.hash_blocks import HashBlocks, block_of, cell_for, most_cells_taken
from nextevent.core.population.pair_store import OutOfMemoryBudgetError
from nextevent.core.population.row_table import claim_place
from nextevent.core.population.statistic import Reach, Statistic
from nextevent.core.population.top_rows import TopRowArrays, TopRows
from nextevent.core.population.update_log import NO_ROW_HERE, LogArrays, partners
from nextevent.kernels.arrays import Bools, Ints, with_room
from nextevent.kernels.jit import Pinned, compiled, kernel
from nextevent.kernels.references import reference
from nextevent.kernels.texts import SortKeys
from nextevent.kernels.top_counts import demote, promote
from nextevent.kernels.vocabulary import Vocabulary

_UNLIMITED = 2**31


class _Arrays(NamedTuple):
    blocks: HashBlocks
    tops: TopRowArrays
    keys: SortKeys
    is_unordered: Bools
    """By item: a count has fallen to the end of its top row, so another may belong there."""
    reach: Reach
    row_limit: int


@compiled
def _find_top(store: _Arrays, left: int) -> None:
    """Fill the item's top row afresh, from its whole row."""
    place = claim_place(store.tops, left)
    top = store.tops.cells[place]
    length = 0
    for cell in block_of(store.blocks, left):
        if cell.count > 0:
            length = promote(top, length, cell.item - 1, 0, cell.count, store.keys)
    store.tops.lengths[place] = length
    store.is_unordered[left] = False


@compiled
def _add_to_row(store: _Arrays, left: int, rights: Ints) -> None:
    hash_blocks.make_room(store.blocks, left, len(rights))
    block = block_of(store.blocks, left)
    # Counting first, in a loop of its own, lets the waits for memory overlap.
    for right in rights:
        if right != left:
            cell = block[cell_for(block, right)]
            store.blocks.of_row[left].used += cell.item == 0
            cell.item = right + 1
            cell.count += 1
    place = claim_place(store.tops, left)
    top = store.tops.cells[place]
    length = store.tops.lengths[place]
    for right in rights:
        if right != left:
            count = block[cell_for(block, right)].count
            length = promote(top, length, right, count - 1, count, store.keys)
    store.tops.lengths[place] = length
    store.is_unordered[left] |= hash_blocks.prune(store.blocks, left, store.row_limit)


@compiled
def _subtract_from_row(store: _Arrays, left: int, rights: Ints) -> None:
    block = block_of(store.blocks, left)
    if not len(block):
        return
    place = claim_place(store.tops, left)
    top = store.tops.cells[place]
    length = store.tops.lengths[place]
    for right in rights:
        cell = block[cell_for(block, right)]
        if cell.count > 0:  # It may have been pruned.
            cell.count -= 1
            if not store.is_unordered[left]:
                store.is_unordered[left] = demote(top, length, right, cell.count, store.keys)


@compiled
def _has_room(store: _Arrays, left: int, extra: int) -> bool:
    spare_cells = len(store.blocks.cells) - store.blocks.end[0]
    has_place = store.tops.last_place[0] + 1 < len(store.tops.lengths)
    return bool(has_place and most_cells_taken(store.blocks, left, extra) <= spare_cells)


@kernel
def _apply(
    arrays: _Arrays, whole_log: LogArrays, first: int, last: int, done: int, is_stale: Bools
) -> int:
    """Apply the updates' entries past the first `done`. Returns 0, or else needs more room.

    What it returns then is one more than the entry to go on from.
    """
    store = reference(arrays)
    log = reference(whole_log)
    start = log.updates[first].start
    end = log.updates[last - 1].start + log.updates[last - 1].length
    for entry in range(max(start, done), end):
        update = log.updates[log.update_of[entry]]
        left = log.items[entry]
        is_counted = update.statistics & store.reach.bit and log.previous[entry] != NO_ROW_HERE
        if not is_counted or is_stale[left]:
            continue
        first_right, last_right = partners(update, entry, store.reach)
        if not _has_room(store, left, update.length):
            return entry + 1
        if update.sign > 0:
            _add_to_row(store, left, log.items[first_right:last_right])
        else:
            _subtract_from_row(store, left, log.items[first_right:last_right])
    # Once for all the updates, since this reads whole rows.
    for left in log.items[start:end]:
        if store.is_unordered[left]:
            _find_top(store, left)
    return 0


@compiled
def _fill_row(store: _Arrays, left: int, items: Ints, counts: Ints) -> None:
    hash_blocks.empty_row(store.blocks, left, len(items))
    block = block_of(store.blocks, left)
    for index, item in enumerate(items):
        cell = block[cell_for(block, item)]
        cell.item = item + 1
        cell.count = counts[index]
    store.blocks.of_row[left].used = len(items)
    _find_top(store, left)


@kernel
def _load_row(arrays: _Arrays, left: int, items: Ints, counts: Ints) -> bool:
    """False if it needs more room."""
    store = reference(arrays)
    if not _has_room(store, left, len(items)):
        return False
    _fill_row(store, left, items, counts)
    return True


_APPLY = Pinned(_apply)
_LOAD_ROW = Pinned(_load_row)


class HashedPairs:
    def __init__(
        self,
        statistic: Statistic,
        vocabulary: Vocabulary,
        top_rows: TopRows,
        row_limit: int | None,
        may_grow_by: Callable[[int], bool],
    ) -> None:
        """`may_grow_by` says whether the budget has so many more bytes."""
        self._reach = statistic.reach
        self._vocabulary = vocabulary
        self._top_rows = top_rows
        self._row_limit = row_limit or _UNLIMITED
        self._may_grow_by = may_grow_by
        self._blocks = hash_blocks.no_blocks()
        self._is_unordered: Bools = np.zeros(1, np.bool_)
        vocabulary.size_along(self)

    def fit(self, items: int) -> None:
        self._blocks = self._blocks._replace(of_row=with_room(self._blocks.of_row, items))
        self._is_unordered = with_room(self._is_unordered, items)

    @property
    def bytes_held(self) -> int:
        return self._blocks.cells.nbytes

    def apply(self, log: LogArrays, first: int, last: int, is_stale: Bools) -> None:
        done = 0
        while stopped := _APPLY.call(self._arrays(), log, first, last, done, is_stale):
            done = stopped - 1
            self._grow(log.items.item(done), int(log.updates[log.update_of[done]]["length"]))

    def load_row(self, left: int, items: Ints, counts: Ints) -> None:
        while not _LOAD_ROW.call(self._arrays(), left, items, counts):
            self._grow(left, len(items))

    def _arrays(self) -> _Arrays:
        keys = self._vocabulary.sort_keys
        tops = self._top_rows.arrays
        return _Arrays(self._blocks, tops, keys, self._is_unordered, self._reach, self._row_limit)

    def _grow(self, left: int, extra: int) -> None:
        self._top_rows.make_room(1)
        blocks = self._blocks
        named = blocks._replace(of_row=blocks.of_row.view(np.recarray))
        lacking = most_cells_taken(named, left, extra) - (len(blocks.cells) - blocks.end.item())
        more = lacking + len(blocks.cells) // 16 if lacking > 0 else 0
        if not self._may_grow_by(more * blocks.cells.itemsize):
            raise OutOfMemoryBudgetError
        # In place, because a copy would double the peak of the largest array there is.
        blocks.cells.resize(len(blocks.cells) + more, refcheck=False)
