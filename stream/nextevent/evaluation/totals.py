"""Everything that one shard has counted: events, what became of them, and accuracy.

The totals are stored in the same atomic write as the state that they describe, so they are exact
across restarts. Those of several shards add up.
"""

import copy
from collections.abc import Collection, Mapping
from functools import reduce
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import astuple, replace

from nextevent.evaluation.accuracy import Tally
from nextevent.evaluation.calibration import Band, risk_bands
from nextevent.evaluation.experiment import Experiment
from nextevent.evaluation.k_selector import KSelector
from nextevent.records import MAIN, Accuracy, EarlierPeriod, Sales, Summary
from nextevent.settings import ModelSettings
from nextevent.settings.shadows import describe
from nextevent.subjects.exposure import Outcomes
from nextevent.subjects.scorecard import Scorecard

Ignored = Literal[
    "repeated-id",
    "already-closed",
    "unknown-basket",
    "unknown-item",
    "unknown-subject",
    "other-event",
    "erased",
    "older-version",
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


_PERIODS_KEPT = 10


class Period(Struct, array_like=True):
    """The accuracy of a model that is no longer served."""

    model: str
    tallies: dict[str, Tally]
    slices: dict[str, Tally]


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

    expired: dict[str, int] = {}
    """By topic: records that Kafka deleted before they were read."""
    model: ModelSettings | None = None
    """The serving model. Format 1 did not note it."""
    period: int = 0
    """How often the serving model has changed. The tallies and slices are of this period."""
    earlier: dict[int, Period] = {}
    placements: dict[str, dict[str, Tally]] = {}
    """For each: its own tally and its baseline's. They do not depend on the serving model."""
    lists: dict[str, Outcomes] = {}
    """By placement: the impressions, and what was credited to them."""
    experiment: Experiment = field(default_factory=Experiment)
    left_out: dict[str, int] = {}
    """Of the ignored `other-event`s: how many there were of each type and reason."""
    calibration: dict[int, Band] = {}
    """Of this period."""

    def note_model(self, model: ModelSettings) -> None:
        """Start a new period if another model has been serving."""
        if self.model is not None and self.model != model:
            self.start_period()
        self.model = model

    def start_period(self) -> None:
        self._end_period()
        self.period += 1

    def ended(self) -> "Totals":
        """A copy whose period is over, as it will be once its partition has changed model too."""
        ended = copy.deepcopy(self)
        ended._end_period()
        return ended

    def _end_period(self) -> None:
        if self.tallies and self.model:
            self.earlier[self.period] = Period(describe(self.model), self.tallies, self.slices)
        for number in sorted(self.earlier)[:-_PERIODS_KEPT]:
            del self.earlier[number]
        self.tallies = {}
        self.slices = {}
        self.calibration = {}
        self.k_selector = KSelector()

    def reject(self, reason: str) -> None:
        self.rejected[reason] = self.rejected.get(reason, 0) + 1

    def ignore(self, reason: Ignored, events: int = 1) -> None:
        self.ignored[reason] = self.ignored.get(reason, 0) + events

    def leave_out(self, what: str | None) -> None:
        self.ignore("other-event")
        if what:
            self.left_out[what] = self.left_out.get(what, 0) + 1

    def drop(self, reason: Dropped) -> None:
        self.dropped[reason] = self.dropped.get(reason, 0) + 1

    def count(self, cards: Mapping[str, Scorecard], baseline: Scorecard | None) -> None:
        main = cards[MAIN]
        for model, card in cards.items():
            # A shadow that came or went while the basket was open has seen only a part of it.
            if card.steps == main.steps:
                tally = self.tallies.get(model) or self.tallies.setdefault(model, Tally())
                tally.count(card)
                if card is not main:
                    tally.compare(card, main)
                if baseline:
                    tally.compare_with_baseline(card, baseline)

    def count_slice(self, name: str, card: Scorecard) -> None:
        if card.steps:
            (self.slices.get(name) or self.slices.setdefault(name, Tally())).count(card)

    def summary(self, partition: int | None = None, k_is_auto: bool = False) -> Summary:
        return Summary(
            events=self.events,
            baskets=self.baskets,
            subjects=self.subjects,
            rejected=sum(self.rejected.values()),
            accuracy=_accuracy({MAIN: Tally()} | self.tallies),
            rejected_by_reason=dict(self.rejected),
            ignored=dict(self.ignored),
            dropped=dict(self.dropped),
            partition=partition,
            serving=self.k_selector.leader if k_is_auto else None,
            slices=_accuracy(self.slices),
            expired=sum(self.expired.values()),
            model=describe(self.model) if self.model else None,
            earlier_periods=[
                EarlierPeriod(each.model, _accuracy(each.tallies), _accuracy(each.slices))
                for _, each in sorted(self.earlier.items())
            ],
            placements={name: _accuracy(tallies) for name, tallies in self.placements.items()},
            lists={name: Sales(o.shown, o.adds, o.credited) for name, o in self.lists.items()},
            experiment=self.experiment.result(),
            left_out=dict(self.left_out),
            calibration=risk_bands(self.calibration),
        )


def _accuracy(tallies: Mapping[str, Tally]) -> dict[str, Accuracy]:
    return {name: tally.accuracy() for name, tally in tallies.items()}


def combined(parts: Collection[Totals]) -> Totals:
    """The totals of several partitions. Each chooses its own K, and the first one's is kept."""
    if not parts:
        return Totals()
    latest = max(parts, key=lambda part: (part.period, part.model is not None))
    aligned = [part if part.period == latest.period else part.ended() for part in parts]
    whole: Totals = replace(reduce(_sum, aligned), model=latest.model, period=latest.period)
    # A partition that has yet to hear of a new experiment has no part in it.
    newest = max((part.experiment for part in parts), key=lambda each: each.serial)
    sums = [part.experiment.sums for part in parts if part.experiment.design == newest.design]
    whole.experiment = replace(newest, sums=reduce(_sum, sums))
    return whole


def _sum(one: Any, other: Any) -> Any:
    if (
        one is None
        or other is None
        or isinstance(one, KSelector | ModelSettings | Experiment | str)
    ):
        return other if one is None else one
    if isinstance(one, Struct):
        return type(one)(*map(_sum, astuple(one), astuple(other)))
    if isinstance(one, dict):
        return {key: _sum(one.get(key), other.get(key)) for key in one | other}
    return list(map(_sum, one, other)) if isinstance(one, list) else one + other
