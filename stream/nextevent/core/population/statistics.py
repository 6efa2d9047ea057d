"""Every statistic, by the number that is stored with its counts."""

from nextevent.baskets import statistics as baskets
from nextevent.core.population.statistic import Statistic
from nextevent.core.population.statistic import numbers_in as numbers_in
from nextevent.timelines import statistics as timelines

STATISTICS = {each.number: each for each in (*baskets.PAIRS, timelines.PATIENTS)}
COLUMNS = timelines.COLUMNS
BASKET_SUMS = baskets.ITEM_SUMS
ITEM_SUMS = (*baskets.ITEM_SUMS, *timelines.ITEM_SUMS)


def statistics_in(mask: int) -> list[Statistic]:
    return [each for each in (*STATISTICS.values(), *COLUMNS) if mask & each.bit]
