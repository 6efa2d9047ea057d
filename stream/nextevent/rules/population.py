"""What ranking reads of the population: each item's support and top rows, and the most popular."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from nextevent.kernels.arrays import Ints, Rows, with_room
from nextevent.kernels.jit import inlined, kernel, part
from nextevent.kernels.references import reference
from nextevent.kernels.texts import Names
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.kinds import Kind
from nextevent.rules.leaders import CELL, promote

WIDTH = 50
SHRINKAGE = 20
"""A population rule is worth #(a and b) / (#a + 20)."""

_SIZES = np.dtype([("baskets", "i8"), ("popular", "i8")])


class TopRows(NamedTuple):
    """For each left-hand item, its largest counts. Row 0 is the empty one."""

    row_of: Ints
    lengths: Ints
    cells: Rows
    last: Ints


class Popularity(NamedTuple):
    support: Ints
    popular: Rows
    sizes: Rows


@inlined
def cells_of(tops: TopRows, row: int) -> Rows:
    return tops.cells[row * WIDTH : (row + 1) * WIDTH]


@inlined
def top_row(tops: TopRows, item: int) -> Rows:
    row = tops.row_of[item]
    return tops.cells[row * WIDTH : row * WIDTH + tops.lengths[row]]


@part
def own_row(tops: TopRows, item: int) -> int:
    if not tops.row_of[item]:
        tops.last[0] += 1
        tops.row_of[item] = tops.last[0]
    return int(tops.row_of[item])


@part
def recount_popular(popularity: Popularity, names: Names) -> None:
    length = 0
    for item, support in enumerate(popularity.support):
        if support > 0:
            length = promote(popularity.popular, length, item, 0, support, names)
    popularity.sizes[0].popular = length


@kernel
def _recount_popular(popularity: Popularity, names: Names) -> None:
    recount_popular(reference(popularity), reference(names))


@kernel
def _fill(tops: TopRows, lefts: Ints, lengths: Ints, items: Ints, counts: Ints) -> None:
    at = 0
    for index, left in enumerate(lefts):
        row = own_row(tops, left)
        tops.lengths[row] = lengths[index]
        for cell in cells_of(tops, row)[: lengths[index]]:
            cell.item, cell.count = items[at], counts[at]
            at += 1


def _no_rows() -> TopRows:
    row_of, lengths, last = (np.zeros(1, np.int32) for _ in range(3))
    return TopRows(row_of, lengths, np.zeros(WIDTH, CELL), last)


class Population:
    """Embedded, a census keeps it exact. On Kafka it is a copy, filled from published rows."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self.tops = {kind: _no_rows() for kind in Kind}
        self.popularity = Popularity(np.zeros(1, np.int32), np.zeros(64, CELL), np.zeros(1, _SIZES))
        vocabulary.size_along(self)

    @property
    def baskets(self) -> int:
        return int(self.popularity.sizes.item(0)[0])

    @baskets.setter
    def baskets(self, count: int) -> None:
        self.popularity.sizes[0] = count, self.popularity.sizes.item(0)[1]

    def fit(self, items: int) -> None:
        self.popularity = self.popularity._replace(
            support=with_room(self.popularity.support, items)
        )
        for kind, tops in self.tops.items():
            self.tops[kind] = tops._replace(row_of=with_room(tops.row_of, items))

    def make_room(self, kind: Kind, new_rows: int) -> TopRows:
        tops = self.tops[kind]
        if (rows := tops.last.item() + 1 + new_rows) >= len(tops.lengths):
            tops.lengths.resize(rows + rows // 4 + 1, refcheck=False)
            tops.cells.resize(len(tops.lengths) * WIDTH, refcheck=False)
        return tops

    def know_popular(self, count: int) -> None:
        """Keep so many of the most popular items in order from now on."""
        self.popularity = self.popularity._replace(popular=np.zeros(count, CELL))
        _recount_popular(self.popularity, self._vocabulary.order)

    def set_supports(self, items: Ints, supports: Iterable[int], baskets: int) -> None:
        self.popularity.support[items] = list(supports)
        _recount_popular(self.popularity, self._vocabulary.order)
        # Partial sums arrive one by one, and no share may exceed 1 in between.
        self.baskets = max(baskets, int(self.popularity.support.max()))

    def set_rows(
        self, kind: Kind, lefts: Ints, rows: Sequence[tuple[Sequence[str], Sequence[int]]]
    ) -> None:
        """Each row is its items, in order, and their counts."""
        items = self._vocabulary.numbers([item for names, _ in rows for item in names[:WIDTH]])
        counts = np.array([count for _, each in rows for count in each[:WIDTH]], np.int32)
        lengths = np.array([min(WIDTH, len(names)) for names, _ in rows], np.int32)
        _fill(self.make_room(kind, len(rows)), lefts, lengths, items, counts)

    def row(self, kind: Kind, left: int) -> tuple[tuple[str, ...], list[int]]:
        tops = self.tops[kind]
        row = tops.row_of.item(left)
        cells = tops.cells[row * WIDTH : row * WIDTH + tops.lengths.item(row)]
        return self._vocabulary.names_of(cells["item"]), cells["count"].tolist()
