"""What a rule model must say: how one rule is scored from its counts, and which rules count."""

from typing import NamedTuple, Protocol

from nextevent.kernels.references import compiled_method


class Formula(Protocol):
    """A named tuple of numbers, whose `score` is compiled into the ranking loop."""

    @compiled_method
    def score(self, together: float, support: float, numerator: float, denominator: float) -> float:
        """From #(a and b), #a and the prior p, which is numerator / denominator.

        #a is 0 for a subject with no such basket. Only a score above 0 is listed. When neither the
        subject nor the prior has seen b with a, the rule is not scored at all.
        """


class ScoringRule(NamedTuple):
    formula: Formula
    prior_weight: float | None = None
    """How many of the subject's baskets the prior is worth, which decides whose counts explain.

    With None the formula gets no prior, and popular items only fill the places that are left over.
    """
    least_support: int = 0
    """A rule with a smaller #a does not count."""
    has_left_sides: bool = True
    """False if only the rule with an empty left side counts."""
