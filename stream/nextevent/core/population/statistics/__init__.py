"""Every statistic, by the number that is stored with its counts."""

from collections.abc import Sequence

from nextevent.core.population.statistic import SUPPORTS, ItemSum, Statistic
from nextevent.core.population.statistics import horizon, order, places, repeats, sexes, trends
from nextevent.core.population.statistics.after import AFTER
from nextevent.core.population.statistics.near import NEAR
from nextevent.core.population.statistics.next import NEXT
from nextevent.core.population.statistics.patients import PATIENTS
from nextevent.core.population.statistics.together import TOGETHER

STATISTICS: dict[int, Statistic] = {
    each.number: each for each in (TOGETHER, AFTER, PATIENTS, NEAR, NEXT)
}

COLUMNS: tuple[Statistic, ...] = (
    order.LEADS,
    order.TRAILS,
    order.TIES,
    order.RECENT,
    horizon.WITHIN,
    *horizon.ONSETS,
    *horizon.REACHED,
)
"""They are published in this order, so add at the end only."""

BASKET_SUMS: tuple[ItemSum, ...] = (
    trends.DAY_TREND,
    trends.WEEK_TREND,
    trends.MONTH_TREND,
    trends.TRENDING_SHARE,
    places.OPENINGS,
    places.SHARES,
    places.PLACES,
    repeats.REPEATS,
    repeats.PROMPT_REPEATS,
)
ITEM_SUMS: tuple[ItemSum, ...] = (
    *BASKET_SUMS,
    order.FOLLOWERS,
    sexes.WOMEN,
    sexes.MEN,
    horizon.INCIDENT,
    horizon.TIME_SINCE,
    horizon.TIME_OBSERVED,
)
"""They are stored in this order, so add at the end only."""


def numbers_in(mask: int) -> list[int]:
    return [number for number in range(mask.bit_length()) if mask & ~SUPPORTS & 1 << number]


def statistics_in(mask: int) -> list[Statistic]:
    return [each for each in (*STATISTICS.values(), *COLUMNS) if mask & each.bit]


def columns_for(mask: int, columns: Sequence[Statistic | ItemSum]) -> int:
    """How many of these, from the first, hold all of them that are in the mask."""
    return max((count for count, each in enumerate(columns, 1) if mask & each.bit), default=0)
