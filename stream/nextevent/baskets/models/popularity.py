"""Explains an item by the population alone: it is popular, or it is selling faster than usual."""

from nextevent.baskets.lists import entries as lists
from nextevent.baskets.statistics import DAY_TREND, MONTH_TREND, WEEK_TREND
from nextevent.core.population.item_sums import SumArrays
from nextevent.core.population.view import Popularity
from nextevent.kernels.arrays import Record
from nextevent.kernels.jit import compiled

_TRENDS = DAY_TREND.column, WEEK_TREND.column, MONTH_TREND.column
# An item is trending if its recent share is so many times its usual one, on so many baskets.
_LEAST_RISE = 1.25
_LEAST_TRENDING = 2.0


@compiled
def give_popularity(popularity: Popularity, sums: SumArrays, entry: Record) -> int:
    """A trend, at the half-life that shows the greatest rise, if there is any to speak of.

    It fills in the entry, and returns how many baskets back it.
    """
    entry.kind = lists.POPULAR
    entry.from_population = True
    entry.prior_together = popularity.support[entry.item]
    entry.prior_support = popularity.sizes[0].baskets
    best_share = _LEAST_RISE * entry.prior_together / max(1.0, entry.prior_support)
    for column in _TRENDS:
        # On Kafka an item's sums can arrive before the hour and the totals that they belong with.
        together = min(sums.of[entry.item, column] * sums.scales[column], entry.prior_together)
        baskets = max(together, sums.baskets[column] * sums.scales[column])
        if together >= _LEAST_TRENDING and together > best_share * baskets:
            best_share = together / baskets
            entry.kind = lists.TREND
            entry.cause_together = round(10 * together) / 10
            entry.cause_support = round(10 * baskets) / 10
            entry.cause_days = sums.definitions[column].half_life // 24
    return int(entry.prior_together)
