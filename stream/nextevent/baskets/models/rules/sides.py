"""What one left side a does to the candidates: count it, ask the prior, and offer its rules.

Every family of rules comes through `offer_side`. They differ in which baskets hold the side, which
of their items count, and how much. A *holder* is the purchase that completed the side in one of the
subject's past baskets.
"""

from typing import Any, NamedTuple

import numpy as np

from nextevent.baskets.models.rules.candidates import touch
from nextevent.baskets.models.rules.context import RuleContext, weight_at
from nextevent.kernels.arrays import NOTHING, Ints, Record
from nextevent.kernels.jit import compiled, inlined

_wide: Any = np.int64


class Side(NamedTuple):
    """Up to three items, and at most one negation: an index into `Traits.negated`."""

    first: int
    second: int
    third: int
    unless: int


@compiled
def side_of(first: int, second: int, third: int, unless: int) -> Side:
    """With fields of one type, so that what takes a side is compiled once."""
    return Side(_wide(first), _wide(second), _wide(third), _wide(unless))


@compiled
def _length(side: Record) -> int:
    items = (side.first != NOTHING) + (side.second != NOTHING) + (side.third != NOTHING)
    return int(items + (side.unless != NOTHING))


@inlined
def _falls_under(context: RuleContext, item: int, negation: int) -> bool:
    return bool(context.traits.of[item].negations >> negation & 1)


@compiled
def _basket_holds(context: RuleContext, basket: int, negation: int) -> bool:
    history = context.history
    for purchase in history.purchases[history.starts[basket] : history.starts[basket + 1]]:
        if _falls_under(context, history.slots[purchase.slot].item, negation):
            return True
    return False


@compiled
def _count(context: RuleContext, side: Side, holders: Ints) -> tuple[float, int]:
    """#(a and b) for every b. Returns #a within the window, and how many candidates are touched.

    Counts from before the window go to the priors' numerators.
    """
    history = context.history
    options = context.options
    space = context.space
    support = space.progress[0].older_support = 0.0
    touched = 0
    for holder in holders:
        basket = history.purchases[holder].basket
        if side.unless != NOTHING and _basket_holds(context, basket, side.unless):
            continue
        age = history.basket_count - 1 - basket
        weight = weight_at(options, age)
        start = holder + 1 if options.directed and side.first != NOTHING else history.starts[basket]
        purchases = history.purchases[start : history.starts[basket + 1]]
        if age < options.window:
            support += weight
            for purchase in purchases:
                touched = touch(context, purchase.slot, touched)
                space.candidates[purchase.slot].together += weight
        else:
            space.progress[0].older_support += weight
            for purchase in purchases:
                touched = touch(context, purchase.slot, touched)
                space.priors[purchase.slot].numerator += weight
    return support, touched


@compiled
def _wins_tie(context: RuleContext, index: int, side: Side, support: float) -> bool:
    """The larger #a, then the shorter left side, then the earlier rule."""
    if not context.space.candidates[index].has_rule:
        return False
    rule = context.space.rules[index]
    if support != rule.support:
        return bool(support > rule.support)
    return _length(side) < _length(rule)


@inlined
def _offer_rule(context: RuleContext, index: int, side: Side, support: float) -> None:
    """Keep the rule from this side to this candidate, if it is the candidate's best so far."""
    space = context.space
    candidate = space.candidates[index]
    together = candidate.together
    candidate.together = 0.0
    candidate.is_touched = False
    gathered = space.priors[index]
    numerator = gathered.numerator
    denominator = gathered.denominator or 1.0
    gathered.numerator = gathered.denominator = 0.0
    score = context.formula.score(together, support, numerator, denominator)
    if score < candidate.score or support < context.options.least_support:
        return
    if score == candidate.score and not _wins_tie(context, index, side, support):
        return
    if side.unless != NOTHING and _falls_under(context, candidate.item, side.unless):
        return
    rule = space.rules[index]
    rule.first, rule.second, rule.third, rule.unless = side
    rule.together = together
    rule.support = support
    rule.numerator = numerator
    rule.denominator = denominator
    rule.prior_left = gathered.left
    rule.entry = NOTHING
    candidate.score = score
    candidate.has_rule = True
    if not candidate.is_contending:
        candidate.is_contending = True
        space.contenders[space.progress[0].contenders] = index
        space.progress[0].contenders += 1


@compiled
def _raise_vetoes(context: RuleContext, support: float) -> None:
    """a -> not b is scored as a rule whose #(a and b) is the baskets with a and without b."""
    space = context.space
    for item in context.traits.vetoable:
        index = space.candidate_of[item]
        without = support - space.candidates[index].together
        veto = context.formula.score(without, support, 0.0, 1.0)
        space.priors[index].veto = max(space.priors[index].veto, veto)


@compiled
def offer_side(context: RuleContext, side: Side, holders: Ints) -> None:
    support, touched = _count(context, side, holders)
    if not context.options.prior_only_fills:
        touched = context.prior.gather(context, side, support, touched)
    if side.first != NOTHING and support >= context.options.least_support:
        _raise_vetoes(context, support)
    for index in context.space.touched[:touched]:
        _offer_rule(context, index, side, support)
