"""Everything that one shard has counted: events, what became of them, and accuracy.

The totals are stored in the same atomic write as the state that they describe, so they are exact
across restarts. Those of several shards add up.
"""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import astuple

from nextevent.evaluation.accuracy import Tally
from nextevent.evaluation.k_selector import KSelector
from nextevent.records import MAIN, Summary
from nextevent.subjects.scorecard import Scorecard

Ignored = Literal[
    "repeated-id",
    "already-closed",
    "unknown-basket",
    "unknown-item",
    "unknown-subject",
    "other-event",
]
Dropped = Literal[
    "abandoned",
    "idle",
    "too-many-open",
    "retracted",
    "too-old",
    "too-large-for-population",
    "merged-subjects",
    "erased-subjects",
]


class Totals(Struct, array_like=True):
    """Stored as it stands: add fields at the end only, with defaults."""

    events: int = 0
    baskets: int = 0
    subjects: int = 0
    rejected: dict[str, int] = {}
    ignored: dict[str, int] = {}
    dropped: dict[str, int] = {}
    tallies: dict[str, Tally] = {}
    """By model."""
    k_selector: KSelector = field(default_factory=KSelector)
    slices: dict[str, Tally] = {}
    """The baseline, and the serving model on some of the baskets or steps."""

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

    def count_slice(self, name: str, card: Scorecard) -> None:
        if card.steps:
            (self.slices.get(name) or self.slices.setdefault(name, Tally())).count(card)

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
            serving=self.k_selector.leader if k_is_auto else None,
            slices={name: tally.accuracy() for name, tally in self.slices.items()},
        )


def combined(parts: Iterable[Totals]) -> Totals:
    """The totals of several partitions. Each chooses its own K, and the first one's is kept."""
    whole: Totals = reduce(_sum, parts, None) or Totals()
    return whole


def _sum(one: Any, other: Any) -> Any:
    if one is None or other is None or isinstance(one, KSelector):
        return other if one is None else one
    if isinstance(one, Struct):
        return type(one)(*map(_sum, astuple(one), astuple(other)))
    if isinstance(one, dict):
        return {key: _sum(one.get(key), other.get(key)) for key in one | other}
    return list(map(_sum, one, other)) if isinstance(one, list) else one + other
