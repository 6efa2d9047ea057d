"""Counts baskets into the population's pair tables, and keeps their top rows in step."""

from collections.abc import Iterable
from typing import NamedTuple

from nextevent.kinds import Kind
from nextevent.rules import pairs as tables
from nextevent.rules.arrays import Flags, Ints, Longs, with_room
from nextevent.rules.jit import Pinned, kernel, part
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
from nextevent.rules.references import reference
from nextevent.rules.texts import Texts
from nextevent.rules.vocabulary import Vocabulary

_AFTER = int(Kind.AFTER)
_UNLIMITED = 2**31


class Change(NamedTuple):
    """A basket to add or, with a sign of -1, to subtract."""

    items: Ints
    owned: Flags
    """Which of the items have their rows here."""
    sign: int


class _Table(NamedTuple):
    kind: int
    pairs: Pairs
    tops: TopRows
    row_limit: int


@part
def _relist(table: _Table, left: int, names: Texts) -> None:
    row, length = own_row(table.tops, left), 0
    leaders = cells_of(table.tops, row)
    for cell in block_of(table.pairs, left):
        if cell.count > 0:
            length = promote(leaders, length, cell.item - 1, 0, cell.count, names)
    table.tops.lengths[row] = length


@part
def _count_row(table: _Table, change: Change, position: int, names: Texts) -> None:
    items, pairs = change.items, table.pairs
    left, first = items[position], position + 1 if table.kind == _AFTER else 0
    if change.sign > 0:
        tables.make_room(pairs, left, len(items) - first)
    block, row = block_of(pairs, left), own_row(table.tops, left)
    leaders, length, is_stale = cells_of(table.tops, row), table.tops.lengths[row], False
    for right in items[first : len(items) if len(block) else 0]:
        cell = block[cell_for(block, right)]
        if right != left and change.sign > 0:
            pairs.rows[left].used += cell.item == 0
            cell.item, cell.count = right + 1, cell.count + 1
            length = promote(leaders, length, right, cell.count - 1, cell.count, names)
        elif cell.count > 0:  # It may have been pruned.
            cell.count -= 1
            is_stale = is_stale or place_among(leaders, length, right) < length
    table.tops.lengths[row] = length
    if tables.prune(pairs, left, table.row_limit) or is_stale:
        _relist(table, left, names)


@kernel
def _count_pairs(table: _Table, change: Change, names: Texts) -> int:
    """Returns 0, or else changes nothing and returns how many more cells it needs."""
    wanted = -tables.spare_cells(reference(table.pairs))
    for left in change.items:
        wanted += tables.cells_wanted(reference(table.pairs), left, len(change.items))
    if wanted > 0:
        return wanted
    for position in range(len(change.items)):
        if change.owned[position]:
            _count_row(reference(table), reference(change), position, reference(names))
    return 0


@kernel
def _count_supports(popularity: Popularity, change: Change, names: Texts) -> None:
    support, popular, sizes = popularity.support, popularity.popular, popularity.sizes[0]
    is_stale = False
    for position, item in enumerate(change.items):
        if change.owned[position]:
            old, support[item] = support[item], support[item] + change.sign
            if change.sign > 0:
                sizes.popular = promote(
                    popular, sizes.popular, item, old, old + 1, reference(names)
                )
            elif place_among(popular, sizes.popular, item) < sizes.popular:
                is_stale = True
    if is_stale:
        recount_popular(popularity, reference(names))


@kernel
def _load_row(table: _Table, left: int, items: Ints, counts: Ints, names: Texts) -> int:
    """Returns what `_count_pairs` does."""
    pairs = reference(table.pairs)
    wanted = tables.cells_wanted(pairs, left, len(items)) - tables.spare_cells(pairs)
    if wanted > 0:
        return wanted
    tables.make_room(pairs, left, len(items))
    block = block_of(pairs, left)
    for index, item in enumerate(items):
        cell = block[cell_for(block, item)]
        cell.item, cell.count = item + 1, counts[index]
    pairs.rows[left].used = len(items)
    _relist(reference(table), left, reference(names))
    return 0


_COUNT_PAIRS, _COUNT_SUPPORTS = Pinned(_count_pairs), Pinned(_count_supports)


class Census:
    """The pair tables of some left-hand items. `population` is what ranking would read of them."""

    def __init__(self, vocabulary: Vocabulary, kinds: Iterable[Kind], limit: int | None) -> None:
        self.population = Population(vocabulary)
        self._vocabulary = vocabulary
        self._pairs = {kind: tables.no_pairs() for kind in kinds}
        self._row_limit = limit or _UNLIMITED
        vocabulary.size_along(self)

    @property
    def kinds(self) -> list[Kind]:
        return list(self._pairs)

    def fit(self, items: int) -> None:
        for kind, pairs in self._pairs.items():
            self._pairs[kind] = pairs._replace(rows=with_room(pairs.rows, items))

    def pair_count(self) -> int:
        return sum(int(pairs.rows["used"].sum()) for pairs in self._pairs.values())

    def count(self, change: Change) -> None:
        names = self._vocabulary.utf8
        _COUNT_SUPPORTS.call(self.population.popularity, change, names)
        for kind in self._pairs:
            table = self._table(kind, len(change.items))
            while wanted := _COUNT_PAIRS.call(table, change, names):
                _grow(table.pairs, wanted)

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
        table = self._table(kind, 1)
        while wanted := _load_row(table, left, items, counts, self._vocabulary.utf8):
            _grow(table.pairs, wanted)

    def _table(self, kind: Kind, new_rows: int) -> _Table:
        tops = self.population.make_room(kind, new_rows)
        return _Table(int(kind), self._pairs[kind], tops, self._row_limit)


def _grow(pairs: Pairs, wanted: int) -> None:
    # In place, because a copy would double the peak of the largest array there is.
    pairs.cells.resize(len(pairs.cells) * 9 // 8 + wanted, refcheck=False)
