"""The sums behind accuracy, over closed baskets.

Only sums and counts are kept, so those of several partitions or periods add up exactly. Rates are
derived from them, never added. They are stored as they stand: add fields at the end only.
"""

import math

from msgspec import Struct, field

from nextevent.records import Accuracy, Difference, Losses
from nextevent.subjects.scorecard import Scorecard

_Z_95 = 1.96


class PairedDifferences(Struct, array_like=True):
    """The differences between two models' AvgCorrect, basket by basket."""

    baskets: int = 0
    total: float = 0.0
    squares: float = 0.0

    def count(self, difference: float) -> None:
        self.baskets += 1
        self.total += difference
        self.squares += difference * difference

    def mean_less(self, standard_errors: float) -> float:
        mean = self.total / self.baskets
        variance = max(0.0, self.squares - self.total * mean) / max(1, self.baskets - 1)
        return mean - standard_errors * math.sqrt(variance / self.baskets)

    def difference(self) -> Difference | None:
        if self.baskets < 2:
            return None
        return Difference(
            self.baskets, self.mean_less(0), low=self.mean_less(_Z_95), high=self.mean_less(-_Z_95)
        )


class Tally(Struct, array_like=True):
    """One model's scorecards, summed."""

    baskets: int = 0
    steps: int = 0
    correct_shares: float = 0.0
    """The sum of the baskets' AvgCorrect."""
    hits: int = 0
    reciprocal_ranks: float = 0.0
    revenue: float | None = None
    losses: list[float] | None = None
    baskets_with_losses: int = 0
    versus_main: PairedDifferences | None = None
    answered: int | None = None
    versus_baseline: PairedDifferences | None = None
    versus_zero: PairedDifferences = field(default_factory=PairedDifferences)
    """For the interval of AvgCorrect itself. Format 1's baskets are not in it."""

    def count(self, card: Scorecard) -> None:
        self.baskets += 1
        self.steps += card.steps
        correct_share = card.avg_correct
        self.correct_shares += correct_share
        self.versus_zero.count(correct_share)
        self.hits += card.hits
        self.reciprocal_ranks += card.reciprocal_ranks
        if card.revenue is not None:
            self.revenue = (self.revenue or 0.0) + card.revenue
        if card.answered is not None:
            self.answered = (self.answered or 0) + card.answered
        if card.losses:
            self.baskets_with_losses += 1
            so_far = self.losses or [0.0] * len(card.losses)
            self.losses = list(map(sum, zip(card.losses, so_far, strict=True)))

    def compare(self, card: Scorecard, main: Scorecard) -> None:
        self.versus_main = self.versus_main or PairedDifferences()
        self.versus_main.count(card.avg_correct - main.avg_correct)

    def compare_with_baseline(self, card: Scorecard, baseline: Scorecard) -> None:
        self.versus_baseline = self.versus_baseline or PairedDifferences()
        self.versus_baseline.count(card.avg_correct - baseline.avg_correct)

    def accuracy(self) -> Accuracy:
        avg_correct = self.correct_shares / (self.baskets or 1)
        steps = self.steps or 1
        losses = [total / self.baskets_with_losses for total in self.losses or ()]
        own = self.versus_zero.difference() if self.versus_zero.baskets == self.baskets else None
        return Accuracy(
            baskets=self.baskets,
            steps=self.steps,
            avg_correct=avg_correct,
            loss=1 - avg_correct,
            hit_rate=self.hits / steps,
            mrr=self.reciprocal_ranks / steps,
            revenue=self.revenue,
            losses=Losses(*losses) if losses else None,
            versus_main=self.versus_main.difference() if self.versus_main else None,
            coverage=None if self.answered is None else self.answered / steps,
            low=max(0.0, own.low) if own else None,
            high=min(1.0, own.high) if own else None,
            versus_baseline=self.versus_baseline.difference() if self.versus_baseline else None,
        )
