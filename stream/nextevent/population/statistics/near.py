"""The baskets in which b was added within two places of a, before or after it.

Shoppers add what stands together on a shelf or a page, so this is sharper than `together`.
"""

from nextevent.population.statistic import Statistic

NEAR_PLACES = 2


class Near(Statistic):
    number = 3
    name = "near"

    def partners(self, position: int, size: int) -> range:
        return range(position - NEAR_PLACES, position + NEAR_PLACES + 1)


NEAR = Near()
