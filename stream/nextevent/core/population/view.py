"""What ranking reads of the population: its size, each item's support and sums, and the top rows.

Embedded, this is the front of the counts themselves, and is always exact. On Kafka each worker has
a copy, which lags a little: see `copy`.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from nextevent.core.population.column_rows import ColumnRows, PackedCells, rules_among
from nextevent.core.population.item_sums import ItemSums, PackedSums, SumTotals
from nextevent.core.population.statistic import Declared, Statistic
from nextevent.core.population.top_rows import PackedRow, TopRows
from nextevent.kernels.arrays import Bools, Ints, Records, with_room
from nextevent.kernels.jit import compiled, kernel
from nextevent.kernels.joined_names import NameIndex
from nextevent.kernels.references import reference
from nextevent.kernels.texts import SortKeys
from nextevent.kernels.top_counts import ITEM_COUNT, promote
from nextevent.kernels.vocabulary import NO_ITEMS, Vocabulary

SHRINKAGE = 20
"""A population rule is worth #(a and b) / (#a + 20)."""

_SIZES = np.dtype([("baskets", "i8"), ("popular", "i8")])


class Popularity(NamedTuple):
    support: Ints
    """#a, by item."""
    popular: Records
    """The items with the largest supports, in order."""
    sizes: Records
    """One record: how many `baskets` have been counted, and how much of `popular` is in use."""


class PublishedRow(Struct, array_like=True, gc=False):
    """What a partition tells every worker of one item. Add fields at the end only."""

    item: str
    support: int
    tops: dict[int, PackedRow] = {}
    """By each statistic's number."""
    sums: PackedSums | None = None
    cells: PackedCells | None = None

    @property
    def is_empty(self) -> bool:
        """An item that is in no basket can still have a row, such as one that was only viewed."""
        return not (self.support or any(counts for _, counts in self.tops.values()))


@compiled
def find_popular(popularity: Popularity, keys: SortKeys) -> None:
    """Fill `popular` afresh, from every item's support."""
    length = 0
    for item, support in enumerate(popularity.support):
        if support > 0:
            length = promote(popularity.popular, length, item, 0, support, keys)
    popularity.sizes[0].popular = length


@kernel
def _find_popular(popularity: Popularity, keys: SortKeys) -> None:
    find_popular(reference(popularity), reference(keys))


class PopulationView:
    def __init__(self, vocabulary: Vocabulary, declared: Declared) -> None:
        self.declared = declared
        self._vocabulary = vocabulary
        self.top_rows: dict[Statistic, TopRows] = defaultdict(lambda: TopRows(vocabulary))
        """Empty for a statistic that is not counted."""
        self.popularity = Popularity(
            support=np.zeros(1, np.int32),
            popular=np.zeros(64, ITEM_COUNT),
            sizes=np.zeros(1, _SIZES),
        )
        self.item_sums = ItemSums(vocabulary, declared.sums)
        self.column_rows = ColumnRows(vocabulary, declared.columns)
        self.load_rows: Callable[[Ints], None] | None = None
        """Set once the counts behind this view have rows that are not up to date in memory."""
        self.revision = 0
        """Rises whenever supports may have changed, so that what rests on them can follow."""
        self._name_index = NameIndex(vocabulary)
        self._baskets = self.popularity.sizes["baskets"]
        vocabulary.size_along(self)

    @property
    def baskets(self) -> int:
        """How many baskets have been counted, or subjects where each counts once."""
        return int(self._baskets.item())

    @baskets.setter
    def baskets(self, count: int) -> None:
        self._baskets[0] = count

    def fit(self, items: int) -> None:
        support = with_room(self.popularity.support, items)
        self.popularity = self.popularity._replace(support=support)

    @property
    def bytes_held(self) -> int:
        return sum(rows.bytes_held for rows in self._tables)

    @property
    def _tables(self) -> list[TopRows | ColumnRows]:
        return [*self.top_rows.values(), self.column_rows]

    def prepare(self, lefts: Ints) -> None:
        """Call this before reading these items' top rows. It may block on the disk."""
        if self.load_rows:
            self.load_rows(lefts)

    def top_rules(self, statistic: Statistic, left: int) -> tuple[Ints, Ints, Ints]:
        """The right-hand items of a prepared row, their counts, and each one's denominator."""
        if statistic.is_column:
            if not self.column_rows.columns:
                return NO_ITEMS, NO_ITEMS, NO_ITEMS
            return rules_among(statistic, *self.column_rows.row(left))
        cells = self.top_rows[statistic].cells_of(left)
        support = self.popularity.support[left]
        return cells["item"], cells["count"], np.full(len(cells), support, np.int32)

    def drop_rarest_rows(self) -> Ints:
        """Free the top rows of the rarer half of the items that have one. Returns those items."""
        places = sum(rows.arrays.place_of[: len(self._vocabulary)] for rows in self._tables)
        held = np.flatnonzero(places).astype(np.int32)
        held = held[np.argsort(self.popularity.support[held], kind="stable")]
        dropped, kept = np.split(held, [len(held) // 2])
        for rows in self._tables:
            rows.keep_only(kept)
        return dropped

    def with_popular(self, count: int) -> Popularity:
        """The popularity, with at least so many of the most popular items kept in order."""
        if count > len(self.popularity.popular):
            self.popularity = self.popularity._replace(popular=np.zeros(2 * count, ITEM_COUNT))
            _find_popular(self.popularity, self._vocabulary.sort_keys)
        return self.popularity

    def with_popular_among(self, blocked: Bools, count: int) -> Popularity:
        """As `with_popular`, not counting the blocked items."""
        whole = self.with_popular(count)
        length = whole.sizes["popular"].item()
        skipped = np.count_nonzero(blocked[whole.popular["item"][:length]])
        if length < len(whole.popular) or length - skipped >= count:
            return whole
        supports = whole.support[: len(self._vocabulary)] * ~blocked[: len(self._vocabulary)]
        among = Popularity(supports, np.zeros(count, ITEM_COUNT), whole.sizes.copy())
        _find_popular(among, self._vocabulary.sort_keys)
        return among._replace(support=whole.support)

    def set_totals(self, baskets: int, sums: Collection[SumTotals] = ()) -> None:
        """Call this last, after setting any supports or sums. `sums` has each partition's part."""
        self.revision += 1
        if sums:
            self.item_sums.set_totals(sums)
        _find_popular(self.popularity, self._vocabulary.sort_keys)
        # The partitions' parts of the total arrive one by one, and no share may pass 1 meanwhile.
        self.baskets = max(baskets, int(self.popularity.support.max()))

    def published(self, lefts: Ints, statistics: Iterable[Statistic]) -> list[PublishedRow]:
        """What workers are told of these items, with the top rows of these statistics."""
        self.prepare(lefts)
        names = self._vocabulary.names_of(lefts)
        rows = list(map(PublishedRow, names, self.popularity.support[lefts].tolist()))
        if self.item_sums.is_in_use:
            for row, sums in zip(rows, self.item_sums.packed(lefts), strict=True):
                row.sums = sums
        for statistic in statistics:
            for row, top in zip(rows, self.top_rows[statistic].packed(lefts), strict=True):
                row.tops[statistic.number] = top
        if self.column_rows.columns:
            for row, left in zip(rows, lefts.tolist(), strict=True):
                row.cells = self.column_rows.packed(left)
        return rows

    def take_published(self, rows: list[PublishedRow]) -> Ints:
        """Put the rows in a worker's copy. Returns their items."""
        lefts = self._vocabulary.numbers([row.item for row in rows])
        self.popularity.support[lefts] = [row.support for row in rows]
        self.item_sums.take_published(lefts, [row.sums for row in rows])
        numbers = {number for row in rows for number in row.tops}
        for statistic in self.declared.pairs:
            held = self.top_rows.get(statistic)
            if statistic.number in numbers or (held and held.arrays.last_place.item()):
                tops = [row.tops.get(statistic.number, (b"", b"")) for row in rows]
                self.top_rows[statistic].replace(lefts, tops, self._name_index)
        if self.column_rows.columns or any(row.cells for row in rows):
            self.column_rows.replace(lefts, [row.cells for row in rows])
        return lefts
