"""Sums and counts behind accuracy. Rates are derived from them, never added."""

import math
from collections.abc import Iterable

from msgspec import Struct

from nextevent.records import Accuracy, Difference, Losses, Scores

_Z_95 = 1.96


class Scorecard(Struct, array_like=True):
    """How one model is doing on one open basket, and the list that it last served."""

    standing: list[str] = []
    steps: int = 0
    correct: int = 0
    hits: int = 0
    reciprocal_ranks: float = 0.0
    repeat_steps: int = 0
    """Steps whose item the subject had bought before."""
    repeat_correct: int = 0
    repeat_hits: int = 0
    repeat_reciprocals: float = 0.0
    revenue: float | None = None
    losses: list[float] | None = None
    answered: int | None = None
    """On a timeline, the steps for which the list was not empty."""

    @property
    def avg_correct(self) -> float:
        return self.correct / (self.steps or 1)

    def rank_of(self, item: str) -> int:
        return self.standing.index(item) + 1 if item in self.standing else 0

    def mark(self, ranks: list[int], repeats: int) -> None:
        """Count steps. A rank is from 1, or 0 if not listed, and negative for a new item."""
        self.steps += len(ranks)
        self.repeat_steps += repeats
        for rank in filter(None, ranks):
            self.correct += abs(rank) == 1
            self.hits += 1
            self.reciprocal_ranks += 1 / abs(rank)
            if rank > 0:
                self.repeat_correct += rank == 1
                self.repeat_hits += 1
                self.repeat_reciprocals += 1 / rank

    def earn(self, prices: Iterable[float]) -> None:
        self.revenue = self.revenue or 0.0
        for price in prices:  # One by one, so that rounding does not depend on the batches.
            self.revenue += price

    def by_novelty(self) -> tuple["Scorecard", "Scorecard"]:
        """The steps whose item had been bought before, and the others."""
        repeats = self.repeat_steps, self.repeat_correct, self.repeat_hits
        others = self.steps - repeats[0], self.correct - repeats[1], self.hits - repeats[2]
        return Scorecard([], *repeats, self.repeat_reciprocals), Scorecard(
            [], *others, self.reciprocal_ranks - self.repeat_reciprocals
        )

    def scores(self) -> Scores:
        correct, steps = self.avg_correct, self.steps or 1
        rates = correct, 1 - correct, self.hits / steps, self.reciprocal_ranks / steps
        return Scores(*rates, self.revenue, Losses(*self.losses) if self.losses else None)


class Paired(Struct, array_like=True):
    """The differences between two models' AvgCorrect, basket by basket."""

    baskets: int = 0
    total: float = 0.0
    squares: float = 0.0

    def count(self, difference: float) -> None:
        self.baskets += 1
        self.total += difference
        self.squares += difference * difference

    def least(self, standard_errors: float) -> float:
        """The mean, less so many standard errors."""
        mean = self.total / self.baskets
        variance = max(0.0, self.squares - self.total * mean) / max(1, self.baskets - 1)
        return mean - standard_errors * math.sqrt(variance / self.baskets)

    def difference(self) -> Difference | None:
        if self.baskets < 2:
            return None
        return Difference(self.baskets, self.least(0), self.least(_Z_95), self.least(-_Z_95))


class Tally(Struct, array_like=True):
    """One model's scorecards, summed over closed baskets."""

    baskets: int = 0
    steps: int = 0
    correct_shares: float = 0.0
    hits: int = 0
    reciprocal_ranks: float = 0.0
    revenue: float | None = None
    losses: list[float] | None = None
    baskets_with_losses: int = 0
    versus_main: Paired | None = None
    answered: int | None = None

    def count(self, card: Scorecard) -> None:
        self.baskets += 1
        self.steps += card.steps
        self.correct_shares += card.avg_correct
        self.hits += card.hits
        self.reciprocal_ranks += card.reciprocal_ranks
        if card.revenue is not None:
            self.revenue = (self.revenue or 0.0) + card.revenue
        if card.answered is not None:
            self.answered = (self.answered or 0) + card.answered
        if card.losses:
            self.baskets_with_losses += 1
            self.losses = list(map(sum, zip(card.losses, self.losses or [0.0] * 4, strict=True)))

    def compare(self, card: Scorecard, main: Scorecard) -> None:
        self.versus_main = self.versus_main or Paired()
        self.versus_main.count(card.avg_correct - main.avg_correct)

    def accuracy(self) -> Accuracy:
        correct, steps = self.correct_shares / (self.baskets or 1), self.steps or 1
        losses = [total / self.baskets_with_losses for total in self.losses or ()]
        return Accuracy(
            baskets=self.baskets,
            steps=self.steps,
            avg_correct=correct,
            loss=1 - correct,
            hit_rate=self.hits / steps,
            mrr=self.reciprocal_ranks / steps,
            revenue=self.revenue,
            losses=Losses(*losses) if losses else None,
            versus_main=self.versus_main.difference() if self.versus_main else None,
            coverage=None if self.answered is None else self.answered / steps,
        )
