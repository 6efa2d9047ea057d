"""The recency prior: p is the subject's own confidence before its last few baskets.

The counts then cover only those last `--recency-window` baskets, so a change of habit shows soon,
and what came before is worth K baskets in all.
"""

from nextevent.baskets.models.priors.none import NoPrior
from nextevent.baskets.models.rules.candidates import weigh_slot
from nextevent.baskets.models.rules.context import RuleContext
from nextevent.baskets.models.rules.sides import Side
from nextevent.kernels.arrays import Record
from nextevent.settings import ModelSettings


class RecencyPrior(NoPrior):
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

    def gather(self, context: RuleContext, side: Side, support: float, touched: int) -> int:
        """Counting the side has left the numerators in place."""
        for index in context.space.touched[:touched]:
            p = context.space.priors[index]
            p.denominator = context.space.progress[0].older_support if p.numerator else 1.0
        return touched

    def explain(self, context: RuleContext, rule: Record, entry: Record) -> None:
        entry.prior_together = rule.numerator
        entry.prior_support = rule.denominator
        entry.has_other = rule.numerator > 0
