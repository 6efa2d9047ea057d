"""A `PairStore` that holds nothing but the top rows. It takes over when whole rows do not fit.

The count of every pair in a top row is always exact, so explanations stay true. What lags is which
pairs are there: one from outside can enter only when the row is loaded again. That is due when the
updates since the last load pass an eighth of #a. So no pair that is left out has a confidence more
than 1/8 above that of one that is in, and in practice the gap is a count or two.
"""

from typing import NamedTuple

import numpy as np

from nextevent.core.population.row_table import claim_place
from nextevent.core.population.statistic import Reach, Statistic
from nextevent.core.population.top_rows import TopRowArrays, top_row
from nextevent.core.population.update_log import NO_ROW_HERE, LogArrays, partners
from nextevent.core.population.view import PopulationView
from nextevent.kernels.arrays import Bools, Ints, Records, with_room
from nextevent.kernels.jit import Pinned, compiled, kernel
from nextevent.kernels.references import reference
from nextevent.kernels.texts import SortKeys
from nextevent.kernels.top_counts import promote, restore_order
from nextevent.kernels.vocabulary import Vocabulary

LAG_DIVISOR = 8


class _Arrays(NamedTuple):
    tops: TopRowArrays
    keys: SortKeys
    supports: Ints
    updates_since_load: Ints
    is_partner: Bools
    """By item. All false between calls."""
    reach: Reach


@compiled
def _change_top_row(store: _Arrays, left: int, rights: Ints, sign: int) -> None:
    top: Records = top_row(store.tops, left)
    for right in rights:
        store.is_partner[right] = True
    has_changed = False
    for cell in top:
        if store.is_partner[cell.item]:
            cell.count += sign
            has_changed = True
    for right in rights:
        store.is_partner[right] = False
    if has_changed:
        store.tops.lengths[store.tops.place_of[left]] = restore_order(top, store.keys)


@compiled
def _apply_entry(store: _Arrays, log: LogArrays, entry: int, is_stale: Bools) -> None:
    update = log.updates[log.update_of[entry]]
    left = log.items[entry]
    if is_stale[left] or not update.statistics & store.reach.bit:
        return
    store.updates_since_load[left] += 1
    if LAG_DIVISOR * store.updates_since_load[left] > store.supports[left]:
        is_stale[left] = True
    else:
        first_right, last_right = partners(update, entry, store.reach)
        _change_top_row(store, left, log.items[first_right:last_right], update.sign)


@kernel
def _apply(arrays: _Arrays, whole_log: LogArrays, first: int, last: int, is_stale: Bools) -> None:
    store = reference(arrays)
    log = reference(whole_log)
    end = log.updates[last - 1].start + log.updates[last - 1].length
    for entry in range(log.updates[first].start, end):
        if log.previous[entry] != NO_ROW_HERE:
            _apply_entry(store, log, entry, is_stale)


@compiled
def _fill_top_row(store: _Arrays, left: int, items: Ints, counts: Ints) -> None:
    place = claim_place(store.tops, left)
    top = store.tops.cells[place]
    length = 0
    for index, item in enumerate(items):
        length = promote(top, length, item, 0, counts[index], store.keys)
    store.tops.lengths[place] = length
    store.updates_since_load[left] = 0


@kernel
def _load_row(arrays: _Arrays, left: int, items: Ints, counts: Ints) -> None:
    _fill_top_row(reference(arrays), left, items, counts)


_APPLY = Pinned(_apply)
_LOAD_ROW = Pinned(_load_row)


class LeadingPairs:
    bytes_held = 0

    def __init__(self, statistic: Statistic, vocabulary: Vocabulary, view: PopulationView) -> None:
        self._reach = statistic.reach
        self._vocabulary = vocabulary
        self._view = view
        self._top_rows = view.top_rows[statistic]
        self._updates_since_load: Ints = np.zeros(1, np.int32)
        vocabulary.size_along(self)

    def fit(self, items: int) -> None:
        self._updates_since_load = with_room(self._updates_since_load, items)
        self._is_partner = np.zeros(items, np.bool_)

    def apply(self, log: LogArrays, first: int, last: int, is_stale: Bools) -> None:
        _APPLY.call(self._arrays(), log, first, last, is_stale)

    def load_row(self, left: int, items: Ints, counts: Ints) -> None:
        self._top_rows.make_room(1)
        _LOAD_ROW.call(self._arrays(), left, items, counts)

    def _arrays(self) -> _Arrays:
        return _Arrays(
            self._top_rows.arrays,
            self._vocabulary.sort_keys,
            self._view.popularity.support,
            self._updates_since_load,
            self._is_partner,
            self._reach,
        )
