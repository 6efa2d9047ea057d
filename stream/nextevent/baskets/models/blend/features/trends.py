"""What the population is buying now. The leaders of the day and of the week are candidates.

Each feature is ln(1 + 300c / (N + 20)), where c is the item's `ItemSum` of the same name, and N
counts all baskets with the same half-life.
"""

from nextevent.baskets.models.blend import causes, declare
from nextevent.baskets.models.blend.candidates import ensure_column
from nextevent.baskets.models.blend.context import BlendContext
from nextevent.baskets.statistics import DAY_TREND, MONTH_TREND, TRENDING_SHARE, WEEK_TREND
from nextevent.core.population.view import SHRINKAGE
from nextevent.kernels.arrays import NOTHING
from nextevent.kernels.vectors import take_logs

_SUMS = DAY_TREND, WEEK_TREND, MONTH_TREND, TRENDING_SHARE
_FEATURES = tuple(declare.feature(each.name, causes.POPULARITY, divisor=3) for each in _SUMS)
_COLUMNS = tuple(each.column for each in _SUMS)
_WITH_LEADERS = DAY_TREND.column, WEEK_TREND.column
_NEGLIGIBLE = 1e-12
# On Kafka an item's sums can arrive before their hour, and would then overflow single precision.
_MOST = 1e9


@declare.on_begin.with_population
def add_leaders(context: BlendContext) -> None:
    for column in _WITH_LEADERS:
        for leader in context.item_sums.leaders[column]:
            if leader.item != NOTHING:
                ensure_column(context, leader.item)


@declare.on_columns.with_population
def set_trends(context: BlendContext, first: int, last: int) -> None:
    space = context.space
    sums = context.item_sums
    # One pass over the items, since each one's sums lie together, and far from the next one's.
    for column in range(first, last):
        of_item = sums.of[space.candidates[column].item]
        for index in range(len(_FEATURES)):
            weighted = of_item[_COLUMNS[index]] * sums.scales[_COLUMNS[index]]
            weighted = min(weighted, _MOST)
            space.sums[_FEATURES[index], column] = weighted if weighted > _NEGLIGIBLE else 0.0
    for index, feature in enumerate(_FEATURES):
        baskets = sums.baskets[_COLUMNS[index]] * sums.scales[_COLUMNS[index]]
        factor = 300 / (baskets + SHRINKAGE)
        values = space.features[feature, first:]
        take_logs(values, space.sums[feature, first:], last - first, factor)
