"""How one model is doing on one open basket.

A *step* is the first add of an item to a basket. It is judged by the list that was standing: the
last one that the model made for this basket. A scorecard is stored with its basket, so add fields
at the end only, with defaults.
"""

from collections.abc import Iterable

from msgspec import Struct

from nextevent.core.records import Losses, Scores

UNLISTED = 0
"""The rank of an item that was not in the list. The others count from 1."""


class Scorecard(Struct, array_like=True):
    standing: list[str] = []
    steps: int = 0
    correct: int = 0
    """Steps whose item led the list."""
    hits: int = 0
    reciprocal_ranks: float = 0.0
    repeat_steps: int = 0
    """Steps whose item the subject had bought before. The next three count only those."""
    repeat_correct: int = 0
    repeat_hits: int = 0
    repeat_reciprocal_ranks: float = 0.0
    revenue: float | None = None
    losses: list[float] | None = None
    answered: int | None = None
    """Where a model may abstain, the steps for which the list was not empty."""

    @property
    def avg_correct(self) -> float:
        return self.correct / (self.steps or 1)

    def rank_of(self, item: str) -> int:
        return self.standing.index(item) + 1 if item in self.standing else UNLISTED

    def count_steps(self, ranks: list[int], repeats: list[bool]) -> None:
        """For each step: its item's rank, and whether the subject had bought it before."""
        self.steps += len(ranks)
        self.repeat_steps += sum(repeats)
        for step, rank in enumerate(ranks):
            if rank != UNLISTED:
                self.correct += rank == 1
                self.hits += 1
                self.reciprocal_ranks += 1 / rank
                if repeats[step]:
                    self.repeat_correct += rank == 1
                    self.repeat_hits += 1
                    self.repeat_reciprocal_ranks += 1 / rank

    def earn(self, prices: Iterable[float]) -> None:
        self.revenue = self.revenue or 0.0
        for price in prices:  # One by one, so that rounding does not depend on the batches.
            self.revenue += price

    def of_repeats(self) -> "Scorecard":
        return Scorecard(
            steps=self.repeat_steps,
            correct=self.repeat_correct,
            hits=self.repeat_hits,
            reciprocal_ranks=self.repeat_reciprocal_ranks,
        )

    def of_new_items(self) -> "Scorecard":
        return Scorecard(
            steps=self.steps - self.repeat_steps,
            correct=self.correct - self.repeat_correct,
            hits=self.hits - self.repeat_hits,
            reciprocal_ranks=self.reciprocal_ranks - self.repeat_reciprocal_ranks,
        )

    def scores(self) -> Scores:
        steps = self.steps or 1
        avg_correct = self.correct / steps
        return Scores(
            avg_correct=avg_correct,
            loss=1 - avg_correct,
            hit_rate=self.hits / steps,
            mrr=self.reciprocal_ranks / steps,
            revenue=self.revenue,
            losses=Losses(*self.losses) if self.losses else None,
        )
