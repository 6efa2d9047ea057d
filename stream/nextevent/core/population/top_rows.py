"""Top rows: for each left-hand item a, the 50 items b with the largest count, in order.

A *row* is all the counts of one left-hand item. Ranking reads only its top, and takes the rest to
be 0.

On Kafka every worker reads every top row, so their names travel as one string of bytes that kernels
write and read. As a list of strings, through msgspec, a row costs 14 µs and not 6 among 4,000
items, and 42 µs and not 22 among 100,000.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nextevent.core.population.row_table import RowTable
from nextevent.kernels.arrays import Bytes, Ints, Records
from nextevent.kernels.jit import compiled, kernel, slicing
from nextevent.kernels.joined_names import NameIndex, append_name
from nextevent.kernels.texts import Texts
from nextevent.kernels.top_counts import ITEM_COUNT
from nextevent.kernels.vocabulary import Vocabulary

WIDTH = 50
_COUNT = np.dtype("<i4")

PackedRow = tuple[bytes, bytes]
"""A top row's `joined_names`, and their counts as little-endian 32-bit integers."""


class TopRowArrays(NamedTuple):
    """What kernels read: see `RowTable`."""

    place_of: Ints
    last_place: Ints
    lengths: Ints
    cells: Records
    """By place: WIDTH cells, of which the first `lengths[place]` are in use."""


@slicing
def top_row(rows: TopRowArrays, left: int) -> Records:
    place = rows.place_of[left]
    cells: Records = rows.cells[place]
    return cells[: rows.lengths[place]]


@compiled
def count_in(rows: TopRowArrays, left: int, item: int) -> int:
    """0 if the pair is not in the top row."""
    for cell in top_row(rows, left):
        if cell.item == item:
            return int(cell.count)
    return 0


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


class TopRows(RowTable[TopRowArrays]):
    """The top rows of one statistic."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        place_of, last_place, lengths = (np.zeros(1, np.int32) for _ in range(3))
        cells = np.zeros((1, WIDTH), ITEM_COUNT)
        super().__init__(vocabulary, TopRowArrays(place_of, last_place, lengths, cells))

    def cells_of(self, left: int) -> Records:
        place = self.arrays.place_of.item(left)
        return self.arrays.cells[place, : self.arrays.lengths.item(place)]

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

    def replace(self, lefts: Ints, rows: Sequence[PackedRow], index: NameIndex) -> None:
        """Raises ValueError if the rows are damaged."""
        items = index.numbers(b"".join(names for names, _ in rows))
        counts = np.frombuffer(b"".join(each for _, each in rows), _COUNT)
        lengths = np.array([len(each) // _COUNT.itemsize for _, each in rows], np.int32)
        if not len(items) == len(counts) == lengths.sum() or lengths.max(initial=0) > WIDTH:
            raise ValueError("a published row does not add up")
        cells = np.zeros((len(rows), WIDTH), ITEM_COUNT)
        is_used = np.arange(WIDTH) < lengths[:, None]
        cells["item"][is_used] = items
        cells["count"][is_used] = counts
        self._put(lefts, (lengths, cells))
