"""What the population counts of baskets: pairs of items, and sums for single items.

Their numbers and columns are stored with the counts, so they never change.
"""

from nextevent.core.population.statistic import ANY_DISTANCE, Declared, ItemSum, Statistic

TOGETHER = Statistic(0, "together", places_before=ANY_DISTANCE, places_after=ANY_DISTANCE)
"""#(a and b): the baskets that hold both items, in any order."""

AFTER = Statistic(1, "after", places_after=ANY_DISTANCE)
"""#(a, then b): the baskets in which b was added at any time after a. Read under `--directed`."""

NEAR_PLACES = 2
NEAR = Statistic(3, "near", places_before=NEAR_PLACES, places_after=NEAR_PLACES)
"""The baskets in which b was added within two places of a, before or after it.

Shoppers add what stands together on a shelf or a page, so this is sharper than `TOGETHER`.
"""

NEXT = Statistic(4, "next", places_after=1)
"""The baskets in which b was added directly after a. Over #a, it is a first-order Markov chain."""

# What is selling now: the baskets with each item, the older ones weighing less. Each is read
# against the same sum over all baskets, which makes it a share.
DAY_TREND = ItemSum(5, "day trend", column=0, constant=1, half_life_days=1, has_leaders=True)
WEEK_TREND = ItemSum(6, "week trend", column=1, constant=1, half_life_days=7, has_leaders=True)
MONTH_TREND = ItemSum(7, "month trend", column=2, constant=1, half_life_days=30)
TRENDING_SHARE = ItemSum(
    8, "trending share", column=3, over_size=3, half_life_days=3, has_leaders=True
)
"""An item counts for more in a small basket, whose shopper probably came for it."""

# Where each item tends to stand in a basket, and how much of the basket it tends to be.
OPENINGS = ItemSum(9, "openings", column=4, if_first=1)
SHARES = ItemSum(10, "shares", column=5, over_size=1)
PLACES = ItemSum(11, "places", column=6, times_place=1)

# Whether a purchase is a repeat depends on the shopper's other baskets: see `repeats`.
REPEATS = ItemSum(12, "repeats", column=7, constant=1, is_of_baskets=False)
"""Purchases of an item that any earlier basket of the shopper holds."""
PROMPT_REPEATS = ItemSum(13, "prompt repeats", column=8, constant=1, is_of_baskets=False)
"""Those of them that the basket just before holds."""

# A basket remembers what its shopper viewed before it. These are counted for every basket that has
# views, and cost nothing until one does: see `controls.views`.
AFTER_VIEW = Statistic(14, "after a view")
"""#(viewed a, then bought b), for b other than a."""
VIEWS = ItemSum(15, "views", column=9, constant=1, is_of_baskets=False)
"""The baskets that followed a view of the item."""
VIEWS_BOUGHT = ItemSum(16, "views bought", column=10, constant=1, is_of_baskets=False)
"""Those of them that hold the item."""

PAIRS = (TOGETHER, AFTER, NEAR, NEXT)
ITEM_SUMS = (
    DAY_TREND,
    WEEK_TREND,
    MONTH_TREND,
    TRENDING_SHARE,
    OPENINGS,
    SHARES,
    PLACES,
    REPEATS,
    PROMPT_REPEATS,
)
DECLARED = Declared(*PAIRS, *ITEM_SUMS, AFTER_VIEW, VIEWS, VIEWS_BOUGHT)
