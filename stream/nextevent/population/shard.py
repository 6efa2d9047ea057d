"""One shard's part of the population: the rows of the left-hand items that hash to it.

Embedded, one shard has every row. On Kafka each update goes to every partition that has one of its
left-hand items, and each publishes the top rows that have changed.
"""

import zlib
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from nextevent.kernels.arrays import Ints
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.population.counts import ELSEWHERE, PairCounts
from nextevent.population.statistic import Statistic
from nextevent.population.updates import ADD, CountUpdate
from nextevent.population.view import PublishedRow


class Placement(NamedTuple):
    """Which of a pipeline's partitions a shard is."""

    number: int
    partitions: int


class Applied(NamedTuple):
    """An update that has been counted, with its items as numbers."""

    items: Ints
    sign: int
    lefts: int


@lru_cache(maxsize=2**17)
def partition_of_row(item: str, partitions: int) -> int:
    return zlib.crc32(item.encode()) % partitions


class PopulationShard:
    def __init__(
        self,
        vocabulary: Vocabulary,
        statistics: Iterable[Statistic],
        row_limit: int | None,
        placement: Placement | None = None,
    ) -> None:
        self.counts = PairCounts(vocabulary, statistics, row_limit)
        self.vocabulary = vocabulary
        self.erasures = 0
        """How many updates have come from erasures."""
        self.unjournalled: list[Applied] = []
        self.unpublished: dict[int, None] = {}
        """The items whose rows have gained counts since they were published, oldest first."""
        self._lowered: dict[int, None] = {}
        self._items_placed = 0
        self._placement = placement

    def apply(self, update: CountUpdate, numbers: Ints | None = None) -> None:
        """`numbers` are those of the update's items, if the caller has them at hand."""
        if numbers is None:
            numbers = self.vocabulary.numbers(update.items)
        if self._placement:
            self.place_new_items()
            # An emptied row must go out in this commit: nothing stored would recall it later.
            waiting = self.unpublished if update.sign == ADD else self._lowered
            waiting.update(dict.fromkeys(self.own(numbers[: update.lefts or None]).tolist()))
        self.counts.count(numbers, update.sign, update.lefts)
        self.erasures += update.erases
        self.unjournalled.append(Applied(numbers, update.sign, update.lefts))

    def own(self, items: Ints) -> Ints:
        """Those whose rows are here."""
        return items.compress(self.counts.first_page[items] != ELSEWHERE)

    def place_new_items(self) -> None:
        """Work out which of the items that the vocabulary has gained have their rows here."""
        if self._placement and (new := self.vocabulary.names[self._items_placed :]):
            number, partitions = self._placement
            pages = [
                0 if partition_of_row(item, partitions) == number else ELSEWHERE for item in new
            ]
            self.counts.first_page[self._items_placed : self._items_placed + len(new)] = pages
            self._items_placed += len(new)

    def take_rows(self, most: int) -> list[PublishedRow]:
        """The rows that have lost counts, and so many of those that have waited longest."""
        lefts = self._lowered | dict.fromkeys(islice(self.unpublished, most))
        self._lowered = {}
        view = self.counts.view
        rows = []
        for left in lefts:
            self.unpublished.pop(left, None)
            tops = {each.number: view.top_rows[each].of(left) for each in self.counts.stores}
            support = view.popularity.support.item(left)
            rows.append(PublishedRow(self.vocabulary.names[left], support, tops))
        return rows
