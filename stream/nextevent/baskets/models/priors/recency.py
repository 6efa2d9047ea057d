"""The recency prior: p is the subject's own confidence before its last few baskets.

The counts then cover only those last `--recency-window` baskets, so a change of habit shows soon,
and what came before is worth K baskets in all.
"""

from typing import NamedTuple

from nextevent.baskets.models.priors.prior import Prior
from nextevent.baskets.models.rules.candidates import weigh_slot
from nextevent.baskets.models.rules.context import RuleContext
from nextevent.kernels.arrays import Record
from nextevent.settings import ModelSettings


class _NoParameters(NamedTuple):
    pass


class RecencyPrior(_NoParameters, Prior):
    __slots__ = ()

    @staticmethod
    def window(settings: ModelSettings) -> int:
        return settings.recency_window

    def for_empty_side(self, context: RuleContext, index: int, item: int) -> tuple[float, float]:
        older_baskets = context.space.progress[0].older_baskets
        if older_baskets > 0 and index < context.history.slot_count:
            _, older_count = weigh_slot(context.history, context.options, index)
            return older_count, older_baskets
        return 0.0, 1.0

    def take_for_side(
        self, context: RuleContext, index: int, older_support: float
    ) -> tuple[float, float]:
        gathered = context.space.priors[index]
        older_together = gathered.numerator
        if not older_together:
            return 0.0, 1.0
        gathered.numerator = 0.0
        return older_together, older_support

    def explain(self, context: RuleContext, rule: Record, entry: Record) -> None:
        entry.prior_together = rule.numerator
        entry.prior_support = rule.denominator
        entry.has_other = rule.numerator > 0
