"""#(a, then b): the baskets in which b was added at any time after a.

The collaborative prior reads it under `--directed`.
"""

from nextevent.population.statistic import Statistic


class After(Statistic):
    number = 1
    name = "after"

    def partners(self, position: int, size: int) -> range:
        return range(position + 1, size)


AFTER = After()
