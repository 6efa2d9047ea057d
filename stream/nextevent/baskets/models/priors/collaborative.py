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
    shrinkage: float
    weight: float
    least_count: int
    counts_subjects: bool


@compiled
def _shown(context: RuleContext, left: int, cell: Record, least_count: int) -> tuple[int, int]:
    had = context.popularity.support
    patients = context.popularity.sizes[0].baskets
    return shown_rule(cell.count, had[left], had[left], had[cell.item], patients, least_count)


@compiled
def _is_exact(context: RuleContext, entry: Record) -> bool:
    """Whether the entry's rule has the true counts of its row, if it has a row."""
    if entry.prior_left == NOTHING:
        return True
    for cell in top_row(context.top_rows, entry.prior_left):
        if cell.item == entry.item and cell.count != entry.prior_together:
            return False
    return bool(entry.prior_support == context.popularity.support[entry.prior_left])


@compiled
def _gather_row(prior: _Parameters, context: RuleContext, left: int, touched: int) -> int:
    """Take p from this item's top row, wherever that is the largest p so far."""
    support = context.popularity.support[left]
    for cell in top_row(context.top_rows, left):
        if cell.count < prior.least_count:
            break
        count, of = cell.count, support
        if prior.least_count > 1:
            count, of = _shown(context, left, cell, prior.least_count)
            if not count:
                continue
        denominator = of + prior.shrinkage
        index = ensure_candidate(context, cell.item)
        touched = touch(context, index, touched)
        best = context.space.priors[index]
        if not best.numerator or count * best.denominator > best.numerator * denominator:
            best.numerator = count
            best.denominator = denominator
            best.left = left
    return touched


class CollaborativePrior(_Parameters, Prior):
    __slots__ = ()

    reads_population = True
    can_fill = True

    @classmethod
    def build(cls, settings: ModelSettings, rule: ScoringRule, environment: Environment) -> Self:
        terms = environment.terms
        weight = rule.prior_weight or 0.0
        return cls(float(SHRINKAGE), weight, terms.least_count, terms.counts_subjects)

    def add_candidates(self, context: RuleContext, basket: Ints) -> None:
        popularity = context.popularity
        add_reserves(context, popularity.popular[: popularity.sizes[0].popular], basket)

    def for_empty_side(self, context: RuleContext, index: int, item: int) -> tuple[float, float]:
        baskets = context.popularity.sizes[0].baskets
        support = shown_count(context.popularity.support[item], baskets, self.least_count)
        if not support:
            return 0.0, 1.0
        return float(support), baskets + self.shrinkage

    def gather(self, context: RuleContext, side: Side, support: float, touched: int) -> int:
        if side.unless == NOTHING:
            for left in (side.first, side.second, side.third):
                if left != NOTHING:
                    touched = _gather_row(self, context, left, touched)
        return touched

    def take_for_side(
        self, context: RuleContext, index: int, older_support: float
    ) -> tuple[float, float]:
        gathered = context.space.priors[index]
        numerator = gathered.numerator
        if not numerator:
            return 0.0, 1.0
        gathered.numerator = 0.0
        return numerator, gathered.denominator

    def preference(self, context: RuleContext, item: int) -> int:
        return int(context.popularity.support[item])

    def explain(self, context: RuleContext, rule: Record, entry: Record) -> None:
        """The side that gave more of the score is the source, and the other is shown beside it."""
        if not rule.numerator:
            return
        entry.prior_together = rule.numerator
        entry.prior_support = rule.denominator - self.shrinkage
        entry.prior_left = rule.prior_left
        # #(a and b) < K p, with a single division so that rounding cannot decide a tie.
        entry.from_population = (
            not rule.together
            or rule.support < context.options.least_support
            or rule.together * rule.denominator / rule.numerator < self.weight
        )
        entry.has_other = rule.support > 0 or not self.counts_subjects
        if not self.counts_subjects:
            return
        patients = context.popularity.sizes[0].baskets
        had = context.popularity.support[entry.item]
        shown = shown_count(had, patients, self.least_count)
        entry.is_bound = shown != had or not _is_exact(context, entry)
        if entry.from_population:
            # On Kafka a row can arrive before the support of an item in it.
            entry.base_rate = max(shown, rule.numerator) / patients
