"""The baskets in which b was added within two places of a, before or after it.

Shoppers add what stands together on a shelf or a page, so this is sharper than `together`.
"""

from nextevent.core.population.statistic import Statistic

NEAR_PLACES = 2

NEAR = Statistic(3, "near", places_before=NEAR_PLACES, places_after=NEAR_PLACES)
