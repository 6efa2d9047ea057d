"""Sums and counts behind accuracy and the other running totals. Rates are derived, never added."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from nextevent.records import MAIN, Accuracy, Scores, Summary

Ignored = Literal["repeated-id", "already-closed", "unknown-basket", "unknown-item"]
Dropped = Literal["abandoned", "idle", "too-many-open", "retracted", "too-old", "erased-subjects"]


class Scorecard(Struct, array_like=True):
    """How one model is doing on one open basket, and the list that it last served."""

    standing: list[str] = []
    steps: int = 0
    correct: int = 0
    hits: int = 0
    reciprocal_ranks: float = 0.0

    def rank_of(self, item: str) -> int:
        return self.standing.index(item) + 1 if item in self.standing else 0

    def mark(self, ranks: list[int]) -> None:
        """Count steps, given where each one's item stood: from 1, or 0 if it was not listed."""
        self.steps += len(ranks)
        for rank in filter(None, ranks):
            self.correct += rank == 1
            self.hits += 1
            self.reciprocal_ranks += 1 / rank

    def scores(self) -> Scores:
        steps = self.steps
        correct = self.correct / steps
        return Scores(correct, 1 - correct, self.hits / steps, self.reciprocal_ranks / steps)


class Tally(Struct, array_like=True):
    """One model's scorecards, summed over closed baskets."""

    baskets: int = 0
    steps: int = 0
    correct_shares: float = 0.0
    hits: int = 0
    reciprocal_ranks: float = 0.0

    def count(self, card: Scorecard) -> None:
        self.baskets += 1
        self.steps += card.steps
        self.correct_shares += card.correct / card.steps
        self.hits += card.hits
        self.reciprocal_ranks += card.reciprocal_ranks

    def accuracy(self) -> Accuracy:
        correct, steps = self.correct_shares / (self.baskets or 1), self.steps or 1
        hit_rate, mrr = self.hits / steps, self.reciprocal_ranks / steps
        return Accuracy(self.baskets, self.steps, correct, 1 - correct, hit_rate, mrr)


class Totals(Struct, array_like=True):
    """Everything that one shard has counted."""

    events: int = 0
    baskets: int = 0
    subjects: int = 0
    rejected: dict[str, int] = {}
    ignored: dict[str, int] = {}
    dropped: dict[str, int] = {}
    tallies: dict[str, Tally] = {}

    def reject(self, reason: str) -> None:
        self.rejected[reason] = self.rejected.get(reason, 0) + 1

    def ignore(self, reason: Ignored, events: int = 1) -> None:
        self.ignored[reason] = self.ignored.get(reason, 0) + events

    def drop(self, reason: Dropped) -> None:
        self.dropped[reason] = self.dropped.get(reason, 0) + 1

    def count(self, cards: Iterable[tuple[str, Scorecard]]) -> None:
        for model, card in cards:
            if model not in self.tallies:
                self.tallies[model] = Tally()
            self.tallies[model].count(card)

    def summary(self, partition: int | None = None) -> Summary:
        tallies = {MAIN: Tally()} | self.tallies
        return Summary(
            events=self.events,
            baskets=self.baskets,
            subjects=self.subjects,
            rejected=sum(self.rejected.values()),
            accuracy={model: tally.accuracy() for model, tally in tallies.items()},
            rejected_by_reason=dict(self.rejected),
            ignored=dict(self.ignored),
            dropped=dict(self.dropped),
            partition=partition,
        )
