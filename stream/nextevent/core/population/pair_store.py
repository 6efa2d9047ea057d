"""Keeps one statistic's top rows in step with the updates. Models read only those.

The true counts are in the rows' snapshots and the update log. A store holds in memory only what it
needs to know each row's largest counts, in one of two ways.

While they fit, it holds *whole rows*, in a hash table each, and its top rows are exact after every
change. With a row limit it prunes the rarest pairs, which then start again from zero, so counts may
be too low but are never too high.

After that it is *lagging*, and holds nothing but the top rows. The count of every pair in them is
still exact, so explanations stay true. What lags is which pairs are there: one from outside can
enter only when the row is loaded again. That is due when the updates since the last load pass an
eighth of #a. So no pair that is left out has a confidence more than 1/8 above that of one that is
in, and in practice the gap is a count or two.

A row that is *stale* is left alone until it is loaded, which happens before it is next read.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nextevent.core.population import hash_blocks
from nextevent.core.population.hash_blocks import HashBlocks, block_of, cell_for, most_cells_taken
from nextevent.core.population.row_table import claim_place
from nextevent.core.population.statistic import Reach, Statistic
from nextevent.core.population.top_rows import TopRowArrays, top_row
from nextevent.core.population.update_log import LogArrays, counts_for, partners
from nextevent.core.population.view import PopulationView
from nextevent.kernels.arrays import NOTHING, Bools, Ints, with_room
from nextevent.kernels.jit import Pinned, compiled, kernel
from nextevent.kernels.references import reference
from nextevent.kernels.texts import SortKeys
from nextevent.kernels.top_counts import demote, promote, restore_order
from nextevent.kernels.vocabulary import Vocabulary

_LAG_DIVISOR = 8
_UNLIMITED = 2**31


class _Arrays(NamedTuple):
    tops: TopRowArrays
    keys: SortKeys
    reach: Reach
    is_marked: Bools
    """By item. All false between calls.

    With whole rows: a count has fallen to the end of its top row, so another may belong there.
    When lagging: it is a right-hand item of the update at hand.
    """
    blocks: HashBlocks
    row_limit: int
    is_lagging: bool
    supports: Ints
    updates_since_load: Ints
    """By item, when lagging."""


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
    store.is_marked[left] = False


@compiled
def _add_to_whole_row(store: _Arrays, left: int, rights: Ints) -> None:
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
    store.is_marked[left] |= hash_blocks.prune(store.blocks, left, store.row_limit)


@compiled
def _subtract_from_whole_row(store: _Arrays, left: int, rights: Ints) -> None:
    block = block_of(store.blocks, left)
    if not len(block):
        return
    top = top_row(store.tops, left)
    for right in rights:
        cell = block[cell_for(block, right)]
        if cell.count > 0:  # It may have been pruned.
            cell.count -= 1
            if not store.is_marked[left]:
                store.is_marked[left] = demote(top, len(top), right, cell.count, store.keys)


@compiled
def _change_top_row(store: _Arrays, left: int, rights: Ints, sign: int) -> None:
    top = top_row(store.tops, left)
    for right in rights:
        store.is_marked[right] = True
    has_changed = False
    for cell in top:
        if store.is_marked[cell.item]:
            cell.count += sign
            has_changed = True
    for right in rights:
        store.is_marked[right] = False
    if has_changed:
        store.tops.lengths[store.tops.place_of[left]] = restore_order(top, store.keys)


@compiled
def _has_room(store: _Arrays, left: int, extra: int) -> bool:
    if store.tops.last_place[0] + 1 >= len(store.tops.lengths):
        return False
    spare_cells = len(store.blocks.cells) - store.blocks.end[0]
    return store.is_lagging or bool(most_cells_taken(store.blocks, left, extra) <= spare_cells)


@compiled
def _apply_entry(store: _Arrays, log: LogArrays, entry: int, is_stale: Bools) -> bool:
    """False, with nothing done, if it needs more room."""
    update = log.updates[log.update_of[entry]]
    left = log.items[entry]
    first_right, last_right = partners(update, entry, store.reach)
    rights = log.items[first_right:last_right]
    if store.is_lagging:
        store.updates_since_load[left] += 1
        is_stale[left] = _LAG_DIVISOR * store.updates_since_load[left] > store.supports[left]
        if not is_stale[left]:
            _change_top_row(store, left, rights, update.sign)
    elif not _has_room(store, left, update.length):
        return False
    elif update.sign > 0:
        _add_to_whole_row(store, left, rights)
    else:
        _subtract_from_whole_row(store, left, rights)
    return True


@kernel
def _apply(arrays: _Arrays, whole_log: LogArrays, start: int, end: int, is_stale: Bools) -> int:
    """Returns the entry that needs more room, or NOTHING if all have been applied."""
    store = reference(arrays)
    log = reference(whole_log)
    stopped_at = NOTHING
    for entry in range(start, end):
        is_due = counts_for(log, entry, store.reach.bit) and not is_stale[log.items[entry]]
        if is_due and not _apply_entry(store, log, entry, is_stale):
            stopped_at = end = entry
            break
    # Once for all the updates, since this reads whole rows.
    for left in log.items[start:end]:
        if store.is_marked[left]:
            _find_top(store, left)
    return stopped_at


@compiled
def _fill_row(store: _Arrays, left: int, items: Ints, counts: Ints) -> None:
    place = claim_place(store.tops, left)
    top = store.tops.cells[place]
    length = 0
    for index, item in enumerate(items):
        length = promote(top, length, item, 0, counts[index], store.keys)
    store.tops.lengths[place] = length
    if store.is_lagging:
        store.updates_since_load[left] = 0
    else:
        hash_blocks.fill(store.blocks, left, items, counts)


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


class PairStore:
    def __init__(
        self,
        statistic: Statistic,
        vocabulary: Vocabulary,
        view: PopulationView,
        row_limit: int | None,
        ask_for: Callable[[int], None],
    ) -> None:
        """`ask_for` is told of so many more bytes, and may `start_lagging` in answer."""
        self.is_lagging = False
        self._reach = statistic.reach
        self._vocabulary = vocabulary
        self._view = view
        self._top_rows = view.top_rows[statistic]
        self._row_limit = row_limit or _UNLIMITED
        self._ask_for = ask_for
        self._blocks = hash_blocks.no_blocks()
        self._updates_since_load: Ints = np.zeros(1, np.int32)
        vocabulary.size_along(self)

    def fit(self, items: int) -> None:
        self._is_marked = np.zeros(items, np.bool_)
        if self.is_lagging:
            self._updates_since_load = with_room(self._updates_since_load, items)
        else:
            self._blocks = self._blocks._replace(of_row=with_room(self._blocks.of_row, items))

    @property
    def bytes_held(self) -> int:
        """Apart from the top rows."""
        return self._blocks.cells.nbytes

    def start_lagging(self) -> None:
        """Give back the memory of the whole rows, for good."""
        self.is_lagging = True
        self._blocks = hash_blocks.no_blocks()
        self.fit(len(self._is_marked))

    def apply(self, log: LogArrays, start: int, end: int, is_stale: Bools) -> None:
        """Add or subtract the pairs of these entries. `is_stale` is by left-hand item."""
        while (start := _APPLY.call(self._arrays(), log, start, end, is_stale)) != NOTHING:
            self._grow(log.items.item(start), int(log.updates[log.update_of[start]]["length"]))

    def load_row(self, left: int, items: Ints, counts: Ints) -> None:
        """Start a row afresh from all its counts, which must be within the row limit."""
        while not _LOAD_ROW.call(self._arrays(), left, items, counts):
            self._grow(left, len(items))

    def _arrays(self) -> _Arrays:
        return _Arrays(
            self._top_rows.arrays,
            self._vocabulary.sort_keys,
            self._reach,
            self._is_marked,
            self._blocks,
            self._row_limit,
            self.is_lagging,
            self._view.popularity.support,
            self._updates_since_load,
        )

    def _grow(self, left: int, extra: int) -> None:
        self._top_rows.make_room(1)
        if self.is_lagging:
            return
        blocks = self._blocks
        named = blocks._replace(of_row=blocks.of_row.view(np.recarray))
        lacking = most_cells_taken(named, left, extra) - (len(blocks.cells) - blocks.end.item())
        more = lacking + len(blocks.cells) // 16 if lacking > 0 else 0
        self._ask_for(more * blocks.cells.itemsize)
        if not self.is_lagging:
            # In place, because a copy would double the peak of the largest array there is.
            blocks.cells.resize(len(blocks.cells) + more, refcheck=False)
