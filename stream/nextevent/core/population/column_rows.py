"""Rows whose cells hold several counts of one pair, for statistics that are read together.

A rule may need a numerator and a denominator of the same pair, which separate top rows could
not promise. Here every count of a cell is exact, and so is each column's total over the row.

A row holds `WIDTH` cells, the first of which is (a, a). If it has more pairs, it holds the leading
ones, and is loaded again before a pair that is left out can have gained 4 meetings and 1/64 of #a.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextevent.core.population.row_table import RowTable, claim_place
from nextevent.core.population.statistic import SUPPORTS, Statistic, mask_of
from nextevent.core.population.update_log import LogArrays, adds_to, counts_for
from nextevent.kernels.arrays import Bools, Ints, Longs, Record, Records
from nextevent.kernels.jit import Pinned, compiled, kernel
from nextevent.kernels.references import reference
from nextevent.kernels.vocabulary import Vocabulary

WIDTH = 128
_BUCKETS = 256
_LEAST_GAIN = 4
_GAIN_DIVISOR = 64
_HEAD = np.dtype([("length", "i4"), ("is_partial", "?")], align=True)
_COUNT = np.dtype("<i4")
_TOTAL = np.dtype("<i8")

PackedCells = tuple[tuple[str, ...], bytes, bytes]
"""A row's items, their counts, and its totals, as little-endian integers of 32 and 64 bits."""


class ColumnArrays(NamedTuple):
    """What kernels read: see `RowTable`. All but the first two are by place."""

    place_of: Ints
    last_place: Ints
    heads: Records
    items: Ints
    counts: Ints
    """By place, cell and column. The columns are the first so many that the domain declares."""
    totals: Longs
    """By place and column, without (a, a)."""
    missed: Ints
    """By place and a hash of the item: what pairs that are left out have gained since the load."""


class _Surroundings(NamedTuple):
    supports: Ints
    hashes: NDArray[np.uint32]
    is_unmet: Bools
    """By item. All false between calls."""
    is_stale: Bools
    bits: Longs
    lanes: Longs
    """These two are by column."""
    meetings: int
    """A mask."""


@compiled
def _add(counts: Ints | Longs, update: Record, times: int, around: _Surroundings) -> None:
    for column in range(len(counts)):
        if adds_to(update, around.bits[column], around.lanes[column]):
            counts[column] += update.sign * times


@compiled
def _meet(rows: ColumnArrays, around: _Surroundings, update: Record, left: int, right: int) -> None:
    """Count a pair that has no cell."""
    place = rows.place_of[left]
    head = rows.heads[place]
    head.is_partial |= head.length == WIDTH
    if not head.is_partial:
        rows.items[place, head.length] = right
        _add(rows.counts[place, head.length], update, 1, around)
        head.length += 1
    elif update.sign > 0 and update.statistics & around.meetings:
        bucket = around.hashes[right] % _BUCKETS
        rows.missed[place, bucket] += 1
        if rows.missed[place, bucket] >= _LEAST_GAIN + around.supports[left] // _GAIN_DIVISOR:
            around.is_stale[left] = True


@compiled
def _change_row(
    rows: ColumnArrays, around: _Surroundings, update: Record, left: int, rights: Ints
) -> None:
    place = rows.place_of[left]
    for right in rights:
        around.is_unmet[right] = True
    _add(rows.totals[place], update, len(rights) - around.is_unmet[left], around)
    for cell, item in enumerate(rows.items[place][: rows.heads[place].length]):
        if around.is_unmet[item]:
            around.is_unmet[item] = False
            _add(rows.counts[place, cell], update, 1, around)
    for right in rights:
        if around.is_unmet[right]:
            around.is_unmet[right] = False
            _meet(rows, around, update, left, right)


@compiled
def _apply_entry(rows: ColumnArrays, around: _Surroundings, log: LogArrays, entry: int) -> None:
    update = log.updates[log.update_of[entry]]
    left = log.items[entry]
    around.is_stale[left] |= rows.place_of[left] == 0
    if not around.is_stale[left]:
        rights = log.items[update.start + update.lefts : update.start + update.length]
        _change_row(rows, around, update, left, rights)


@kernel
def _apply(
    rows: ColumnArrays, around: _Surroundings, log: LogArrays, start: int, end: int, mask: int
) -> None:
    for entry in range(start, end):
        if counts_for(log, entry, mask) and log.updates[log.update_of[entry]].lefts:
            _apply_entry(reference(rows), reference(around), reference(log), entry)


_APPLY = Pinned(_apply)


def rules_among(statistic: Statistic, items: Ints, counts: Ints) -> tuple[Ints, Ints, Ints]:
    """From a row's cells: the right-hand items of its rules, their counts, and denominators."""
    assert statistic.denominators
    together = counts[:, statistic.column]
    denominators = np.maximum(together, statistic.denominators(counts))
    return items[together > 0], together[together > 0], denominators[together > 0]


class ColumnRows(RowTable[ColumnArrays]):
    """It has no column until it is first widened."""

    def __init__(self, vocabulary: Vocabulary, declared: Sequence[Statistic]) -> None:
        self.columns = 0
        self.statistics = declared[:0]
        """Those that have a column, in order."""
        self._declared = declared
        self._bits: Longs = np.array([each.bit for each in declared], np.int64)
        self._lanes: Longs = np.array([each.lane for each in declared], np.int64)
        self._meetings = sum(each.bit for each in declared if each.is_meeting)
        self._mask = 0
        arrays = ColumnArrays(
            place_of=np.zeros(1, np.int32),
            last_place=np.zeros(1, np.int32),
            heads=np.zeros(1, _HEAD),
            items=np.zeros((1, WIDTH), np.int32),
            counts=np.zeros((1, WIDTH, 0), np.int32),
            totals=np.zeros((1, 0), np.int64),
            missed=np.zeros((1, _BUCKETS), np.int32),
        )
        super().__init__(vocabulary, arrays)

    def widen(self, columns: int) -> None:
        """Have at least so many columns. New ones start at 0."""
        if (more := columns - self.columns) > 0:
            counts = np.pad(self.arrays.counts, ((0, 0), (0, 0), (0, more)))
            totals = np.pad(self.arrays.totals, ((0, 0), (0, more)))
            self.arrays = self.arrays._replace(counts=counts, totals=totals)
            self.columns = columns
            self.statistics = self._declared[:columns]
            self._mask = mask_of(self.statistics) & ~SUPPORTS

    def fit(self, items: int) -> None:
        super().fit(items)
        self._is_unmet = np.zeros(items, np.bool_)

    def apply(self, log: LogArrays, start: int, end: int, supports: Ints, is_stale: Bools) -> None:
        """As a `PairStore`'s. A row that is not held becomes stale."""
        hashes = self._vocabulary.row_hashes
        around = _Surroundings(
            supports, hashes, self._is_unmet, is_stale, self._bits, self._lanes, self._meetings
        )
        _APPLY.call(self.arrays, around, log, start, end, self._mask)

    def load_row(self, left: int, items: Ints, counts: Ints) -> None:
        """Start a row afresh from all its cells, of which the first is (a, a)."""
        totals = counts[1:].sum(axis=0)
        is_partial = len(items) > WIDTH
        if is_partial:
            kept = np.append(0, 1 + self._leading(items[1:], counts[1:]))
            items = items[kept]
            counts = counts[kept]
        self._set_row(left, items, counts, totals)
        self.arrays.heads[self.arrays.place_of.item(left)] = len(items), is_partial

    def row(self, left: int) -> tuple[Ints, Ints]:
        """The items of its cells, and their counts."""
        place = self.arrays.place_of.item(left)
        length = self.arrays.heads["length"].item(place)
        return self.arrays.items[place, :length], self.arrays.counts[place, :length]

    def packed(self, left: int) -> PackedCells:
        items, counts = self.row(left)
        # An empty cell may be all that is left of an erased subject's item.
        is_used = np.count_nonzero(counts, axis=1).astype(np.bool_) | (items == left)
        return (
            self._vocabulary.names_of(items[is_used]),
            counts[is_used].astype(_COUNT).tobytes(),
            self.arrays.totals[self.arrays.place_of[left]].astype(_TOTAL).tobytes(),
        )

    def replace(self, lefts: Ints, rows: Sequence[PackedCells | None]) -> None:
        """Raises ValueError if the rows are damaged."""
        for left, row in zip(lefts.tolist(), rows, strict=True):
            names, cells, sums = row or ((), b"", b"")
            totals = np.frombuffer(sums, _TOTAL)
            counts = np.frombuffer(cells, _COUNT).reshape(len(names), len(totals))
            self._set_row(left, self._vocabulary.numbers(names), counts, totals)

    def _leading(self, items: Ints, counts: Ints) -> NDArray[np.intp]:
        """Half have the largest counts in the last column that rules are made of.

        The rest have met most often.
        """
        hashes = self._vocabulary.row_hashes[items]
        meetings = counts[:, [each.is_meeting for each in self.statistics]].sum(axis=1)
        rules = max((each.column for each in self.statistics if each.denominators), default=0)
        best = np.lexsort((hashes, -meetings, -counts[:, rules]))[: WIDTH // 2]
        meetings[best] = meetings.max() + 1
        return np.lexsort((hashes, -meetings))[: WIDTH - 1]

    def _set_row(self, left: int, items: Ints, counts: Ints, totals: Longs) -> None:
        self.widen(len(totals))
        self.make_room(1)
        arrays = self.arrays
        place = claim_place(arrays, left)
        for each in self._by_place:
            each[place] = 0
        arrays.heads["length"][place] = len(items)
        arrays.items[place, : len(items)] = items
        arrays.counts[place, : len(items), : len(totals)] = counts
        arrays.totals[place, : len(totals)] = totals
