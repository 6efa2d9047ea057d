"""Explains the blend's items by the patient's own events, wherever enough patients back that.

The blend seldom ranks by one rule. So an item gets its best rule from an own event, if that beats
the base rate. Failing that, it gets the own event that it has most often come *alongside*, in any
order, since that is the blend's other evidence. With a horizon, the risk has the rule.
"""

from nextevent.kernels.arrays import NOTHING, Ints, Record, Records
from nextevent.kernels.jit import compiled, kernel
from nextevent.kernels.references import reference
from nextevent.timelines.models.best_rules import (
    ALONGSIDE,
    BY_RULE,
    LEADS,
    POPULAR,
    TIES,
    TRAILS,
    Evidence,
    RuleOptions,
    Shown,
    at_risk,
    set_rule,
    shown,
    shown_base_rate,
)


@compiled
def _weigh_rule(rule: Record, left: int, counts: Shown, base_rate: float, k: float) -> None:
    offered = counts.together > base_rate * counts.support, counts.together / (counts.support + k)
    held = rule.kind == BY_RULE, rule.together / (rule.support + k)
    if counts.together and (rule.left == NOTHING or offered > held):
        set_rule(rule, left, counts, rule.score)
        rule.kind = BY_RULE if offered[0] else POPULAR


@compiled
def _weigh_companion(rule: Record, left: int, counts: Shown, base_rate: float, k: float) -> None:
    is_better = counts.together / (counts.support + k) > rule.both / (rule.companion_support + k)
    if is_better and counts.together > base_rate * counts.support:
        rule.companion = left
        rule.both = counts.together
        rule.companion_support = counts.support
        rule.is_companion_bound = counts.is_bound


@compiled
def _weigh_cell(
    rule: Record, left: int, cell: int, base_rate: float, evidence: Evidence, options: RuleOptions
) -> None:
    place = evidence.rows.place_of[left]
    item = evidence.rows.items[place, cell]
    counts = evidence.rows.counts[place, cell]
    own_counts = evidence.rows.counts[place, 0]
    together = counts[LEADS]
    support = at_risk(together, counts, own_counts)
    in_order = shown(evidence, left, item, together, support, options.least_count)
    _weigh_rule(rule, left, in_order, base_rate, options.k)
    both = together + counts[TRAILS] + counts[TIES]
    in_any_order = shown(
        evidence, left, item, both, max(both, own_counts[TIES]), options.least_count
    )
    _weigh_companion(rule, left, in_any_order, base_rate, options.k)


@compiled
def _explain(rule: Record, item: int, evidence: Evidence, options: RuleOptions) -> None:
    rows = evidence.rows
    of_all = shown_base_rate(evidence, item, options.least_count)
    rule.kind = BY_RULE if rule.left != NOTHING else POPULAR
    rule.both = rule.companion_support = 0
    for left in evidence.lefts:
        place = rows.place_of[left]
        for cell in range(1, rows.heads[place].length):
            if rows.items[place, cell] == item:
                _weigh_cell(rule, left, cell, of_all.together / of_all.support, evidence, options)
    if rule.kind == POPULAR and rule.both:
        rule.kind = ALONGSIDE
        rule.is_bound |= rule.is_companion_bound
    elif rule.kind == POPULAR:
        set_rule(rule, NOTHING, of_all, rule.score)


@kernel
def explain(rules: Records, chosen: Ints, evidence: Evidence, options: RuleOptions) -> None:
    for item in chosen:
        _explain(rules[item], item, reference(evidence), options)
