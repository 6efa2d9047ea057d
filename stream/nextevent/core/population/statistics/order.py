"""The order of first occurrences on timelines, in patients. Each patient counts once for a pair.

Of the patients who had a, those in `TRAILS` or `TIES` could no longer get b for the first time. The
rest are *at risk*, and are the denominator of a -> b.
"""

from nextevent.core.population.statistic import ItemSum, Statistic

LEADS = Statistic(14, "leads", is_column=True)
"""a came before b."""
TRAILS = Statistic(15, "trails", is_column=True)
"""a came after b."""
TIES = Statistic(16, "ties", is_column=True)
"""They came in the same moment. So (a, a) is #a."""

RECENT = Statistic(17, "recent", is_column=True)
"""As `LEADS`, but a counts `RECENT_UNIT`, halved for each moment between its latest time and b."""
RECENT_MOMENTS = 8
RECENT_UNIT = 2 ** (RECENT_MOMENTS - 1)

FOLLOWERS = ItemSum(18, "followers", per_right=1, is_of_baskets=False)
"""The sum of a's row of `LEADS`: the first occurrences that came when a was no longer possible."""
