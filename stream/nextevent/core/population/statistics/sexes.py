"""How many women, and how many men, have had each item."""

from nextevent.core.population.statistic import ItemSum

WOMEN = ItemSum(19, "women", constant=1, is_of_baskets=False)
MEN = ItemSum(20, "men", constant=1, is_of_baskets=False)
