"""Counts baskets into the population's pair tables, and keeps their top rows in step."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nextevent.kernels.arrays import Flags, Ints, Longs, with_room
from nextevent.kernels.jit import Pinned, kernel, part
from nextevent.kernels.references import reference
from nextevent.kernels.texts import Names
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.kinds import NEAR_PLACES, Kind
from nextevent.rules import pairs as tables
from nextevent.rules.leaders import place_among, promote
from nextevent.rules.pairs import Pairs, block_of, cell_for
from nextevent.rules.population import (
    Popularity,
    Population,
    TopRows,
    cells_of,
    own_row,
    recount_popular,
)

NEVER = 2**62
_NOW = NEVER - 1
_AFTER, _PATIENTS, _NEAR, _NEXT = map(int, (Kind.AFTER, Kind.PATIENTS, Kind.NEAR, Kind.NEXT))
_UNLIMITED = 2**31


class _Table(NamedTuple):
    kind: int
    keeps_supports: bool
    row_limit: int
    pairs: Pairs
    tops: TopRows
    popularity: Popularity
    counts_from: Longs
    names: Names


@part
def _relist(table: _Table, left: int) -> None:
    row, length = own_row(table.tops, left), 0
    leaders = cells_of(table.tops, row)
    for cell in block_of(table.pairs, left):
        if cell.count > 0:
            length = promote(leaders, length, cell.item - 1, 0, cell.count, table.names)
    table.tops.lengths[row] = length


@part
def _add_to_row(table: _Table, left: int, rights: Ints) -> None:
    pairs = table.pairs
    tables.make_room(pairs, left, len(rights))
    block, row = block_of(pairs, left), own_row(table.tops, left)
    # Counting first, in a loop of its own, lets the waits for memory overlap.
    for right in rights:
        if right != left:
            cell = block[cell_for(block, right)]
            pairs.rows[left].used += cell.item == 0
            cell.item, cell.count = right + 1, cell.count + 1
    leaders, length = cells_of(table.tops, row), table.tops.lengths[row]
    for right in rights:
        if right != left:
            count = block[cell_for(block, right)].count
            length = promote(leaders, length, right, count - 1, count, table.names)
    table.tops.lengths[row] = length


@part
def _take_from_row(table: _Table, left: int, rights: Ints) -> bool:
    """Returns whether one of the row's leaders has fallen."""
    block, row, is_stale = block_of(table.pairs, left), own_row(table.tops, left), False
    leaders, length = cells_of(table.tops, row), table.tops.lengths[row]
    for right in rights[: len(rights) if len(block) else 0]:
        cell = block[cell_for(block, right)]
        if cell.count > 0:  # It may have been pruned.
            cell.count -= 1
            is_stale = is_stale or place_among(leaders, length, right) < length
    return is_stale


@part
def _count_support(table: _Table, item: int, sign: int) -> bool:
    """Returns whether one of the most popular has fallen."""
    popularity, sizes = table.popularity, table.popularity.sizes[0]
    old = popularity.support[item]
    popularity.support[item] += sign
    if sign < 0:
        return bool(place_among(popularity.popular, sizes.popular, item) < sizes.popular)
    sizes.popular = promote(popularity.popular, sizes.popular, item, old, old + 1, table.names)
    return False


@part
def _cells_lacking(table: _Table, lefts: Ints, extra: int) -> int:
    """How many more cells a change to these rows could need. At least 1 if top rows are short."""
    wanted = -tables.spare_cells(table.pairs)
    for left in lefts:
        wanted += tables.cells_wanted(table.pairs, left, extra)
    return max(wanted, int(table.tops.last[0] + len(lefts) >= len(table.tops.lengths)))


@part
def _rights_of(kind: int, size: int, lefts: int, position: int) -> tuple[int, int]:
    """Where the items that are counted with this one start and end."""
    if lefts or kind == _PATIENTS:
        return lefts or size, size
    if kind == _NEAR:
        return max(0, position - NEAR_PLACES), position + NEAR_PLACES + 1
    if kind == _NEXT:
        return position + 1, position + 2
    return position + 1 if kind == _AFTER else 0, size


@kernel
def _count(whole: _Table, items: Ints, sign: int, lefts: int, moment: int) -> int:
    """Returns 0, or else changes nothing and returns `_cells_lacking`."""
    table, is_stale = reference(whole), False
    lacking = _cells_lacking(table, items, len(items))
    if lacking:
        return lacking
    for position, left in enumerate(items[: lefts or len(items)]):
        if table.counts_from[left] > moment:
            continue
        start, end = _rights_of(table.kind, len(items), lefts, position)
        rights, has_fallen = items[start:end], False
        if sign > 0:
            _add_to_row(table, left, rights)
        else:
            has_fallen = _take_from_row(table, left, rights)
        if tables.prune(table.pairs, left, table.row_limit) or has_fallen:
            _relist(table, left)
        if table.keeps_supports and lefts in (0, len(items)):
            is_stale |= _count_support(table, left, sign)
            # One share counts each basket, so the shares' totals add up.
            table.popularity.sizes[0].baskets += sign * (position + lefts == 0)
    if is_stale:
        recount_popular(table.popularity, table.names)
    return 0


@kernel
def _load_row(whole: _Table, lefts: Ints, items: Ints, counts: Ints) -> int:
    """`lefts` is one item. Returns what `_count` does."""
    table, left = reference(whole), lefts[0]
    lacking = _cells_lacking(table, lefts, len(items))
    if lacking:
        return lacking
    tables.make_room(table.pairs, left, len(items))
    block = block_of(table.pairs, left)
    for index, item in enumerate(items):
        cell = block[cell_for(block, item)]
        cell.item, cell.count = item + 1, counts[index]
    table.pairs.rows[left].used = len(items)
    _relist(table, left)
    return 0


_COUNT, _LOAD_ROW = Pinned(_count), Pinned(_load_row)


class Census:
    """The pair tables of some left-hand items. `population` is what ranking would read of them."""

    def __init__(self, vocabulary: Vocabulary, kinds: Iterable[Kind], limit: int | None) -> None:
        self.population = Population(vocabulary)
        self.kinds = list(kinds)
        self.counts_from: Longs = np.zeros(1, np.int64)
        """For each item, the first moment whose baskets its row takes. NEVER if it is not here."""
        self._vocabulary = vocabulary
        self._pairs = {kind: tables.no_pairs() for kind in self.kinds}
        self._row_limit = limit or _UNLIMITED
        vocabulary.size_along(self)

    def fit(self, items: int) -> None:
        self.counts_from = with_room(self.counts_from, items)
        for kind, pairs in self._pairs.items():
            self._pairs[kind] = pairs._replace(rows=with_room(pairs.rows, items))

    def pair_count(self) -> int:
        return sum(int(pairs.rows["used"].sum()) for pairs in self._pairs.values())

    def count(self, items: Ints, sign: int, lefts: int = 0, moment: int = _NOW) -> None:
        """Add a basket or, with a sign of -1, subtract it. `lefts` is as in a lesson."""
        for kind in self.kinds:
            while lacking := _COUNT.call(self._table(kind), items, sign, lefts, moment):
                self._grow(kind, len(items), lacking)

    def whole_row(self, kind: Kind, left: int) -> tuple[Ints, Ints]:
        """Every item counted with this one, in no order, and their counts."""
        start, capacity, _ = self._pairs[kind].rows.item(left)
        block = self._pairs[kind].cells[start : start + capacity]
        held = block[block["count"] > 0]
        return held["item"] - 1, held["count"]

    def is_counted(self, items: Longs) -> Flags:
        """Whether each has a support here, or stands on the right of any pair."""
        counted = self.population.popularity.support > 0
        for pairs in self._pairs.values():
            counted[pairs.cells["item"][pairs.cells["count"] > 0] - 1] = True
        return counted[items]

    def load_row(self, kind: Kind, left: int, items: Ints, counts: Ints) -> None:
        """Fill a row that is still empty."""
        lefts = np.array([left], np.int32)
        while lacking := _LOAD_ROW.call(self._table(kind), lefts, items, counts):
            self._grow(kind, 1, lacking)

    def _table(self, kind: Kind) -> _Table:
        population, pairs = self.population, self._pairs[kind]
        arrays = pairs, population.tops[kind], population.popularity, self.counts_from
        numbers = kind + 0, kind is self.kinds[0], self._row_limit
        return tuple.__new__(_Table, (*numbers, *arrays, self._vocabulary.order))

    def _grow(self, kind: Kind, rows: int, cells: int) -> None:
        self.population.make_room(kind, rows)
        held = self._pairs[kind].cells
        # In place, because a copy would double the peak of the largest array there is.
        held.resize(len(held) + cells + len(held) // 16 * (cells > 1), refcheck=False)
