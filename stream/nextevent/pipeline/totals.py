"""Everything that one shard has counted."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct, field

from nextevent.pipeline.accuracy import Scorecard, Tally
from nextevent.pipeline.contest import Contest
from nextevent.records import MAIN, Summary

Ignored = Literal["repeated-id", "already-closed", "unknown-basket", "unknown-item"]
Dropped = Literal[
    "abandoned",
    "idle",
    "too-many-open",
    "retracted",
    "too-old",
    "too-large-for-population",
    "erased-subjects",
]


class Totals(Struct, array_like=True):
    events: int = 0
    baskets: int = 0
    subjects: int = 0
    rejected: dict[str, int] = {}
    ignored: dict[str, int] = {}
    dropped: dict[str, int] = {}
    tallies: dict[str, Tally] = {}
    contest: Contest = field(default_factory=Contest)

    def reject(self, reason: str) -> None:
        self.rejected[reason] = self.rejected.get(reason, 0) + 1

    def ignore(self, reason: Ignored, events: int = 1) -> None:
        self.ignored[reason] = self.ignored.get(reason, 0) + events

    def drop(self, reason: Dropped) -> None:
        self.dropped[reason] = self.dropped.get(reason, 0) + 1

    def count(self, cards: Mapping[str, Scorecard]) -> None:
        main = cards[MAIN]
        for model, card in cards.items():
            # A shadow that came or went while the basket was open has seen only a part of it.
            if card.steps == main.steps:
                tally = self.tallies.get(model) or self.tallies.setdefault(model, Tally())
                tally.count(card)
                if card is not main:
                    tally.compare(card, main)

    def summary(self, partition: int | None = None, k_is_auto: bool = False) -> Summary:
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
            serving=self.contest.leader if k_is_auto else None,
        )
