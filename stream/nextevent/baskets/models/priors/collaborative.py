"""The collaborative prior: p is the population's #(a and b) / (#a + 20).

A new subject's score is p itself. It reads each item's top row, and p is 0 for the rest. A longer
left side takes the largest p of its items, and one with a negation takes none. Counts of
patients are those that may be shown: see `population.floor`.
"""

from typing import NamedTuple, Self

from nextevent.baskets.models.priors.prior import Prior
from nextevent.baskets.models.rules.candidates import add_reserves, ensure_candidate, touch
from nextevent.baskets.models.rules.context import RuleContext
from nextevent.baskets.models.rules.formula import ScoringRule
from nextevent.baskets.models.rules.sides import Side
from nextevent.core.models.model import Environment
from nextevent.core.population.floor import shown_count, shown_rule
from nextevent.core.population.top_rows import top_row
from nextevent.core.population.view import SHRINKAGE
from nextevent.kernels.arrays import NOTHING, Ints, Record
from nextevent.kernels.jit import compiled
from nextevent.settings import ModelSettings


class _Parameters(NamedTuple):
    weight: float
    least_count: int


@compiled
def _gather_row(prior: _Parameters, context: RuleContext, left: int, touched: int) -> int:
    """Take p from this item's top row, wherever that is the largest p so far."""
    had = context.popularity.support
    everyone = context.popularity.sizes[0].baskets
    support = had[left]
    least = prior.least_count
    for cell in top_row(context.top_rows, left):
        if cell.count < least:
            break
        count, of = cell.count, support
        if least > 1:
            count, of = shown_rule(count, support, support, had[cell.item], everyone, least)
            if not count:
                continue
        denominator = of + SHRINKAGE
        index = ensure_candidate(context, cell.item)
        touched = touch(context, index, touched)
        best = context.space.priors[index]
        if not best.numerator or count * best.denominator > best.numerator * denominator:
            best.numerator = count
            best.denominator = denominator
            best.left = left
    return touched


@compiled
def give_prior(prior: _Parameters, context: RuleContext, rule: Record, entry: Record) -> bool:
    """The side that gave more of the score is the source. Returns whether the rule has a prior."""
    if not rule.numerator:
        return False
    entry.prior_together = rule.numerator
    entry.prior_support = rule.denominator - SHRINKAGE
    entry.prior_left = rule.prior_left
    # #(a and b) < K p, with a single division so that rounding cannot decide a tie.
    entry.from_population = (
        not rule.together
        or rule.support < context.options.least_support
        or rule.together * rule.denominator / rule.numerator < prior.weight
    )
    return True


class CollaborativePrior(_Parameters, Prior):
    __slots__ = ()

    reads_population = True
    can_fill = True

    @classmethod
    def build(cls, settings: ModelSettings, rule: ScoringRule, environment: Environment) -> Self:
        return cls(rule.prior_weight or 0.0, environment.terms.least_count)

    def add_candidates(self, context: RuleContext, basket: Ints) -> None:
        popularity = context.popularity
        add_reserves(context, popularity.popular[: popularity.sizes[0].popular], basket)

    def for_empty_side(self, context: RuleContext, index: int, item: int) -> tuple[float, float]:
        baskets = context.popularity.sizes[0].baskets
        support = shown_count(context.popularity.support[item], baskets, self.least_count)
        if not support:
            return 0.0, 1.0
        return float(support), float(baskets + SHRINKAGE)

    def gather(self, context: RuleContext, side: Side, support: float, touched: int) -> int:
        if side.unless == NOTHING:
            for left in (side.first, side.second, side.third):
                if left != NOTHING:
                    touched = _gather_row(self, context, left, touched)
        return touched

    def preference(self, context: RuleContext, item: int) -> int:
        return int(context.popularity.support[item])

    def explain(self, context: RuleContext, rule: Record, entry: Record) -> None:
        entry.has_other = give_prior(self, context, rule, entry)
