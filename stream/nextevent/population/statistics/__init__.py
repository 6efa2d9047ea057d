"""Every statistic, by the number that is stored with its counts."""

from nextevent.population.statistic import Statistic
from nextevent.population.statistics.after import AFTER
from nextevent.population.statistics.near import NEAR
from nextevent.population.statistics.next import NEXT
from nextevent.population.statistics.patients import PATIENTS
from nextevent.population.statistics.together import TOGETHER

STATISTICS: dict[int, Statistic] = {
    each.number: each for each in (TOGETHER, AFTER, PATIENTS, NEAR, NEXT)
}


def statistics_in(mask: int) -> list[Statistic]:
    return [statistic for statistic in STATISTICS.values() if mask & statistic.bit]
