"""Rows whose cells hold several counts of one pair, for statistics that are read together.

A timeline's rule needs a numerator and a denominator of the same pair, which separate top rows
could not promise. Here every count of a cell is exact, and so is each column's total over the row.

A row holds `WIDTH` cells, the first of which is (a, a). If it has more pairs, it holds the leading
ones, and is loaded again before a pair that is left out can have gained 4 patients and 1/64 of #a.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextevent.core.population.statistic import Statistic
from nextevent.core.population.update_log import NO_ROW_HERE, LogArrays
from nextevent.kernels.arrays import Bools, Ints, Longs, Record, Records, with_room
from nextevent.kernels.jit import Pinned, compiled, kernel
from nextevent.kernels.references import reference
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.timelines import statistics
from nextevent.timelines.statistics import COLUMNS

WIDTH = 128
_BUCKETS = 256
_LEAST_GAIN = 4
_GAIN_DIVISOR = 64
_BITS = np.array([each.bit for each in COLUMNS])
_MEETINGS = statistics.LEADS.bit | statistics.TRAILS.bit | statistics.TIES.bit
_HEAD = np.dtype([("length", "i4"), ("is_partial", "?")], align=True)
_COUNT = np.dtype("<i4")
_TOTAL = np.dtype("<i8")

PackedCells = tuple[tuple[str, ...], bytes, bytes]
"""A row's items, their counts, and its totals, as little-endian integers of 32 and 64 bits."""


class ColumnArrays(NamedTuple):
    """What kernels read. All but the first are by place. Place 0 is every row that is not held."""

    place_of: Ints
    heads: Records
    items: Ints
    counts: Ints
    """By place, cell and column. The columns are the first so many of `COLUMNS`."""
    totals: Longs
    """By place and column, without (a, a)."""
    missed: Ints
    """By place and a hash of the item: what pairs that are left out have gained since the load."""

    @property
    def by_place(self) -> tuple[Records, ...]:
        return self[1:]


class _Surroundings(NamedTuple):
    supports: Ints
    hashes: NDArray[np.uint32]
    is_unmet: Bools
    """By item. All false between calls."""
    is_stale: Bools
    bits: Longs


@compiled
def _add(counts: Ints | Longs, update: Record, times: int, bits: Longs) -> None:
    for column in range(len(counts)):
        if update.statistics & bits[column]:
            counts[column] += update.sign * times


@compiled
def _meet(rows: ColumnArrays, around: _Surroundings, update: Record, left: int, right: int) -> None:
    """Count a pair that has no cell."""
    place = rows.place_of[left]
    head = rows.heads[place]
    head.is_partial |= head.length == WIDTH
    if not head.is_partial:
        rows.items[place, head.length] = right
        _add(rows.counts[place, head.length], update, 1, around.bits)
        head.length += 1
    elif update.sign > 0 and update.statistics & _MEETINGS:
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
    _add(rows.totals[place], update, len(rights) - around.is_unmet[left], around.bits)
    for cell, item in enumerate(rows.items[place][: rows.heads[place].length]):
        if around.is_unmet[item]:
            around.is_unmet[item] = False
            _add(rows.counts[place, cell], update, 1, around.bits)
    for right in rights:
        if around.is_unmet[right]:
            around.is_unmet[right] = False
            _meet(rows, around, update, left, right)


@compiled
def _apply_block(rows: ColumnArrays, around: _Surroundings, log: LogArrays, update: Record) -> None:
    first_right = update.start + update.lefts
    rights = log.items[first_right : update.start + update.length]
    for entry in range(update.start, first_right):
        left = log.items[entry]
        if log.previous[entry] != NO_ROW_HERE:
            around.is_stale[left] |= rows.place_of[left] == 0
            if not around.is_stale[left]:
                _change_row(rows, around, update, left, rights)


@kernel
def _apply(
    all_rows: ColumnArrays, all_around: _Surroundings, log: LogArrays, updates: Records, mask: int
) -> None:
    rows = reference(all_rows)
    around = reference(all_around)
    for update in updates:
        if update.statistics & mask:
            _apply_block(rows, around, reference(log), update)


_APPLY = Pinned(_apply)


def rules_among(statistic: Statistic, items: Ints, counts: Ints) -> tuple[Ints, Ints, Ints]:
    """From a row's cells: the right-hand items of its rules, their counts, and those at risk."""
    together = counts[:, statistic.column]
    ties = counts[:, statistics.TIES.column]
    at_risk = np.maximum(together, ties[:1].sum() - ties - counts[:, statistics.TRAILS.column])
    return items[together > 0], together[together > 0], at_risk[together > 0]


def _blank(place_of: Ints, places: int, columns: int) -> ColumnArrays:
    return ColumnArrays(
        place_of,
        np.zeros(places, _HEAD),
        np.zeros((places, WIDTH), np.int32),
        np.zeros((places, WIDTH, columns), np.int32),
        np.zeros((places, columns), np.int64),
        np.zeros((places, _BUCKETS), np.int32),
    )


class ColumnRows:
    """It takes no memory by item until it is first widened."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.columns = 0
        self.arrays = _blank(np.zeros(0, np.int32), 1, 0)
        self._places = 1
        self._vocabulary = vocabulary
        self._mask = 0

    def widen(self, columns: int) -> None:
        """Have at least so many columns. New ones start at 0."""
        if columns > self.columns:
            self._rebuild(np.flatnonzero(self.arrays.place_of), columns)
            self._mask = int(_BITS[:columns].sum())
            self._vocabulary.size_along(self)

    def fit(self, items: int) -> None:
        self.arrays = self.arrays._replace(place_of=with_room(self.arrays.place_of, items))
        self._is_unmet = np.zeros(items, np.bool_)

    @property
    def bytes_held(self) -> int:
        return sum(each.nbytes for each in self.arrays)

    def apply(self, log: LogArrays, first: int, last: int, supports: Ints, is_stale: Bools) -> None:
        """As a `PairStore`'s. A row that is not held becomes stale."""
        hashes = self._vocabulary.row_hashes
        around = _Surroundings(supports, hashes, self._is_unmet, is_stale, _BITS)
        _APPLY.call(self.arrays, around, log, log.updates[first:last], self._mask)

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
        # An empty cell may be all that is left of an erased patient's item.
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

    def copy_from(self, source: "ColumnRows", lefts: Ints) -> None:
        for left in lefts.tolist():
            totals = source.arrays.totals[source.arrays.place_of[left]]
            self._set_row(left, *source.row(left), totals)

    def keep_only(self, lefts: Ints) -> None:
        """Drop every other row, and give back the memory."""
        self._rebuild(lefts[self.arrays.place_of[lefts] > 0], self.columns)

    def _leading(self, items: Ints, counts: Ints) -> NDArray[np.intp]:
        """Half are the commonest followers. The rest have met most often, in any order."""
        hashes = self._vocabulary.row_hashes[items]
        meetings = counts[:, : statistics.RECENT.column].sum(axis=1)
        has_horizon = self.columns > statistics.WITHIN.column
        followers = counts[:, COLUMNS.index(statistics.WITHIN if has_horizon else statistics.LEADS)]
        meetings[np.lexsort((hashes, -meetings, -followers))[: WIDTH // 2]] = meetings.max() + 1
        return np.lexsort((hashes, -meetings))[: WIDTH - 1]

    def _set_row(self, left: int, items: Ints, counts: Ints, totals: Longs) -> None:
        self.widen(len(totals))
        arrays = self.arrays
        if not arrays.place_of[left]:
            if self._places == len(arrays.heads):
                # In place, because a copy would double the peak of a large array.
                for each in arrays.by_place:
                    each.resize((len(each) * 9 // 8 + 8, *each.shape[1:]), refcheck=False)
            arrays.place_of[left] = self._places
            self._places += 1
        place = arrays.place_of[left]
        for each in arrays.by_place:
            each[place] = 0
        arrays.heads["length"][place] = len(items)
        arrays.items[place, : len(items)] = items
        arrays.counts[place, : len(items), : len(totals)] = counts
        arrays.totals[place, : len(totals)] = totals

    def _rebuild(self, lefts: Ints | NDArray[np.intp], columns: int) -> None:
        old = self.arrays
        self._places = 1 + len(lefts)
        self.arrays = _blank(np.zeros_like(old.place_of), self._places, columns)
        self.arrays.place_of[lefts] = np.arange(1, self._places)
        for new, held in zip(self.arrays.by_place, old.by_place, strict=True):
            kept = held[old.place_of[lefts]]
            new[1:][tuple(map(slice, kept.shape))] = kept
        self.columns = columns
