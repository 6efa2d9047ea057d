"""What kind of item a shortlisted b is, by the population's `ItemSum`s, with n = #b."""

from nextevent.baskets import statistics
from nextevent.baskets.models.blend.context import BlendContext, root
from nextevent.baskets.models.blend.feature import NO_CAUSE, declare_fine
from nextevent.kernels.arrays import Singles
from nextevent.kernels.jit import compiled

REBOUGHT_AT_ONCE = declare_fine("rebought at once", NO_CAUSE)
"""3 sqrt((prompt repeats + 1) / (n + 5))."""
REBOUGHT = declare_fine("rebought", NO_CAUSE)
"""2 (repeats + 1) / (n + 3)."""
OPENS = declare_fine("opens baskets", NO_CAUSE)
"""3 sqrt((openings + 1/2) / (n + 5))."""
SHARE = declare_fine("usual share", NO_CAUSE)
"""3 sqrt((sum(1 / size) + 1/2) / (n + 5))."""
PLACE = declare_fine("usual place", NO_CAUSE)
"""4 sum(r) / (n + 5), where r = (position + 1/2) / size - 1/2."""

_PROMPT_REPEATS = statistics.PROMPT_REPEATS.column
_REPEATS = statistics.REPEATS.column
_OPENINGS = statistics.OPENINGS.column
_SHARES = statistics.SHARES.column
_PLACES = statistics.PLACES.column


@compiled
def on_shortlisted(context: BlendContext, column: int, values: Singles) -> None:
    if not context.options.reads_population:
        return
    item = context.space.candidates[column].item
    support = context.popularity.support[item]
    sums = context.item_sums.of[item]
    values[REBOUGHT_AT_ONCE] = root((sums[_PROMPT_REPEATS] + 1) / (support + 5))
    values[REBOUGHT] = 2 * (sums[_REPEATS] + 1) / (support + 3)
    values[OPENS] = root((sums[_OPENINGS] + 0.5) / (support + 5))
    values[SHARE] = root((sums[_SHARES] + 0.5) / (support + 5))
    values[PLACE] = 4 * sums[_PLACES] / (support + 5)
