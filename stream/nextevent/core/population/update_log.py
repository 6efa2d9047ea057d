"""The recent count updates, in memory, indexed by left-hand item.

The true count of a pair is that in its row's snapshot, plus what the updates since have added. So
counting a basket need only append it here, at a cost of its length, and any row can be made exact
later by walking its item's updates.

An *entry* is one item of one update. Each entry whose row is in this shard links to the previous
such entry of the same item.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextevent.core.population.statistic import Reach
from nextevent.kernels.arrays import NOTHING, Bools, Ints, Record, Records, with_room
from nextevent.kernels.jit import Pinned, inlined, kernel
from nextevent.kernels.vocabulary import Vocabulary

UPDATE = np.dtype(
    [
        ("page", "i8"),  # Of the journal.
        ("start", "i4"),  # Its first entry.
        ("length", "i4"),
        ("lefts", "i4"),  # These four are as in `CountUpdate`.
        ("statistics", "i8"),
        ("sign", "i8"),
        ("erases", "?"),
        ("hour", "i4"),  # Or NO_HOUR.
        ("lanes", "i8"),
    ],
    align=True,
)
NO_HOUR = -(2**31)
NO_ROW_HERE = -2
"""In place of a link: the entry is only a right-hand item, or its row is another partition's."""


class ShardId(NamedTuple):
    """Which of a pipeline's partitions a shard is."""

    number: int
    partitions: int

    def own_among(self, items: Ints, vocabulary: Vocabulary) -> Ints:
        """Those whose rows are in this shard."""
        return items.compress(vocabulary.row_hashes[items] % self.partitions == self.number)


ALONE = ShardId(0, 1)


class LogArrays(NamedTuple):
    updates: Records
    items: Ints
    update_of: Ints
    previous: Ints
    after_latest: Ints
    """By item: its latest linked entry, plus one, so that a new item's zero means NOTHING."""


@inlined
def adds_to(update: Record, bit: int, lane: int) -> bool:
    return bool(update.statistics & bit and update.lanes >> lane & 1)


@inlined
def counts_for(log: LogArrays, entry: int, mask: int) -> bool:
    """Whether the entry's row is in this shard, and its update names one of these statistics."""
    is_named = log.updates[log.update_of[entry]].statistics & mask != 0
    return bool(is_named and log.previous[entry] != NO_ROW_HERE)


@inlined
def partners(update: Record, entry: int, reach: Reach) -> tuple[int, int]:
    """The first entry that counts with this one, and the one past the last.

    It may be among them.
    """
    end = update.start + update.length
    if update.lefts:
        return update.start + update.lefts, end
    return max(update.start, entry - reach.places_before), min(end, entry + reach.places_after + 1)


@kernel
def _link(
    log: LogArrays,
    first: int,
    last: int,
    start: int,
    hashes: NDArray[np.uint32],
    number: int,
    partitions: int,
) -> int:
    """Index these updates, whose entries begin at `start`.

    Returns about how many pairs they hold.
    """
    pairs = 0
    for index in range(first, last):
        update = log.updates[index]
        update.start = start
        for position in range(update.length):
            entry = start + position
            item = log.items[entry]
            log.update_of[entry] = index
            log.previous[entry] = NO_ROW_HERE
            if position < (update.lefts or update.length) and hashes[item] % partitions == number:
                log.previous[entry] = log.after_latest[item] + NOTHING
                log.after_latest[item] = entry + 1
                pairs += update.length - update.lefts
        start += update.length
    return pairs


_LINK = Pinned(_link)


class UpdateLog:
    def __init__(self, vocabulary: Vocabulary, shard_id: ShardId) -> None:
        self.update_count = 0
        self.entry_count = 0
        self.arrays = LogArrays(np.zeros(1, UPDATE), *(np.zeros(1, np.int32) for _ in range(4)))
        self._vocabulary = vocabulary
        self._shard_id = shard_id
        vocabulary.size_along(self)

    def fit(self, items: int) -> None:
        self.arrays = self.arrays._replace(after_latest=with_room(self.arrays.after_latest, items))

    @property
    def updates(self) -> Records:
        return self.arrays.updates[: self.update_count]

    @property
    def items(self) -> Ints:
        return self.arrays.items[: self.entry_count]

    def append(self, updates: Records | list[tuple[int, ...]], items: Ints) -> int:
        """`items` are theirs, end to end.

        Returns about how many pairs they add or subtract here.
        """
        first = self.update_count
        start = self.entry_count
        last = self.update_count = first + len(updates)
        end = self.entry_count = start + len(items)
        arrays = self.arrays
        if last > len(arrays.updates):
            arrays.updates.resize(last + last // 4, refcheck=False)
        if end > len(arrays.items):
            for by_entry in (arrays.items, arrays.update_of, arrays.previous):
                by_entry.resize(end + end // 4, refcheck=False)
        arrays.updates[first:last] = updates
        arrays.items[start:end] = items
        return _LINK.call(arrays, first, last, start, self._vocabulary.row_hashes, *self._shard_id)

    def lefts_from(self, entry: int) -> Ints:
        """The item of each entry from this one on whose row is here."""
        return self.items[entry:].compress(
            self.arrays.previous[entry : self.entry_count] != NO_ROW_HERE
        )

    def entries_of(self, chosen: Bools) -> Bools:
        """From a choice of updates, that of their entries."""
        return np.repeat(chosen, self.updates["length"])

    def lefts_of(self, chosen: Bools) -> Ints:
        """The distinct items whose rows here the chosen updates change."""
        is_linked = self.arrays.previous[: self.entry_count] != NO_ROW_HERE
        return distinct(self.items[self.entries_of(chosen) & is_linked])

    def remove(self, chosen: Bools) -> None:
        updates = self.updates[~chosen]
        items = self.items[self.entries_of(~chosen)]
        self.update_count = 0
        self.entry_count = 0
        self.arrays.after_latest.fill(0)
        for array in self.arrays[:-1]:  # The budget may have shrunk.
            array.resize(1, refcheck=False)
        self.append(updates, items)


def distinct(items: Ints) -> Ints:
    """In order. Much quicker than sorting, when there are millions."""
    is_present = np.zeros(items.max(initial=0) + 1, np.bool_)
    is_present[items] = True
    return np.flatnonzero(is_present).astype(np.int32)
