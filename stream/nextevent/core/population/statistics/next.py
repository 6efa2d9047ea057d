"""The baskets in which b was added directly after a.

Over #a, this is a first-order Markov chain of the whole population.
"""

from nextevent.core.population.statistic import Statistic

NEXT = Statistic(4, "next", places_before=0, places_after=1)
