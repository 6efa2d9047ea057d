"""The candidates of one basket. Each starts at the score of its rule with an empty left side.

From there a candidate's score can only rise, as the basket's items bring better rules.
"""

from nextevent.baskets.models.rules.context import RuleContext, RuleOptions, weight_at
from nextevent.baskets.purchase_index import PurchaseIndex, find_item
from nextevent.kernels.arrays import NOTHING, Ints, Records
from nextevent.kernels.jit import compiled, inlined


@compiled
def weigh_slot(history: PurchaseIndex, options: RuleOptions, slot: int) -> tuple[float, float]:
    """#b within the window, and before it."""
    recent = 0.0
    older = 0.0
    purchase = history.slots[slot].latest
    while purchase != NOTHING:
        age = history.basket_count - 1 - history.purchases[purchase].basket
        if age < options.window:
            recent += weight_at(options, age)
        else:
            older += weight_at(options, age)
        purchase = history.purchases[purchase].previous
    return recent, older


@inlined
def _first_score(context: RuleContext, index: int, item: int, count: float) -> float:
    baskets = context.space.progress[0].baskets
    numerator, denominator = context.prior.for_empty_side(context, index, item)
    if not context.options.prior_only_fills:
        return context.formula.score(count, baskets, numerator, denominator)
    if count > 0 and baskets >= context.options.least_support:
        return context.formula.score(count, baskets, 0.0, 1.0)
    # Less than 1 / m, so below every item of the subject's own.
    return float(numerator / (denominator * (baskets + 1)))


@inlined
def _place(context: RuleContext, index: int, item: int, count: float) -> None:
    candidate = context.space.candidates[index]
    candidate.score = _first_score(context, index, item, count)
    candidate.item = item
    candidate.count = count
    candidate.together = 0.0
    candidate.is_withheld = candidate.has_rule = False
    candidate.is_touched = candidate.is_contending = False
    context.space.candidate_of[item] = index


@inlined
def ensure_candidate(context: RuleContext, item: int) -> int:
    """The item's candidate, which is added if there is none."""
    space = context.space
    progress = space.progress[0]
    index = find_item(space.candidates, progress.candidates, space.candidate_of, item)
    if index == NOTHING:
        index = progress.candidates
        progress.candidates += 1
        _place(context, index, item, 0.0)
    return index


@inlined
def touch(context: RuleContext, index: int, touched: int) -> int:
    """Note that the left side has a rule for this candidate. Returns how many it has now."""
    candidate = context.space.candidates[index]
    context.space.touched[touched] = index
    touched += not candidate.is_touched  # Without a branch, which would be hard to predict.
    candidate.is_touched = True
    return touched


@compiled
def add_reserves(context: RuleContext, best_first: Records, basket: Ints) -> None:
    """Add enough of a prior's best items to fill every list of this basket.

    Those further down can enter a list only through a rule, which will bring them in.
    """
    wanted = context.top + len(basket) + len(context.excluded)
    for cell in best_first:
        if not context.traits.blocked[cell.item]:
            ensure_candidate(context, cell.item)
            wanted -= not context.traits.of[cell.item].vetoable
            if not wanted:
                return


@compiled
def _weigh_baskets(context: RuleContext) -> None:
    progress = context.space.progress[0]
    progress.baskets = 0.0
    for age in range(context.history.basket_count):
        if age < context.options.window:
            progress.baskets += weight_at(context.options, age)
        else:
            progress.older_baskets += weight_at(context.options, age)


@compiled
def lay_out_candidates(context: RuleContext, basket: Ints) -> None:
    """As they stand for an empty basket."""
    history = context.history
    options = context.options
    progress = context.space.progress[0]
    progress.candidates = history.slot_count
    progress.baskets = history.basket_count
    progress.older_baskets = 0.0
    is_weighted = options.half_life > 0 or history.basket_count > options.window
    if is_weighted:
        _weigh_baskets(context)
    for index in range(history.slot_count):
        slot = history.slots[index]
        count = weigh_slot(history, options, index)[0] if is_weighted else slot.count
        _place(context, index, slot.item, count)

    context.prior.add_candidates(context, basket)
    for item in context.traits.vetoable:
        context.space.priors[ensure_candidate(context, item)].veto = 0.0
    for item in context.excluded:
        context.space.candidates[ensure_candidate(context, item)].is_withheld = True
