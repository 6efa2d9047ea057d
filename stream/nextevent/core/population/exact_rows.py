"""One whole row, worked out exactly from its snapshot and the updates since.

A snapshot is *packed*: for each right-hand item, twice its stored number, plus one if its count is
above 1 and follows. Each number takes seven bits a byte, low bits first, with the top bit set on
all bytes but the last. Most pairs have met once, and take three bytes or fewer.
"""

from typing import NamedTuple

import numpy as np

from nextevent.core.population.statistic import Reach, Statistic
from nextevent.core.population.update_log import LogArrays, UpdateLog, adds_to, partners
from nextevent.kernels.arrays import NOTHING, Bytes, Ints
from nextevent.kernels.jit import Pinned, inlined, kernel
from nextevent.kernels.vocabulary import NO_ITEMS, Vocabulary

_MOST_BYTES_PER_PAIR = 10


class Snapshot(NamedTuple):
    """One item's rows as they once stood. Stored as it stands."""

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


_PACK = Pinned(_pack)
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
