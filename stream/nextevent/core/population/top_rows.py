"""Top rows: for each left-hand item a, the 50 items b with the largest count, in order.

A *row* is all the counts of one left-hand item. Ranking reads only its top, and takes the rest to
be 0. Rows get their place in the array when first written, so an item without one costs 4 bytes.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nextevent.kernels.arrays import Bytes, Ints, Records, with_room
from nextevent.kernels.jit import compiled, kernel, slicing
from nextevent.kernels.joined_names import NameIndex, append_name, joined
from nextevent.kernels.texts import Texts
from nextevent.kernels.top_counts import ITEM_COUNT
from nextevent.kernels.vocabulary import Vocabulary

WIDTH = 50
_COUNT = np.dtype("<i4")

PackedRow = tuple[bytes, bytes]
"""A top row's `joined_names`, and their counts as little-endian 32-bit integers."""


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
def count_in(rows: TopRowArrays, left: int, item: int) -> int:
    """0 if the pair is not in the top row."""
    for cell in top_row(rows, left):
        if cell.item == item:
            return int(cell.count)
    return 0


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


@kernel
def _pack(
    rows: TopRowArrays, lefts: Ints, names: Texts, out: Bytes, counts: Ints, ends: Ints
) -> None:
    """Lay the rows end to end. `ends[n]` is where row n - 1 ends, in `out` and in `counts`."""
    at = 0
    cells = 0
    for index, left in enumerate(lefts):
        for cell in top_row(rows, left):
            at = append_name(names, cell.item, out, at)
            counts[cells] = cell.count
            cells += 1
        ends[index + 1, 0] = at
        ends[index + 1, 1] = cells


@kernel
def _copy(rows: TopRowArrays, source: TopRowArrays, lefts: Ints) -> None:
    for left in lefts:
        place = claim_place(rows, left)
        cells = top_row(source, left)
        rows.lengths[place] = len(cells)
        for index, cell in enumerate(cells):
            rows.cells[place * WIDTH + index] = cell


def packed_row(names: tuple[str, ...], counts: Sequence[int]) -> PackedRow:
    return joined(names), np.array(counts, _COUNT).tobytes()


@kernel
def _move_down(rows: TopRowArrays, lefts: Ints, places: Ints) -> None:
    """Give these rows, which are in the order of their places, the first places."""
    rows.last_place[0] = 0
    for index, left in enumerate(lefts):
        place = claim_place(rows, left)
        rows.lengths[place] = rows.lengths[places[index]]
        for cell in range(WIDTH):
            rows.cells[place * WIDTH + cell] = rows.cells[places[index] * WIDTH + cell]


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
            arrays.lengths.resize(wanted + wanted // 8 + 1, refcheck=False)
            arrays.cells.resize(len(arrays.lengths) * WIDTH, refcheck=False)
        return arrays

    def keep_only(self, lefts: Ints) -> None:
        """Drop every other row, and give back the memory."""
        arrays = self.arrays
        lefts = lefts[arrays.place_of[lefts] > 0]
        lefts = lefts[np.argsort(arrays.place_of[lefts])]
        places = arrays.place_of[lefts]
        arrays.place_of.fill(0)
        _move_down(arrays, lefts, places)
        arrays.lengths.resize(len(lefts) + 2, refcheck=False)
        arrays.cells.resize(len(arrays.lengths) * WIDTH, refcheck=False)

    def cells_of(self, left: int) -> Records:
        place = self.arrays.place_of.item(left)
        return self.arrays.cells[place * WIDTH : place * WIDTH + self.arrays.lengths.item(place)]

    def of(self, left: int) -> tuple[tuple[str, ...], list[int]]:
        """The items of one top row, and their counts."""
        cells = self.cells_of(left)
        return self._vocabulary.names_of(cells["item"]), cells["count"].tolist()

    def packed(self, lefts: Ints) -> list[PackedRow]:
        vocabulary = self._vocabulary
        cells = WIDTH * len(lefts)
        names = np.empty(cells * vocabulary.longest_json, np.uint8)
        counts = np.empty(cells, _COUNT)
        ends = np.zeros((len(lefts) + 1, 2), np.int32)
        _pack(self.arrays, lefts, vocabulary.sort_keys.utf8, names, counts, ends)
        return [
            (names.data[name:next_name].tobytes(), counts.data[cell:next_cell].tobytes())
            for (name, cell), (next_name, next_cell) in pairwise(ends.tolist())
        ]

    def copy_from(self, source: "TopRows", lefts: Ints) -> None:
        _copy(self.make_room(len(lefts)), source.arrays, lefts)

    def replace(self, lefts: Ints, rows: Sequence[PackedRow], index: NameIndex) -> None:
        """Raises ValueError if the rows are damaged."""
        items = index.numbers(b"".join(names for names, _ in rows))
        counts = np.frombuffer(b"".join(each for _, each in rows), _COUNT).astype(np.int32)
        lengths = np.array([len(each) // _COUNT.itemsize for _, each in rows], np.int32)
        if not len(items) == len(counts) == lengths.sum() or lengths.max(initial=0) > WIDTH:
            raise ValueError("a published row does not add up")
        _fill(self.make_room(len(rows)), lefts, lengths, items, counts)
