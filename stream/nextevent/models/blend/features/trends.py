"""What the population is buying now. The leaders of the day and of the week are candidates.

Each feature is ln(1 + 300c / (N + 20)), where c is the item's `ItemSum` of the same name, and N
counts all baskets with the same half-life.
"""

from nextevent.kernels.arrays import NOTHING
from nextevent.kernels.jit import compiled
from nextevent.kernels.vectors import take_logs
from nextevent.models.blend.candidates import ensure_column
from nextevent.models.blend.context import BlendContext
from nextevent.models.blend.feature import POPULARITY, declare
from nextevent.population.statistics import ITEM_SUMS
from nextevent.population.statistics.trends import (
    DAY_TREND,
    MONTH_TREND,
    TRENDING_SHARE,
    WEEK_TREND,
)
from nextevent.population.view import SHRINKAGE

_SUMS = DAY_TREND, WEEK_TREND, MONTH_TREND, TRENDING_SHARE
_FEATURES = tuple(declare(each.name, POPULARITY, divisor=3) for each in _SUMS)
_COLUMNS = tuple(map(ITEM_SUMS.index, _SUMS))
_WITH_LEADERS = tuple(ITEM_SUMS.index(each) for each in _SUMS if each.has_leaders)
COLUMNS_BY_HALF_LIFE = tuple(map(ITEM_SUMS.index, (DAY_TREND, WEEK_TREND, MONTH_TREND)))
"""Among the item sums: those that count baskets."""


@compiled
def on_begin(context: BlendContext) -> None:
    if not context.options.reads_population:
        return
    for column in _WITH_LEADERS:
        for item in context.item_sums.leaders[column]:
            if item != NOTHING:
                ensure_column(context, item)


@compiled
def on_columns(context: BlendContext, first: int, last: int) -> None:
    if not context.options.reads_population:
        return
    space = context.space
    sums = context.item_sums
    for index, feature in enumerate(_FEATURES):
        of_sum = _COLUMNS[index]
        scale = sums.scales[of_sum]
        factor = scale / (sums.baskets[of_sum] * scale + SHRINKAGE)
        shares = space.sums[feature]
        for column in range(first, last):
            share = sums.of[space.candidates[column].item, of_sum] * factor
            shares[column] = share if share > 1e-12 else 0.0
        take_logs(space.features[feature, first:], shares[first:], last - first, 300.0)
