"""How readily each item is bought again by the same subject.

Whether a purchase is a repeat depends on the subject's other baskets, so the profile works that
out.
"""

from nextevent.core.population.statistic import ItemSum

REPEATS = ItemSum(12, "repeats", constant=1, is_of_baskets=False)
"""Purchases of an item that any earlier basket of the subject holds."""
PROMPT_REPEATS = ItemSum(13, "prompt repeats", constant=1, is_of_baskets=False)
"""Those of them that the basket just before holds."""
