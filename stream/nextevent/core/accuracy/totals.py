"""Everything that one shard has counted: events, what became of them, and accuracy.

The totals are stored in the same atomic write as the state that they describe, so they are exact
across restarts. Those of several shards add up. When the serving model or the experiment changes,
what was counted so far is kept, with its dates.
"""

import copy
from collections.abc import Collection, Container, Mapping
from functools import reduce
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import replace

from nextevent.core.accuracy import dates
from nextevent.core.accuracy.accuracy import Tally
from nextevent.core.accuracy.calibration import Band, risk_bands
from nextevent.core.accuracy.campaign_sums import CampaignSums
from nextevent.core.accuracy.combining import added, joined_experiments, joined_periods
from nextevent.core.accuracy.experiment import Design, Experiment, essence
from nextevent.core.accuracy.k_selector import KSelector
from nextevent.core.accuracy.tallies import (
    MODELS,
    SLICES,
    Period,
    accuracies,
    count_cards,
    join_parts,
    means_in,
)
from nextevent.core.models.model_set import BASELINE
from nextevent.core.records import MAIN, Sales, Summary
from nextevent.core.subjects.exposure import Outcomes
from nextevent.core.subjects.scorecard import Scorecard
from nextevent.core.subjects.subject import Subject
from nextevent.core.subjects.sums import Parts, SubjectSums, current
from nextevent.settings import ModelSettings
from nextevent.settings.shadows import describe, first_auto_k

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


# The totals must fit in one Kafka record, and the dashboard's slices are most of a period's size.
_PERIODS_WITH_SLICES = 10
_MOST_CAMPAIGNS_KEPT = 2000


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
    """The serving model, once it has been noted."""
    period: int = 0
    """How often the serving model has changed. The tallies and slices are of this period."""
    earlier: dict[int, Period] = {}
    placements: dict[str, dict[str, Tally]] = {}
    """For each: its own tally and its baseline's. They do not depend on the serving model."""
    lists: dict[str, Outcomes] = {}
    """By placement: the impressions, and what was credited to them."""
    experiment: Experiment = field(default_factory=Experiment)
    """The one that is running."""
    left_out: dict[str, int] = {}
    """Of the ignored `other-event`s: how many there were of each type and reason."""
    calibration: dict[int, Band] = {}
    """Of this period."""
    since: int | None = None
    """When this period began, unless it is the first."""
    other_periods: list[int] = []
    """The numbers that this period has or had in other partitions."""
    ended_experiments: list[Experiment] = []
    """Oldest first."""
    warm_ups: int = 0
    """How often the placements have started afresh."""
    is_remainder: bool = False
    """Whether a restore gave another partition the sums that this one's subjects had by then."""
    campaigns: dict[str, CampaignSums] = {}
    """By id, oldest first. They outlive the campaign, and go on if its id is used again."""

    rejected_fields: dict[str, dict[str, int]] = {}
    """By reason, and then by the field of the event that was at fault, where one was."""

    def note_model(self, model: ModelSettings) -> None:
        """Start a new period if another model has been serving."""
        if self.model is not None and self.model != model:
            self.end_period(dates.now())
        # K is chosen by the top item alone. A state that noted no model keeps its choice too.
        is_same = replace(self.model, top=model.top) == model if self.model else self.events > 0
        if not is_same:
            self.k_selector.leader = f"k={first_auto_k(model)}"
        self.model = model

    def start_period(self) -> None:
        """Count all accuracy afresh, the placements' too: what came so far was a warm-up."""
        self.end_period(dates.now())
        self.placements = {}
        self.warm_ups += 1

    def end_period(self, time: int | None) -> None:
        if (self.tallies or self.calibration) and self.model:
            self.earlier[self.period] = self._period_until(time)
        for number in sorted(self.earlier)[:-_PERIODS_WITH_SLICES]:
            period = self.earlier[number]
            period.slices = {name: each for name, each in period.slices.items() if name == BASELINE}
        self.period += 1
        self.other_periods = []
        self.since = time
        self.tallies = {}
        self.slices = {}
        self.calibration = {}
        self.k_selector = KSelector(self.k_selector.leader, round=self.k_selector.round + 1)

    def _period_until(self, time: int | None) -> Period:
        """This period. It holds the very tallies, and no copies."""
        model = describe(self.model) if self.model else ""
        return Period(model, self.tallies, self.slices, self.calibration, self.since, time)

    def note_design(self, design: Design) -> None:
        """If the arms are others, or none, end the experiment and start or resume theirs."""
        if essence(design) == essence(self.experiment.design):
            return
        now = dates.now()
        ended = self.ended_experiments
        if self.experiment.design:
            ended.append(replace(self.experiment, ended=now))
        for place, each in enumerate(ended):
            if each.is_resumed_by(design, now):
                self.experiment = replace(ended.pop(place), ended=None)
                return
        self.experiment = Experiment(design, started=now) if design else Experiment()

    def remainder(self) -> "Totals":
        """For a restore's shards but the first: no sums, but all that says where new ones go."""
        return Totals(
            model=self.model,
            period=self.period,
            since=self.since,
            other_periods=self.other_periods,
            k_selector=KSelector(self.k_selector.leader, round=self.k_selector.round + 1),
            experiment=replace(self.experiment, sums={}),
            ended_experiments=[replace(each, sums={}) for each in self.ended_experiments],
            is_remainder=True,
        )

    def reject(self, reason: str, field: str | None = None) -> None:
        self.rejected[reason] = self.rejected.get(reason, 0) + 1
        if field:
            by_field = self.rejected_fields.setdefault(reason, {})
            by_field[field] = by_field.get(field, 0) + 1

    def ignore(self, reason: Ignored, events: int = 1) -> None:
        self.ignored[reason] = self.ignored.get(reason, 0) + events

    def leave_out(self, what: str | None) -> None:
        self.ignore("other-event")
        if what:
            self.left_out[what] = self.left_out.get(what, 0) + 1

    def drop(self, reason: Dropped) -> None:
        self.dropped[reason] = self.dropped.get(reason, 0) + 1

    def of_campaign(self, name: str, standing: Container[str]) -> CampaignSums:
        """Its sums, to be changed. The oldest that is not `standing` may have to make room."""
        if name not in self.campaigns:
            if len(self.campaigns) >= _MOST_CAMPAIGNS_KEPT:
                self.campaigns.pop(next((n for n in self.campaigns if n not in standing), ""), None)
            self.campaigns[name] = CampaignSums()
        return self.campaigns[name]

    def parts_of(self, subject: Subject) -> Parts:
        """In this period's figures, to be changed."""
        subject.sums.period = current(subject.sums.period, self.period, *self.other_periods)
        return subject.sums.period.parts

    def _parts_in_placements(self, subject: Subject) -> Parts:
        subject.sums.placements = current(subject.sums.placements, self.warm_ups)
        return subject.sums.placements.parts

    def count(
        self,
        cards: Mapping[str, Scorecard],
        slices: Mapping[str, Scorecard],
        subject: Subject,
        more_rivals: Collection[str] = (),
    ) -> None:
        """One of the subject's baskets, by model and by slice.

        Each model's lead is counted over the serving one, the baseline and `more_rivals`.
        """
        parts = self.parts_of(subject)
        main = cards[MAIN]
        # A shadow that came or went while the basket was open has seen only a part of it.
        whole = {model: card for model, card in cards.items() if card.steps == main.steps}
        rivals = {MAIN: main, BASELINE: slices[BASELINE]} if BASELINE in slices else {MAIN: main}
        for name in more_rivals:
            rivals[name] = cards[name]
        count_cards(self.tallies, MODELS, whole, rivals, parts)
        with_steps = {name: card for name, card in slices.items() if card.steps}
        count_cards(self.slices, SLICES, with_steps, {}, parts)

    def count_slice(self, name: str, card: Scorecard, subject: Subject) -> None:
        count_cards(self.slices, SLICES, {name: card}, {}, self.parts_of(subject))

    def count_placement(self, name: str, cards: Mapping[str, Scorecard], subject: Subject) -> None:
        """`cards` are the placement's own and its baseline's, and each is the other's rival."""
        tallies = self.placements.setdefault(name, {})
        count_cards(tallies, name, cards, cards, self._parts_in_placements(subject))

    def join(self, subject: Subject, brought: SubjectSums) -> None:
        """Another has been merged into the subject, so from now on the two count as one."""
        if parts := current(brought.period, self.period, *self.other_periods).parts:
            join_parts(self.parts_of(subject), parts, self._period_until(None).means())
        if parts := current(brought.placements, self.warm_ups).parts:
            join_parts(self._parts_in_placements(subject), parts, means_in(self.placements))

    def _without_intervals(self) -> "Totals":
        bare = copy.deepcopy(self)
        periods = bare._period_until(None), *bare.earlier.values()
        for means in (means_in(bare.placements), *map(Period.means, periods)):
            for mean in means.values():
                mean.subjects = 0
        return bare

    def summary(self, partition: int | None = None, k_is_auto: bool = False) -> Summary:
        """A remainder has no intervals: its squares are true only with the other partitions'."""
        totals = self._without_intervals() if self.is_remainder else self
        return totals._summary(partition, k_is_auto)

    def _summary(self, partition: int | None, k_is_auto: bool) -> Summary:
        is_whole = not self.is_remainder
        periods = sorted(self.earlier.items(), key=lambda each: (each[1].ended or 0, each[0]))
        return Summary(
            events=self.events,
            baskets=self.baskets,
            subjects=self.subjects,
            rejected=sum(self.rejected.values()),
            accuracy=accuracies({MAIN: Tally()} | self.tallies),
            rejected_by_reason=dict(self.rejected),
            ignored=dict(self.ignored),
            dropped=dict(self.dropped),
            partition=partition,
            serving=self.k_selector.leader if k_is_auto else None,
            slices=accuracies(self.slices),
            expired=sum(self.expired.values()),
            model=describe(self.model) if self.model else None,
            earlier_periods=[period.record() for _, period in periods],
            placements={name: accuracies(tallies) for name, tallies in self.placements.items()},
            lists={name: Sales(o.shown, o.adds, o.credited) for name, o in self.lists.items()},
            experiment=self.experiment.result(is_whole) if self.experiment.design else None,
            left_out=dict(self.left_out),
            calibration=risk_bands(self.calibration),
            earlier_experiments=[each.result(is_whole) for each in self.ended_experiments],
            campaigns={name: sums.result() for name, sums in self.campaigns.items()},
            rejected_by_field={why: dict(each) for why, each in self.rejected_fields.items()},
        )


def combined(parts: Collection[Totals]) -> Totals:
    """The totals of several partitions. Each chooses its own K, and the first one's is kept.

    They need not have seen the same changes, as during or after a rolling deploy. So a period goes
    by its model, and not by its number.
    """
    if len(parts) < 2:
        return next(iter(parts), Totals())
    latest = max(parts, key=lambda part: (part.period, part.since or 0, part.model is not None))
    serving = [part for part in parts if part.model in (None, latest.model)]
    behind = [copy.deepcopy(part) for part in parts if part.model not in (None, latest.model)]
    for part in behind:
        part.end_period(latest.since)
    aligned = serving + behind
    # These are not sums.
    others: dict[str, Any] = {
        "model": latest.model,
        "period": latest.period,
        "since": latest.since,
        "other_periods": sorted(
            {n for part in serving for n in (part.period, *part.other_periods)} - {latest.period}
        ),
        "earlier": joined_periods([part.earlier for part in aligned], latest.period),
        "k_selector": KSelector(
            aligned[0].k_selector.leader, {}, 1 + max(part.k_selector.round for part in aligned)
        ),
        "warm_ups": latest.warm_ups,
        "is_remainder": all(part.is_remainder for part in parts),
    }
    others["experiment"], others["ended_experiments"] = joined_experiments(
        [(part.experiment, part.ended_experiments) for part in parts]
    )
    sums = {
        name: reduce(added, (getattr(part, name) for part in aligned))
        for name in Totals.__struct_fields__
        if name not in others
    }
    return Totals(**sums, **others)
