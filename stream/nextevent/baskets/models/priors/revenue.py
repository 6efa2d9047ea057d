"""The revenue prior: p = `--revenue-strength` x the item's price / the highest price.

It does not depend on the left side, so it leans every list towards dearer items.
"""

from typing import NamedTuple, Self

from nextevent.baskets.models.priors.prior import Prior
from nextevent.baskets.models.rules.candidates import add_reserves, touch
from nextevent.baskets.models.rules.context import RuleContext
from nextevent.baskets.models.rules.formula import ScoringRule
from nextevent.baskets.models.rules.sides import Side
from nextevent.core.models.model import Environment
from nextevent.kernels.arrays import Ints
from nextevent.settings import ModelSettings


class _Parameters(NamedTuple):
    strength: float


class RevenuePrior(_Parameters, Prior):
    __slots__ = ()

    @classmethod
    def build(cls, settings: ModelSettings, rule: ScoringRule, environment: Environment) -> Self:
        environment.toolkit.catalogue.keep_dearest()
        return cls(float(settings.revenue_strength))

    def add_candidates(self, context: RuleContext, basket: Ints) -> None:
        add_reserves(context, context.traits.dearest, basket)

    def for_empty_side(self, context: RuleContext, index: int, item: int) -> tuple[float, float]:
        traits = context.traits
        if not len(traits.dearest):
            return 0.0, 1.0
        return self.strength * traits.of[item].price, traits.of[traits.dearest[0].item].price

    def gather(self, context: RuleContext, side: Side, support: float, touched: int) -> int:
        """A smaller #a can raise any candidate's score, even where #(a and b) is 0."""
        if support > 0:
            for index in range(context.space.progress[0].candidates):
                touched = touch(context, index, touched)
        for index in context.space.touched[:touched]:
            p = context.space.priors[index]
            item = context.space.candidates[index].item
            p.numerator, p.denominator = self.for_empty_side(context, index, item)
        return touched
