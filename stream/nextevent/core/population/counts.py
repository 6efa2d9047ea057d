"""Pair counts of the whole population: in how many baskets a and b were both present.

The counts are exact: a row is its stored snapshot plus the updates in the log. Memory holds only a
cache of them, within a budget. While whole rows fit, top rows are exact too. After that only top
rows are held, and which pairs they hold lags a little: see `pair_store`.

A row that is *stale* is not up to date in memory, and is loaded when it is next read. Every stored
row starts that way, so opening a store reads none.
"""

import logging
from collections.abc import Iterator

import numpy as np

from nextevent.core.population.budget import Budget
from nextevent.core.population.column_rows import rules_among
from nextevent.core.population.exact_rows import RowMerger, Snapshot, Snapshots, packed
from nextevent.core.population.pair_store import PairStore
from nextevent.core.population.statistic import Declared, Statistic, columns_for
from nextevent.core.population.supports import count_items
from nextevent.core.population.update_log import ShardId, UpdateLog
from nextevent.core.population.view import Popularity, PopulationView
from nextevent.kernels.arrays import Bools, Ints, Longs, Records, with_room
from nextevent.kernels.jit import Pinned
from nextevent.kernels.vocabulary import Vocabulary

log = logging.getLogger(__name__)

# Updates with more pairs than this at once, such as a large erasure's, only make their rows stale.
# That costs their length, and the rest is paid a row at a time.
_MOST_PAIRS_AT_ONCE = 2**19
_LOADS_BETWEEN_EVICTIONS = 1024
_COUNT_ITEMS = Pinned(count_items)


class PairCounts:
    """One shard's counts. `view` is what ranking reads of them."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        declared: Declared,
        shard_id: ShardId,
        row_limit: int | None,
        budget: Budget | None,
    ) -> None:
        self.view = PopulationView(vocabulary, declared)
        self.log = UpdateLog(vocabulary, shard_id)
        self.snapshots = Snapshots()
        self.stores: dict[Statistic, PairStore] = {}
        """For those that have top rows."""
        self.mask = 0
        """The statistics that any update has named."""
        self.mentions: Longs = np.zeros(1, np.int64)
        """By item: see `supports`."""
        self.is_lagging = False
        self.leaves_rows_stale = False
        """Set this while no row is read, and an update costs only its length."""
        self._vocabulary = vocabulary
        self._row_limit = row_limit
        self._budget = budget or Budget()
        self._merger = RowMerger(vocabulary, self.log)
        self._is_stale: Bools = np.zeros(1, np.bool_)
        self._loads = 0
        self._finding = sum(s.bit for s in declared.pairs if s.places_before or s.places_after)
        vocabulary.size_along(self)
        self._budget.charge(self)

    def fit(self, items: int) -> None:
        self.mentions = with_room(self.mentions, items)
        self._is_stale = with_room(self._is_stale, items)

    @property
    def bytes_held(self) -> int:
        return self.view.bytes_held + sum(store.bytes_held for store in self.stores.values())

    @property
    def statistics(self) -> list[Statistic]:
        """Those in the mask that count pairs."""
        return [each for each in self.view.declared.pairs if self.mask & each.bit]

    def close(self) -> None:
        self._budget.release(self)

    def include(self, mask: int) -> None:
        """Count these statistics from now on."""
        self.mask |= mask
        self.view.item_sums.start_using(mask)
        for statistic in self.statistics:
            if not statistic.is_column and statistic not in self.stores:
                store = PairStore(
                    statistic, self._vocabulary, self.view, self._row_limit, self._ask_for
                )
                self.stores[statistic] = store
                if self.is_lagging:
                    store.start_lagging()
        if columns := columns_for(mask, self.view.declared.columns):
            self.view.column_rows.widen(columns)
            self.view.load_rows = self.load_stale_rows

    def count(self, updates: Records | list[tuple[int, ...]], items: Ints) -> None:
        """Add or subtract some records of `UPDATE`, given their items end to end."""
        first, start = self.log.update_count, self.log.entry_count
        pairs = self.log.append(updates, items)
        view, arrays, end = self.view, self.log.arrays, self.log.entry_count
        view.revision += 1
        self._count_items(first, 1, view.popularity, self.mentions)
        if view.item_sums.is_in_use:
            view.item_sums.count(arrays, first, self.log.update_count)
        if pairs > _MOST_PAIRS_AT_ONCE or self.leaves_rows_stale:
            self.make_stale(self.log.lefts_from(start))
            return
        if view.column_rows.columns:
            view.column_rows.apply(arrays, start, end, view.popularity.support, self._is_stale)
        for store in self.stores.values():
            store.apply(arrays, start, end, self._is_stale)

    def make_stale(self, items: Ints) -> None:
        self._is_stale[items] = True
        self.view.load_rows = self.load_stale_rows

    def copy_into(self, copy: PopulationView, lefts: Ints) -> None:
        """Copy all that ranking reads of these items, unless their rows are stale."""
        lefts = lefts[~self._is_stale[lefts]]
        if not len(lefts):
            return
        for statistic in self.stores:
            copy.top_rows[statistic].copy_from(self.view.top_rows[statistic], lefts)
        if self.view.column_rows.columns:
            copy.column_rows.widen(self.view.column_rows.columns)
            copy.column_rows.copy_from(self.view.column_rows, lefts)
        copy.popularity.support[lefts] = self.view.popularity.support[lefts]
        if self.view.item_sums.is_in_use:
            copy.item_sums.copy_from(self.view.item_sums, lefts)

    def load_stale_rows(self, items: Ints) -> None:
        """Make these items' top rows fit to read. Blocks on the disk for those that are stale."""
        if self._loads >= _LOADS_BETWEEN_EVICTIONS:
            self._evict_if_over_budget()
        # For one basket's items, a memoryview costs a fraction of what numpy takes.
        for left in list(filter(self._is_stale.data.__getitem__, items.tolist())):
            snapshot = self.snapshots.snapshot_of(left)
            for statistic, store in self.stores.items():
                store.load_row(left, *self.row(statistic, left, snapshot))
            if self.view.column_rows.columns:
                self.view.column_rows.load_row(left, *self.cells(left, snapshot))
            self._is_stale[left] = False
            self._loads += 1

    def row(
        self, statistic: Statistic, left: int, snapshot: Snapshot | None = None
    ) -> tuple[Ints, Ints]:
        """Every item counted with this one, in no order, and their counts, until the next call."""
        snapshot = snapshot or self.snapshots.snapshot_of(left)
        items, counts = self._merger.row(left, statistic, snapshot, self.snapshots.item_of)
        if self._row_limit and len(items) > self._row_limit:
            largest = np.argpartition(-counts, self._row_limit)[: self._row_limit]
            return items[largest], counts[largest]
        return items, counts

    def cells(self, left: int, snapshot: Snapshot | None = None) -> tuple[Ints, Ints]:
        """As `row`, for all columns in use: the counts are by cell and column. (a, a) is first."""
        snapshot = snapshot or self.snapshots.snapshot_of(left)
        columns = self.view.column_rows.statistics
        return self._merger.cells(left, columns, snapshot, self.snapshots.item_of)

    def whole_rows(self, left: int, snapshot: Snapshot) -> Iterator[tuple[Statistic, Ints, Ints]]:
        """The item's `row` of each statistic that is counted."""
        for statistic in self.stores:
            yield statistic, *self.row(statistic, left, snapshot)
        if self.view.column_rows.columns:
            items, cells = self.cells(left, snapshot)
            for statistic, counts in zip(self.view.column_rows.statistics, cells.T, strict=True):
                yield statistic, items[counts > 0], counts[counts > 0]

    def rules(self, statistic: Statistic, left: int) -> tuple[Ints, Ints, Ints]:
        """A `row`, and the denominator of each of its rules."""
        if statistic.is_column:
            return rules_among(statistic, *self.cells(left))
        rights, together = self.row(statistic, left)
        return rights, together, np.full_like(together, self.view.popularity.support[left])

    def before_log(self) -> tuple[Ints, Longs]:
        """Each item's support and mentions, as they would be without the updates in the log."""
        now = self.view.popularity
        then = Popularity(now.support.copy(), now.popular.copy(), now.sizes.copy())
        mentions = self.mentions.copy()
        self._count_items(0, -1, then, mentions)
        return then.support, mentions

    def warm_up(self) -> None:
        """Run the kernels that only a large or a reopened state would need, on throwaway counts."""
        items = np.arange(len(self._vocabulary), dtype=np.int32)
        self.make_stale(items)
        self.load_stale_rows(items)
        self.count([(0, 0, len(items), 0, self.mask, 1, False, 0, 1)], items)
        packed(items, items)

    def _count_items(self, first: int, direction: int, into: Popularity, mentions: Longs) -> None:
        last, keys = self.log.update_count, self._vocabulary.sort_keys
        _COUNT_ITEMS.call(
            self.log.arrays, first, last, direction, into, mentions, self._finding, keys
        )

    def _ask_for(self, more_bytes: int) -> None:
        """Whole rows may grow only within the budget. Past it, all stores start lagging."""
        if not self._budget.has_room(more_bytes):
            log.info("the population's rows have outgrown --cache-mb; holding only their top rows")
            self.is_lagging = True
            for store in self.stores.values():
                store.start_lagging()
            self.view.load_rows = self.load_stale_rows

    def _evict_if_over_budget(self) -> None:
        self._loads = 0
        # Whole rows cannot be dropped one by one.
        if (self.is_lagging or not self.stores) and not self._budget.has_room():
            self.make_stale(self.view.drop_rarest_rows())
