"""Explains the blend's items by the patient's own events, wherever enough patients back that.

The blend seldom ranks by one rule. So an item gets its best rule from an own event, if that beats
the base rate. Failing that, it gets the own event that it has most often come *alongside*, in any
order, since that is the blend's other evidence. With a horizon the rule stays that of the risk.
"""

from nextevent.kernels.arrays import NOTHING, Ints, Record, Records
from nextevent.kernels.jit import compiled, kernel
from nextevent.kernels.references import reference
from nextevent.models import lists
from nextevent.models.timelines.best_rules import (
    LEADS,
    TIES,
    TRAILS,
    Evidence,
    RuleOptions,
    at_risk,
    set_rule,
)


@compiled
def _weigh_cell(
    rule: Record, left: int, counts: Ints, own_counts: Ints, base_rate: float, options: RuleOptions
) -> None:
    together = counts[LEADS]
    if together >= options.least_count and not options.has_horizon:
        support = at_risk(together, counts, own_counts)
        offered = together > base_rate * support, together / (support + options.k)
        held = rule.kind == lists.RULE, rule.together / (rule.support + options.k)
        if rule.left == NOTHING or offered > held:
            set_rule(rule, left, together, support, rule.score)
            rule.kind = lists.RULE if offered[0] else lists.POPULAR

    both = together + counts[TRAILS] + counts[TIES]
    support = max(both, own_counts[TIES])
    is_better = both / (support + options.k) > rule.both / (rule.companion_support + options.k)
    if both >= options.least_count and both > base_rate * support and is_better:
        rule.companion = left
        rule.both = both
        rule.companion_support = support


@compiled
def _explain(rule: Record, item: int, evidence: Evidence, options: RuleOptions) -> None:
    rows = evidence.rows
    base_rate = evidence.supports[item] / evidence.patients
    rule.kind = lists.RULE if rule.left != NOTHING else lists.POPULAR
    rule.both = rule.companion_support = 0
    for left in evidence.lefts:
        place = rows.place_of[left]
        for cell in range(1, rows.heads[place].length):
            if rows.items[place, cell] == item:
                counts = rows.counts[place]
                _weigh_cell(rule, left, counts[cell], counts[0], base_rate, options)
    if rule.kind == lists.POPULAR and rule.both:
        rule.kind = lists.ALONGSIDE
    elif rule.kind == lists.POPULAR:
        set_rule(rule, NOTHING, evidence.supports[item], evidence.patients, rule.score)


@kernel
def explain(rules: Records, chosen: Ints, evidence: Evidence, options: RuleOptions) -> None:
    for item in chosen:
        _explain(rules[item], item, reference(evidence), options)
