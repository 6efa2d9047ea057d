"""The baskets in which b was added directly after a.

Over #a, this is a first-order Markov chain of the whole population.
"""

from nextevent.population.statistic import Statistic


class Next(Statistic):
    number = 4
    name = "next"

    def partners(self, position: int, size: int) -> range:
        return range(position + 1, position + 2)


NEXT = Next()
