"""#(a and b): the baskets that hold both items, in any order.

The collaborative prior reads it.
"""

from nextevent.population.statistic import Statistic


class Together(Statistic):
    number = 0
    name = "together"

    def partners(self, position: int, size: int) -> range:
        return range(size)


TOGETHER = Together()
