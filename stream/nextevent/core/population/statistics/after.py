"""#(a, then b): the baskets in which b was added at any time after a.

The collaborative prior reads it under `--directed`.
"""

from nextevent.core.population.statistic import ANY_DISTANCE, Statistic

AFTER = Statistic(1, "after", places_before=0, places_after=ANY_DISTANCE)
