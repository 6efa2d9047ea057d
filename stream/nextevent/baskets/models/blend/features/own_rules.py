"""What the subject's own baskets that hold an item a say about each candidate b.

These come from one pass over those baskets, when a joins. A *faded* feature sums over the basket's
items a, multiplying each one's term by a factor for every later item: see `terms`.
"""

from nextevent.baskets.models.blend import causes, declare
from nextevent.baskets.models.blend.context import BlendContext, slowly_faded
from nextevent.baskets.models.blend.terms import credit, halving_strength
from nextevent.core.population.top_rows import top_row
from nextevent.core.population.view import SHRINKAGE
from nextevent.kernels.arrays import NOTHING
from nextevent.kernels.jit import compiled, inlined
from nextevent.kernels.vectors import take_logs

MEAN_RULE = declare.feature("mean rule", causes.OWN_RULE, 0.2, is_own=True, is_mean=True)
"""3 sqrt of the mean of #(a and b) / (#a + 1), with baskets weighted 0.95^age."""
NEIGHBOUR = declare.feature("neighbour", causes.OWN_NEIGHBOUR, 0.2, is_own=True, fading=0.5)
"""sum(0.95^age / gap) / (#a + 1) over baskets with both, x 0.6 where b came first."""
FOLLOWER = declare.feature("follower", causes.OWN_NEIGHBOUR, is_own=True, fading=0.2)
"""The times that b came directly after a, over #a + 1."""
ADJUSTED = declare.feature("adjusted confidence", causes.VARIES, 1.0, divisor=3)
"""ln(1 + 100 x the adjusted confidence)."""
USUALLY_BEFORE = declare.fine_feature("usually before", causes.OWN_RULE)
"""2B / (B + A + 2), where B sums 0.95^age over the times that b came before an a, and A after."""
USUALLY_AFTER = declare.fine_feature("usually after", causes.OWN_RULE)
"""2A / (B + A + 2)."""

# Adjusted confidence is (#(a and b) + K x the population's) / (#a + K).
_K = 5.0


@declare.on_columns
def start_adjusted_confidence(context: BlendContext, first: int, last: int) -> None:
    """Adjusted confidence starts at the rule with no left side."""
    history = context.history
    space = context.space
    baskets = history.basket_count
    supports = context.popularity.support
    share = context.options.reads_population / (context.popularity.sizes[0].baskets + SHRINKAGE)
    for column in range(first, last):
        candidate = space.candidates[column]
        count = history.slots[column].count if column < history.slot_count else 0
        prior = supports[candidate.item] * share
        space.sums[ADJUSTED, column] = (count + _K * prior) / (baskets + _K)
        candidate.varying_cause = causes.HABIT if count >= _K * prior else causes.POPULARITY


@inlined
def _touch(context: BlendContext, column: int, touched: int) -> int:
    """Add the column to `space.touched`, unless it is there. Returns how many now are."""
    candidate = context.space.candidates[column]
    context.space.touched[touched] = column
    touched += not candidate.is_touched  # Without a branch, which would be hard to predict.
    candidate.is_touched = 1
    return touched


@compiled
def _count_own(context: BlendContext, slot: int, item: int, position: int) -> tuple[float, int]:
    """Over the baskets that hold the item. Returns their weight, and the columns touched."""
    history = context.history
    space = context.space
    weighted_support = 0.0
    touched = 0
    share = 1 / (history.slots[slot].count + 1)
    purchase = history.slots[slot].latest
    while purchase != NOTHING:
        basket = history.purchases[purchase].basket
        weight = slowly_faded(history.basket_count - 1 - basket)
        weighted_support += weight
        for other in range(history.starts[basket], history.starts[basket + 1]):
            column = history.purchases[other].slot
            touched = _touch(context, column, touched)
            candidate = space.candidates[column]
            candidate.together += 1
            candidate.weighted += weight
            gap = other - purchase
            if gap:
                candidate.after += weight * (gap > 0)
                candidate.before += weight * (gap < 0)
                nearness = share * weight * (1 / gap if gap > 0 else -0.6 / gap)
                space.sums[NEIGHBOUR, column] += nearness
                space.sums[FOLLOWER, column] += share * (gap == 1)
                credit(candidate, causes.OWN_NEIGHBOUR, item, halving_strength(nearness, position))
        purchase = history.purchases[purchase].previous
    return weighted_support, touched


@compiled
def _gather_priors(context: BlendContext, item: int, touched: int) -> int:
    """The population's confidence in each rule from the item. Returns the columns touched."""
    share = 1 / (context.popularity.support[item] + SHRINKAGE)
    for cell in top_row(context.together, item):
        column = context.space.column_of[cell.item]
        touched = _touch(context, column, touched)
        context.space.candidates[column].prior = cell.count * share
    return touched


@declare.on_item
def add_rules(context: BlendContext, item: int, position: int) -> None:
    space = context.space
    support = 0
    weighted_support = 0.0
    touched = 0
    slot = space.column_of[item]
    if slot < context.history.slot_count:
        support = context.history.slots[slot].count
        weighted_support, touched = _count_own(context, slot, item, position)
    if context.options.reads_population:
        touched = _gather_priors(context, item, touched)

    for column in space.touched[:touched]:
        candidate = space.candidates[column]
        confidence = candidate.weighted / (weighted_support + 1)
        if candidate.together:
            space.sums[MEAN_RULE, column] += confidence
            # A rule that two baskets back makes a better reason than any that one does.
            credit(candidate, causes.OWN_RULE, item, confidence + (candidate.together > 1))
        adjusted = (candidate.together + _K * candidate.prior) / (support + _K)
        if adjusted > space.sums[ADJUSTED, column]:
            space.sums[ADJUSTED, column] = adjusted
            is_own = candidate.together >= _K * candidate.prior
            candidate.varying_cause = causes.OWN_RULE if is_own else causes.POPULATION_RULE
        candidate.together = candidate.weighted = candidate.prior = candidate.is_touched = 0


@declare.on_list
def set_adjusted_confidence(context: BlendContext, length: int) -> None:
    space = context.space
    take_logs(space.features[ADJUSTED], space.sums[ADJUSTED], space.progress[0].columns, 100.0)


@declare.on_shortlist
def set_usual_order(context: BlendContext, size: int) -> None:
    shortlist = context.shortlist
    for place in range(size):
        candidate = context.space.candidates[shortlist.columns[place]]
        share = 2 / (candidate.before + candidate.after + 2)
        shortlist.values[USUALLY_BEFORE, place] = candidate.before * share
        shortlist.values[USUALLY_AFTER, place] = candidate.after * share
