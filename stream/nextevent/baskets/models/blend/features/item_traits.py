"""What kind of item a shortlisted b is, by the population's `ItemSum`s, with n = #b."""

from nextevent.baskets import statistics
from nextevent.baskets.models.blend import causes, declare
from nextevent.baskets.models.blend.context import BlendContext, root
from nextevent.kernels.arrays import Singles

REBOUGHT_AT_ONCE = declare.fine_feature("rebought at once", causes.NONE)
"""3 sqrt((prompt repeats + 1) / (n + 5))."""
REBOUGHT = declare.fine_feature("rebought", causes.NONE)
"""2 (repeats + 1) / (n + 3)."""
OPENS = declare.fine_feature("opens baskets", causes.NONE)
"""3 sqrt((openings + 1/2) / (n + 5))."""
SHARE = declare.fine_feature("usual share", causes.NONE)
"""3 sqrt((sum(1 / size) + 1/2) / (n + 5))."""
PLACE = declare.fine_feature("usual place", causes.NONE)
"""4 sum(r) / (n + 5), where r = (position + 1/2) / size - 1/2."""

_PROMPT_REPEATS = statistics.PROMPT_REPEATS.column
_REPEATS = statistics.REPEATS.column
_OPENINGS = statistics.OPENINGS.column
_SHARES = statistics.SHARES.column
_PLACES = statistics.PLACES.column


@declare.on_shortlisted.with_population
def set_traits(context: BlendContext, column: int, values: Singles) -> None:
    item = context.space.candidates[column].item
    support = context.popularity.support[item]
    sums = context.item_sums.of[item]
    values[REBOUGHT_AT_ONCE] = root((sums[_PROMPT_REPEATS] + 1) / (support + 5))
    values[REBOUGHT] = 2 * (sums[_REPEATS] + 1) / (support + 3)
    values[OPENS] = root((sums[_OPENINGS] + 0.5) / (support + 5))
    values[SHARE] = root((sums[_SHARES] + 0.5) / (support + 5))
    values[PLACE] = 4 * sums[_PLACES] / (support + 5)
