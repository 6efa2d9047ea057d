"""A worker's copy of the population, by which all its partitions rank.

Every partition publishes its rows at a limited rate, and every worker reads them all. The rows of a
worker's own partitions are at hand, so it also copies those as soon as they change.
"""

from collections.abc import Mapping

import numpy as np

from nextevent.core.population.item_sums import SumTotals
from nextevent.core.population.shard import PopulationShard
from nextevent.core.population.statistic import Declared
from nextevent.core.population.view import PopulationView, PublishedRow
from nextevent.kernels.vocabulary import NO_ITEMS, Vocabulary


class PopulationCopy:
    def __init__(self, vocabulary: Vocabulary, declared: Declared, most_bytes: int) -> None:
        """Past `most_bytes`, rare items' rows count as empty until they are next bought."""
        self.view = PopulationView(vocabulary, declared)
        self.baskets: dict[int, int] = {}
        """These two are each partition's part of the totals, as it last published them."""
        self.sum_totals: dict[int, SumTotals] = {}
        self._vocabulary = vocabulary
        self._most_bytes = most_bytes

    def update(self, published: list[PublishedRow], own: Mapping[int, PopulationShard]) -> None:
        """Take some published rows, and whatever is newer in the worker's own shards."""
        lefts = self.view.take_published(published) if published else NO_ITEMS
        baskets = dict(self.baskets)
        sum_totals = dict(self.sum_totals)
        for number, shard in own.items():
            # A published row is never newer than the shard that it came from.
            overwritten = shard.shard_id.own_among(lefts, self._vocabulary)
            shard.counts.copy_into(self.view, np.concatenate((shard.take_changed(), overwritten)))
            baskets[number] = shard.counts.view.baskets
            if shard.counts.view.item_sums.is_in_use:
                sum_totals[number] = shard.counts.view.item_sums.totals
        self.view.set_totals(sum(baskets.values()), sum_totals.values())
        if self.view.bytes_held > self._most_bytes:
            self.view.drop_rarest_rows()
