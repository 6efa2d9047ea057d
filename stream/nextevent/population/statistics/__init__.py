"""Every statistic, by the number that is stored with its counts."""

from nextevent.population.statistic import ItemSum, Statistic
from nextevent.population.statistics import places, repeats, trends
from nextevent.population.statistics.after import AFTER
from nextevent.population.statistics.near import NEAR
from nextevent.population.statistics.next import NEXT
from nextevent.population.statistics.patients import PATIENTS
from nextevent.population.statistics.together import TOGETHER

STATISTICS: dict[int, Statistic] = {
    each.number: each for each in (TOGETHER, AFTER, PATIENTS, NEAR, NEXT)
}

ITEM_SUMS: tuple[ItemSum, ...] = (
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
"""They are stored in this order, so add at the end only."""
_MOST_NUMBERS = 30


def numbers_in(mask: int) -> list[int]:
    return [number for number in range(_MOST_NUMBERS) if mask >> number & 1]


def statistics_in(mask: int) -> list[Statistic]:
    return [statistic for statistic in STATISTICS.values() if mask & statistic.bit]
