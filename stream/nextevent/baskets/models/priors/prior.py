"""The `Prior` interface: p in (#(a and b) + K p) / (#a + K).

A prior is a named tuple of numbers that also inherits from `Prior`, whose methods are compiled into
the ranking loop. It gives p as a numerator and a denominator, so that equal scores stay equal. The
defaults here are those of p = 0.
"""

from typing import ClassVar, Self

from nextevent.baskets.models.rules.context import RuleContext
from nextevent.baskets.models.rules.formula import ScoringRule
from nextevent.baskets.models.rules.sides import Side
from nextevent.core.models.model import Environment
from nextevent.kernels.arrays import Ints, Record
from nextevent.kernels.references import compiled_method
from nextevent.settings import ModelSettings

_EVERY_BASKET = 2**40


class Prior:
    __slots__ = ()

    reads_population: ClassVar[bool] = False
    can_fill: ClassVar[bool] = False
    """Whether it can fill the places left over by a formula that takes no prior."""

    @classmethod
    def build(cls, settings: ModelSettings, rule: ScoringRule, environment: Environment) -> Self:
        return cls()

    @staticmethod
    def window(settings: ModelSettings) -> int:
        """How many of the subject's latest baskets make up the counts."""
        return _EVERY_BASKET

    @compiled_method
    def add_candidates(self, context: RuleContext, basket: Ints) -> None:
        """Bring in the items that the subject has never bought, but that could be listed."""

    @compiled_method
    def for_empty_side(self, context: RuleContext, index: int, item: int) -> tuple[float, float]:
        """p for the rule with no left side, for the candidate at this index."""
        return 0.0, 1.0

    @compiled_method
    def gather(self, context: RuleContext, side: Side, support: float, touched: int) -> int:
        """Put p for this side in `space.priors`, and `touch` each candidate that has one.

        `support` is the subject's #a. Returns the new number touched.
        """
        return touched

    @compiled_method
    def preference(self, context: RuleContext, item: int) -> int:
        """Of two items that tie, the one with more comes first."""
        return 0

    @compiled_method
    def explain(self, context: RuleContext, rule: Record, entry: Record) -> None:
        """Add the counts behind p to an entry that has the subject's own."""
