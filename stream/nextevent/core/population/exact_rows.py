"""One whole row, worked out exactly from its snapshot and the updates since.

A snapshot is *packed*: for each right-hand item, twice its stored number, plus one if its count is
above 1 and follows. Each number takes seven bits a byte, low bits first, with the top bit set on
all bytes but the last. Most pairs have met once, and take three bytes or fewer.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nextevent.core.population.statistic import Reach, Statistic
from nextevent.core.population.update_log import LogArrays, UpdateLog, adds_to, partners
from nextevent.kernels.arrays import NOTHING, Bytes, Ints, Longs
from nextevent.kernels.jit import Pinned, inlined, kernel
from nextevent.kernels.vocabulary import NO_ITEMS, Vocabulary

_MOST_BYTES_PER_PAIR = 10


class Snapshot(NamedTuple):
    """One item's rows as they once stood."""

    next_page: int
    """The first page of the journal that it does not cover."""
    packed: dict[int, bytes]
    """By each statistic's `key`."""


NO_SNAPSHOT = Snapshot(0, {})


class Snapshots:
    """Where rows are stored. This one has none, for counts that are held in memory only."""

    @property
    def item_of(self) -> Ints:
        """By stored number: a store numbers the items in an order of its own."""
        return NO_ITEMS

    def snapshot_of(self, left: int) -> Snapshot:
        return NO_SNAPSHOT


@inlined
def _read_number(packed: bytes, at: int) -> tuple[int, int]:
    """Returns it, and where the next begins."""
    number = 0
    shift = 0
    while at < len(packed) and shift < 35:
        byte = packed[at]
        at += 1
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            break
    return number, at


@inlined
def _put_number(out: Bytes, at: int, number: int) -> int:
    while number >= 0x80:
        out[at] = number & 0x7F | 0x80
        at += 1
        number >>= 7
    out[at] = number
    return at + 1


@kernel
def _pack(stored_numbers: Ints, counts: Ints, out: Bytes) -> int:
    at = 0
    for index, number in enumerate(stored_numbers):
        at = _put_number(out, at, 2 * number + (counts[index] > 1))
        if counts[index] > 1:
            at = _put_number(out, at, counts[index] + 0)
    return at


@kernel
def _merge(
    log: LogArrays,
    left: int,
    left_out: int,
    reach: Reach,
    next_page: int,
    packed: bytes,
    item_of: Ints,
    place_of: Ints,
    items: Ints,
    counts: Ints,
) -> int:
    """Fill `items` and `counts` with the row. Returns its length, or NOTHING if it is damaged.

    `place_of` is all zeros before and after. Meanwhile it holds each item's place, plus one.
    """
    size = 0
    at = 0
    is_damaged = False
    while at < len(packed) and not is_damaged:
        number, at = _read_number(packed, at)
        count = 1
        if number & 1:
            count, at = _read_number(packed, at)
        is_damaged = number >> 1 >= len(item_of)
        if not is_damaged and not place_of[item_of[number >> 1]]:
            items[size] = item_of[number >> 1]
            counts[size] = count
            size += 1
            place_of[items[size - 1]] = size

    entry = log.after_latest[left] + NOTHING
    while entry != NOTHING and log.updates[log.update_of[entry]].page >= next_page:
        update = log.updates[log.update_of[entry]]
        start, end = partners(update, entry, reach)
        for right in log.items[start : end if adds_to(update, reach.bit, reach.lane) else start]:
            if not place_of[right]:
                items[size] = right
                counts[size] = 0
                size += 1
                place_of[right] = size
            counts[place_of[right] - 1] += update.sign
        entry = log.previous[entry]

    kept = 0
    for place in range(size):
        place_of[items[place]] = 0
        if counts[place] > 0 and items[place] != left_out:
            items[kept] = items[place]
            counts[kept] = counts[place]
            kept += 1
    return NOTHING if is_damaged else kept


@kernel
def _add_to_cells(
    log: LogArrays,
    left: int,
    next_page: int,
    bits: Longs,
    lanes: Longs,
    place_of: Ints,
    items: Ints,
    cells: Ints,
    size: int,
) -> int:
    """Add the log's blocks to so many cells, which are by place and column. Returns their number.

    `place_of` holds each item's place, plus one.
    """
    entry = log.after_latest[left] + NOTHING
    while entry != NOTHING and log.updates[log.update_of[entry]].page >= next_page:
        update = log.updates[log.update_of[entry]]
        rights = log.items[update.start + update.lefts : update.start + update.length]
        for column in range(len(bits) if update.lefts and len(rights) else 0):
            if adds_to(update, bits[column], lanes[column]):
                for right in rights:
                    if not place_of[right]:
                        items[size] = right
                        size += 1
                        place_of[right] = size
                    cells[place_of[right] - 1, column] += update.sign
        entry = log.previous[entry]
    return size


_PACK = Pinned(_pack)
_ADD_TO_CELLS = Pinned(_add_to_cells)
_NO_PAGE = 2**62
_MERGE = Pinned(_merge)


def packed(stored_numbers: Ints, counts: Ints) -> bytes:
    out = np.empty(_MOST_BYTES_PER_PAIR * len(counts), np.uint8)
    return out.data[: _PACK.call(stored_numbers, counts, out)].tobytes()


class RowMerger:
    def __init__(self, vocabulary: Vocabulary, log: UpdateLog) -> None:
        self._log = log
        vocabulary.size_along(self)

    def fit(self, items: int) -> None:
        self._place_of = np.zeros(items, np.int32)
        self._items = np.zeros(items, np.int32)
        self._counts = np.zeros(items, np.int32)

    def cells(
        self, left: int, columns: Sequence[Statistic], snapshot: Snapshot, item_of: Ints
    ) -> tuple[Ints, Ints]:
        """As `row`, for several statistics that count only blocks, in one pass over the log.

        The counts are by cell and column. (a, a) is first.
        """
        alone = Snapshot(_NO_PAGE, snapshot.packed)
        stored = []
        for column, statistic in enumerate(columns):
            if statistic.key in snapshot.packed:
                rights, counts = self.row(left, statistic, alone, item_of)
                stored.append((column, rights.copy(), counts.copy()))
        others = np.unique(np.concatenate([NO_ITEMS, *(rights for _, rights, _ in stored)]))
        known = np.append(np.int32(left), others[others != left])
        items, place_of = self._items, self._place_of
        items[: len(known)] = known
        place_of[known] = np.arange(1, len(known) + 1)
        # Untouched, these zeros take no memory.
        cells = np.zeros((len(items), len(columns)), np.int32)
        for column, rights, counts in stored:
            cells[place_of[rights] - 1, column] = counts
        bits = np.array([each.bit for each in columns], np.int64)
        lanes = np.array([each.lane for each in columns], np.int64)
        log, since = self._log.arrays, snapshot.next_page
        size = _ADD_TO_CELLS.call(log, left, since, bits, lanes, place_of, items, cells, len(known))
        place_of[items[:size]] = 0
        cells = np.maximum(cells[:size], 0)
        is_kept = np.append(True, np.count_nonzero(cells[1:], axis=1) > 0)
        return items[:size][is_kept], cells[is_kept]

    def row(
        self, left: int, statistic: Statistic, snapshot: Snapshot, item_of: Ints
    ) -> tuple[Ints, Ints]:
        """Every item counted with this one, in no order, and their counts.

        Both are valid until the next call. Raises ValueError if the snapshot is damaged.
        """
        size = _MERGE.call(
            self._log.arrays,
            left,
            NOTHING if statistic.is_column else left,
            statistic.reach,
            snapshot.next_page,
            snapshot.packed.get(statistic.key, b""),
            item_of,
            self._place_of,
            self._items,
            self._counts,
        )
        if size == NOTHING:
            raise ValueError("a row names an item that has no name")
        return self._items[:size], self._counts[:size]
