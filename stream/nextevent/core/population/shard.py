"""One shard's part of the population: the rows of the left-hand items that hash to it.

Embedded, one shard has every row. On Kafka each update goes to every partition that has one of its
left-hand items, and each publishes the top rows that have changed.
"""

import time
import zlib
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, islice

import numpy as np

from nextevent.core.population.budget import Budget
from nextevent.core.population.counts import PairCounts
from nextevent.core.population.statistic import Declared, numbers_in
from nextevent.core.population.update_log import ALONE, NO_HOUR, ShardId
from nextevent.core.population.updates import CountUpdate
from nextevent.core.population.view import SHRINKAGE, PublishedRow
from nextevent.kernels.arrays import Ints, with_room
from nextevent.kernels.vocabulary import NO_ITEMS, Vocabulary

# Publishing may have to load rows, so it stops after this long, and goes on in a later commit.
_MOST_SECONDS_PUBLISHING = 0.03
_ROWS_AT_ONCE = 64


@lru_cache(maxsize=2**17)
def partition_of_row(item: str, partitions: int) -> int:
    """Kernels find the same from `Vocabulary.row_hashes`."""
    return zlib.crc32(item.encode()) % partitions


class PopulationShard:
    def __init__(
        self,
        vocabulary: Vocabulary,
        declared: Declared,
        shard_id: ShardId | None = None,
        row_limit: int | None = None,
        budget: Budget | None = None,
    ) -> None:
        """With no `shard_id` it has every row, and publishes none."""
        self.shard_id = shard_id or ALONE
        self.publishes = shard_id is not None
        self.counts = PairCounts(vocabulary, declared, self.shard_id, row_limit, budget)
        self.vocabulary = vocabulary
        self.page = 0
        """The page of the journal that new updates belong to."""
        self.unpublished: dict[int, int] = {}
        """The items whose rows have changed, oldest first, each with the page of its first change.
        """
        self.lowered: dict[int, None] = {}
        """Those among them that have lost counts. They go first, so that erasure shows soon."""
        self._changed: list[Ints] = []
        self._unpublished_updates: Ints = np.zeros(1, np.int32)
        """By item: how many its row has had since it was last published."""

    def apply(self, updates: Sequence[CountUpdate], mask: int, numbers: Ints | None = None) -> None:
        """`mask` is for the updates that name no statistics of their own.

        `numbers` are those of their items, end to end, if the caller has them at hand.
        """
        if not updates:
            return
        if numbers is None:
            names = list(chain.from_iterable(each.items for each in updates))
            numbers = self.vocabulary.numbers(names)
        counts = self.counts
        records: list[tuple[int, ...]] = []
        for each in updates:
            statistics = mask if each.statistics is None else each.statistics
            if statistics & ~counts.mask:
                statistics &= ~counts.view.declared.retired
                if unknown := numbers_in(statistics & ~counts.view.declared.mask):
                    raise ValueError(f"Statistic {unknown[0]} is not in `Domain.declared`.")
                counts.include(statistics)
            length = len(each.items)
            hour = NO_HOUR if each.hour is None else each.hour
            shape = self.page, 0, length, each.lefts
            records.append((*shape, statistics, each.sign, each.erases, hour, each.lanes))
        first_entry = counts.log.entry_count
        counts.count(records, numbers)
        if self.publishes:
            self._changed.append(counts.log.lefts_from(first_entry))
            self.note_changed(self._changed[-1], self.page)
            self._unpublished_updates = with_room(self._unpublished_updates, len(self.vocabulary))
            np.add.at(self._unpublished_updates, self._changed[-1], np.int32(1))
            if lowering := [each for each in updates if each.sign < 0]:
                lefts = self.vocabulary.known(chain.from_iterable(u.left_items for u in lowering))
                self.lowered |= {left: None for left in lefts.tolist() if left in self.unpublished}

    def take_changed(self) -> Ints:
        """The items whose rows have changed since the last call."""
        changed = np.unique(np.concatenate([NO_ITEMS, *self._changed]))
        self._changed = []
        return changed

    def note_changed(self, lefts: Ints, page: int) -> None:
        unpublished = self.unpublished
        for left in lefts.tolist():
            if left not in unpublished:
                unpublished[left] = page

    def take_rows(self, most: int, urgent_share: float = 0.0) -> list[PublishedRow]:
        """The rows that have lost counts, and so many more.

        That share of them are the `_most_outdated`, and the rest have waited longest.
        """
        urgent = dict.fromkeys(self._most_outdated(int(most * urgent_share)))
        oldest = islice((e for e in self.unpublished if e not in urgent), most - len(urgent))
        waiting = iter(self.lowered | dict.fromkeys(oldest) | urgent)
        deadline = time.monotonic() + _MOST_SECONDS_PUBLISHING
        rows = []
        while time.monotonic() < deadline and (lefts := list(islice(waiting, _ROWS_AT_ONCE))):
            rows += self.counts.view.published(np.array(lefts, np.int32), self.counts.stores)
            for left in lefts:
                self.lowered.pop(left, None)
                self.unpublished.pop(left, None)
            self._unpublished_updates = with_room(self._unpublished_updates, len(self.vocabulary))
            self._unpublished_updates[lefts] = 0
        return rows

    def _most_outdated(self, count: int) -> list[int]:
        """By u² / #a, for a row with u unpublished updates.

        It is read about as often as it is updated, and u / #a of it is news. So a product that has
        just begun to sell goes before a staple, whose row hardly moves.
        """
        if len(self.unpublished) <= count or not count:
            return []
        lefts = np.flatnonzero(self._unpublished_updates)
        updates = self._unpublished_updates[lefts].astype(np.float64)
        harm = updates**2 / (self.counts.view.popularity.support[lefts] + SHRINKAGE)
        if len(lefts) > count:
            lefts = lefts[np.argpartition(-harm, count)[:count]]
        chosen: list[int] = lefts.tolist()
        return chosen
