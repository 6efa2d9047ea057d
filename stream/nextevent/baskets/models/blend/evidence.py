"""The real counts behind each cause, as an entry of a list shows them.

`together` and `support` are always those of a plain rule, over all time. A cause that is no rule
from the basket has the rule with no left side there, and its own counts beside it.
"""

from nextevent.baskets.lists import entries as lists
from nextevent.baskets.models.blend import causes
from nextevent.baskets.models.blend.candidates import find_column
from nextevent.baskets.models.blend.context import BlendContext, lacks
from nextevent.baskets.models.blend.described import NAMES
from nextevent.baskets.models.habits import give_habit, give_interval
from nextevent.baskets.models.popularity import give_popularity
from nextevent.baskets.purchase_index import count_together
from nextevent.baskets.statistics import NEAR_PLACES
from nextevent.core.catalogue.similarity import LEAST_SIMILARITY, similarity_of
from nextevent.core.population.top_rows import count_in
from nextevent.kernels.arrays import NOTHING, Record
from nextevent.kernels.jit import compiled

# Of two items of the basket whose names are as similar, the later did more.
_FADING_OF_NAMES = 0.9


@compiled
def _own_rule(context: BlendContext, column: int, left: int, entry: Record) -> int:
    """Like the three below, it fills in the entry and returns how many baskets back it."""
    slot = find_column(context, left)
    together = entry.together = count_together(context.history, slot, column)
    entry.support = context.history.slots[slot].count
    return together


@compiled
def _population_rule(context: BlendContext, left: int, entry: Record) -> int:
    together = count_in(context.together, left, entry.item)
    if not together:  # Only the largest pairs are published.
        together = count_in(context.near, left, entry.item)
        entry.within = NEAR_PLACES
    entry.prior_together = together
    entry.prior_support = context.popularity.support[left]
    return together


@compiled
def _taste(context: BlendContext, entry: Record) -> int:
    taste = context.space.tastes[entry.item]
    if not taste.total:
        return 0
    together = count_in(context.together, taste.left, entry.item)
    entry.kind = lists.TASTE
    entry.cause_item = taste.left
    entry.cause_together = together
    entry.cause_support = context.popularity.support[taste.left]
    return together


@compiled
def _similar_name(context: BlendContext, entry: Record) -> int:
    """No basket backs a name. A clear likeness counts as two would, and a faint one as one."""
    if lacks(context.space, NAMES):
        return 0
    added = context.described.added
    position = context.space.progress[0].computed_for
    strongest = 0.0
    weight = 1.0
    while position and weight > strongest:
        position -= 1
        similarity = similarity_of(context.described.names, entry.item, added[position])
        if similarity >= LEAST_SIMILARITY and weight * similarity > strongest:
            strongest = weight * similarity
            lists.give_similar(entry, lists.SIMILAR, added[position], similarity)
        weight *= _FADING_OF_NAMES
    if not strongest:
        return 0
    entry.first = NOTHING
    entry.within = 0
    entry.from_population = True
    entry.prior_together = context.popularity.support[entry.item]
    entry.prior_support = context.popularity.sizes[0].baskets
    return 2 if entry.cause_together >= lists.CLEAR_SIMILARITY else 1


@compiled
def give_evidence(context: BlendContext, column: int, cause: int, entry: Record) -> int:
    """Explain the entry by this cause. Returns how many baskets back it, which may be none."""
    if cause == causes.SIMILAR:
        return _similar_name(context, entry)
    history = context.history
    entry.first = NOTHING
    entry.within = 0
    if cause < causes.RULE_KINDS:
        left = entry.first = context.space.candidates[column].lefts[cause]
        entry.kind = lists.RULE
        entry.from_population = cause >= causes.POPULATION_RULE
        if left == NOTHING:
            return 0
        if entry.from_population:
            return _population_rule(context, left, entry)
        return _own_rule(context, column, left, entry)
    if cause in (causes.HABIT, causes.INTERVAL):
        if column >= history.slot_count:
            return 0
        if cause == causes.HABIT:
            return give_habit(history, column, entry)
        return give_interval(history, column, context.days_ago, context.dates, entry)
    if not context.options.reads_population:
        return 0
    if cause != causes.TASTE:
        return give_popularity(context.popularity, context.item_sums, entry)
    entry.from_population = True
    entry.prior_together = context.popularity.support[entry.item]
    entry.prior_support = context.popularity.sizes[0].baskets
    return _taste(context, entry)
