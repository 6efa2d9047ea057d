"""Everything that one shard has counted."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import astuple

from nextevent.pipeline.accuracy import Scorecard, Tally
from nextevent.pipeline.contest import Contest
from nextevent.records import MAIN, Summary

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

_HISTORY_STARTS = 1, 3, 10, 30
_HISTORIES = [f"history {baskets}" for baskets in ("0", "1-2", "3-9", "10-29", "30+")]


class Totals(Struct, array_like=True):
    events: int = 0
    baskets: int = 0
    subjects: int = 0
    rejected: dict[str, int] = {}
    ignored: dict[str, int] = {}
    dropped: dict[str, int] = {}
    tallies: dict[str, Tally] = {}
    contest: Contest = field(default_factory=Contest)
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

    def count_by_kind(self, card: Scorecard, history: int) -> None:
        repeats, others = card.by_novelty()
        self.count_slice("repeat", repeats)
        self.count_slice("new", others)
        self.count_by_history(card, history)

    def count_by_history(self, card: Scorecard, history: int) -> None:
        self.count_slice(_HISTORIES[bisect_right(_HISTORY_STARTS, history)], card)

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
            slices={name: tally.accuracy() for name, tally in self.slices.items()},
        )


def combined(parts: Iterable[Totals]) -> Totals:
    """The totals of several partitions. Each has its own contest, and the first one's is kept."""
    whole: Totals = reduce(_sum, parts, None) or Totals()
    return whole


def _sum(one: Any, other: Any) -> Any:
    if one is None or other is None or isinstance(one, Contest):
        return other if one is None else one
    if isinstance(one, Struct):
        return type(one)(*map(_sum, astuple(one), astuple(other)))
    if isinstance(one, dict):
        return {key: _sum(one.get(key), other.get(key)) for key in one | other}
    return list(map(_sum, one, other)) if isinstance(one, list) else one + other
