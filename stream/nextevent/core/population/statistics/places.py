"""Where each item tends to stand in a basket, and how much of the basket it tends to be."""

from nextevent.core.population.statistic import ItemSum

OPENINGS = ItemSum(9, "openings", if_first=1)
SHARES = ItemSum(10, "shares", over_size=1)
PLACES = ItemSum(11, "places", times_place=1)
