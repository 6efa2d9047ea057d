"""What is selling now: the baskets with each item, the older ones weighing less.

Each is read against the same sum over all baskets, which makes it a share.
"""

from nextevent.core.population.statistic import ItemSum

DAY_TREND = ItemSum(5, "day trend", constant=1, half_life_days=1, has_leaders=True)
WEEK_TREND = ItemSum(6, "week trend", constant=1, half_life_days=7, has_leaders=True)
MONTH_TREND = ItemSum(7, "month trend", constant=1, half_life_days=30)
TRENDING_SHARE = ItemSum(8, "trending share", over_size=3, half_life_days=3)
"""An item counts for more in a small basket, whose shopper probably came for it."""
