"""#(a and b): the baskets that hold both items, in any order.

The collaborative prior reads it.
"""

from nextevent.core.population.statistic import ANY_DISTANCE, Statistic

TOGETHER = Statistic(0, "together", places_before=ANY_DISTANCE, places_after=ANY_DISTANCE)
