"""Top rows: for each left-hand item a, the 50 items b with the largest count, in order.

A *row* is all the counts of one left-hand item. Ranking reads only its top, and takes the rest to
be 0. Rows get their place in the array when first written, so an item without one costs 4 bytes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nextevent.kernels.arrays import Ints, Records, with_room
from nextevent.kernels.jit import compiled, kernel, slicing
from nextevent.kernels.top_counts import ITEM_COUNT
from nextevent.kernels.vocabulary import Vocabulary

WIDTH = 50


class TopRowArrays(NamedTuple):
    """What kernels read. The row at place n starts at `cells[n * WIDTH]`. Place 0 stays empty."""

    place_of: Ints
    lengths: Ints
    cells: Records
    last_place: Ints
    """One number: the highest place in use."""


@slicing
def cells_at(rows: TopRowArrays, place: int) -> Records:
    """All WIDTH cells of a place, used or not."""
    return rows.cells[place * WIDTH : (place + 1) * WIDTH]


@slicing
def top_row(rows: TopRowArrays, left: int) -> Records:
    place = rows.place_of[left]
    return rows.cells[place * WIDTH : place * WIDTH + rows.lengths[place]]


@compiled
def claim_place(rows: TopRowArrays, left: int) -> int:
    """The place of the item's row, which is given one if it has none. There must be room."""
    if not rows.place_of[left]:
        rows.last_place[0] += 1
        rows.place_of[left] = rows.last_place[0]
    return int(rows.place_of[left])


@kernel
def _fill(rows: TopRowArrays, lefts: Ints, lengths: Ints, items: Ints, counts: Ints) -> None:
    at = 0
    for index, left in enumerate(lefts):
        place = claim_place(rows, left)
        rows.lengths[place] = lengths[index]
        for cell in cells_at(rows, place)[: lengths[index]]:
            cell.item = items[at]
            cell.count = counts[at]
            at += 1


class TopRows:
    """The top rows of one statistic."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self.arrays = TopRowArrays(
            place_of=np.zeros(1, np.int32),
            lengths=np.zeros(1, np.int32),
            cells=np.zeros(WIDTH, ITEM_COUNT),
            last_place=np.zeros(1, np.int32),
        )
        vocabulary.size_along(self)

    def fit(self, items: int) -> None:
        self.arrays = self.arrays._replace(place_of=with_room(self.arrays.place_of, items))

    def make_room(self, new_rows: int) -> TopRowArrays:
        arrays = self.arrays
        wanted = arrays.last_place.item() + 1 + new_rows
        if wanted >= len(arrays.lengths):
            # In place, because a copy would double the peak of a large array.
            arrays.lengths.resize(wanted + wanted // 4 + 1, refcheck=False)
            arrays.cells.resize(len(arrays.lengths) * WIDTH, refcheck=False)
        return arrays

    def of(self, left: int) -> tuple[tuple[str, ...], list[int]]:
        """The items of one top row, and their counts."""
        place = self.arrays.place_of.item(left)
        cells = self.arrays.cells[place * WIDTH : place * WIDTH + self.arrays.lengths.item(place)]
        return self._vocabulary.names_of(cells["item"]), cells["count"].tolist()

    def replace(self, lefts: Ints, rows: Sequence[tuple[Sequence[str], Sequence[int]]]) -> None:
        """Each row is as `of` gives it."""
        items = self._vocabulary.numbers([item for names, _ in rows for item in names[:WIDTH]])
        counts = np.array([count for _, each in rows for count in each[:WIDTH]], np.int32)
        lengths = np.array([min(WIDTH, len(names)) for names, _ in rows], np.int32)
        _fill(self.make_room(len(rows)), lefts, lengths, items, counts)
