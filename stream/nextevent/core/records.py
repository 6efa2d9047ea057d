"""The records that nextevent emits.

Their JSON is the public format, and the files under schemas/ are made from them. So a field may be
added, but none is ever renamed or removed.
"""

from datetime import datetime
from functools import cache
from io import BytesIO
from typing import Any, Generic, Literal, TypeVar

import msgspec
from msgspec import Struct

from nextevent.core.events import Original, Reason, Refusal

MAIN = "main"
"""The serving model's name, in accuracy records and totals."""
KEPT_BYTES = 65_536


class Because(Struct, frozen=True, omit_defaults=True, gc=False):
    """The rule behind an item: of `support` cases with all of `if`, `together` had the item."""

    if_: tuple[str, ...] = msgspec.field(name="if")
    together: int | float
    support: int | float
    source: Literal["personal", "population"]

    def in_words(self) -> str:
        """The counts as a phrase. The dashboard words them alike."""
        condition = f" with {' and '.join(self.if_)}" if self.if_ else ""
        return f"in {self.together:,} of {self.support:,}{condition}"

    def items_named(self) -> list[str]:
        return list(self.if_)


class Recommendation(Struct, frozen=True, omit_defaults=True, gc=False):
    """One item of a list. `name` is from the catalogue. A domain's subclass may say more."""

    item: str
    score: float
    because: Because
    name: str | None = None
    contributions: dict[str, float] | None = None

    def in_words(self) -> str:
        """All that stands behind it, as a phrase."""
        return self.because.in_words()


R = TypeVar("R", bound=Recommendation)


class Recommendations(Struct, Generic[R], omit_defaults=True, gc=False):
    """The list for an open basket that holds `step` distinct items, best first."""

    id: str
    subject: str
    basket: str
    step: int
    items: list[R]
    holdout: bool = False
    model: str | None = None


class Answer(Struct, Generic[R], omit_defaults=True):
    """A list that was asked for. Send its `id` back in `list-shown` and `item-added`.

    `ignored` names the request's fields that meant nothing. `degraded` means that the subject's
    owner is away, or that the placement's statistics are still being counted.
    """

    id: str
    model: str
    items: list[R]
    ignored: list[str]
    arm: str | None = None
    holdout: bool = False
    degraded: bool = False


class Flag(Struct, frozen=True):
    """A basket has changed class. Its rule was right on `together` of `support` training rows."""

    id: str
    subject: str
    basket: str
    step: int
    label: str | bool | int | float
    previous: str | bool | int | float
    rule: str
    if_: tuple[str, ...] = msgspec.field(name="if")
    unless: tuple[str, ...]
    together: int
    support: int


class Losses(Struct, frozen=True, gc=False):
    """The margin losses, under --losses."""

    zero_one: float
    gamma: float
    new_zero_one: float
    new_gamma: float


class Difference(Struct, frozen=True, omit_defaults=True):
    """One model's AvgCorrect less another's, on the same baskets.

    Its 95% interval is over subjects, holds at every look, and is absent if they are too few.
    """

    baskets: int
    avg_correct: float
    low: float | None = None
    high: float | None = None


class Scores(Struct, frozen=True, omit_defaults=True, gc=False):
    """How well a model's lists foretold the items of one basket."""

    avg_correct: float
    loss: float
    hit_rate: float
    mrr: float
    revenue: float | None = None
    losses: Losses | None = None


class BasketAccuracy(Struct, frozen=True, gc=False):
    """A closed basket's accuracy, by model. `main` is the serving model."""

    id: str
    subject: str
    basket: str
    steps: int
    accuracy: dict[str, Scores]


class Accuracy(Struct, frozen=True, omit_defaults=True):
    """A model's accuracy so far: `avg_correct` over `baskets`, the other rates over `steps`.

    `low` and `high` are the 95% interval of `avg_correct`. It is as that of a `Difference`.
    """

    baskets: int
    steps: int
    avg_correct: float
    loss: float
    hit_rate: float
    mrr: float
    revenue: float | None = None
    losses: Losses | None = None
    versus_main: Difference | None = None
    coverage: float | None = None
    low: float | None = None
    high: float | None = None
    versus_baseline: Difference | None = None


class Estimate(Struct, frozen=True, omit_defaults=True):
    """A figure. Its 95% interval is over subjects, holds at every look, and may be absent."""

    value: float
    low: float | None = None
    high: float | None = None


class Sales(Struct, frozen=True):
    """Impressions, the adds that came from them, and the revenue of those that were bought."""

    shown: int
    adds: int
    revenue: float


class CampaignResult(Struct, frozen=True, omit_defaults=True):
    """The lists shown with an entry of a campaign, the adds of those entries, and their revenue.

    On `steps` of closed baskets, lists were made with the campaign and without it. `hit_rate_cost`
    is the second hit rate less the first, so it is below 0 for a campaign that helped.
    """

    impressions: int
    adds: int
    revenue: float
    steps: int
    hit_rate: float | None = None
    hit_rate_without: float | None = None
    hit_rate_cost: float | None = None


class Lead(Struct, frozen=True):
    """An arm's figures less another's."""

    items_per_subject: Estimate
    revenue_per_subject: Estimate


class ArmResult(Struct, frozen=True, omit_defaults=True):
    """All that an arm's subjects bought, from a list or not. Refunds are taken off.

    Where the control is the holdout, an arm with a model of its own also has `versus_main`.
    """

    model: str | None
    share: float
    subjects: int
    lists: Sales
    items_per_subject: Estimate | None = None
    revenue_per_subject: Estimate | None = None
    adds_per_list: Estimate | None = None
    versus_control: Lead | None = None
    versus_main: Lead | None = None


class ExperimentResult(Struct, frozen=True, omit_defaults=True):
    """`warning` is there when the arms' sizes are not as set, so that no figure can be trusted."""

    control: str
    arms: dict[str, ArmResult]
    warning: str | None = None
    started: datetime | None = None
    ended: datetime | None = None


class RiskBand(Struct, frozen=True, omit_defaults=True):
    """The listed items whose `risk` was in one range: its mean, and how often they came.

    `observed` allows for patients who were lost or died within the horizon. It has a 95% interval
    over patients unless they are too few.
    """

    risk_from: float
    risk_to: float
    predictions: int
    predicted: float
    observed: float
    observed_low: float | None = None
    observed_high: float | None = None


class EarlierPeriod(Struct, frozen=True, omit_defaults=True):
    """The accuracy over the time that another model was served. The first has no `started`."""

    model: str
    accuracy: dict[str, Accuracy]
    slices: dict[str, Accuracy] = {}
    calibration: list[RiskBand] = []
    started: datetime | None = None
    ended: datetime | None = None


class Summary(Struct, frozen=True, omit_defaults=True):
    """Running totals of everything that a state folder, or one Kafka partition, has seen.

    `accuracy` and `slices` cover the time since `model` began to serve.
    """

    events: int
    baskets: int
    subjects: int
    rejected: int
    accuracy: dict[str, Accuracy]
    rejected_by_reason: dict[str, int]
    ignored: dict[str, int]
    dropped: dict[str, int]
    partition: int | None = None
    serving: str | None = None
    slices: dict[str, Accuracy] = {}
    expired: int = 0
    model: str | None = None
    earlier_periods: list[EarlierPeriod] = []
    placements: dict[str, dict[str, Accuracy]] = {}
    lists: dict[str, Sales] = {}
    experiment: ExperimentResult | None = None
    left_out: dict[str, int] = {}
    calibration: list[RiskBand] = []
    earlier_experiments: list[ExperimentResult] = []
    campaigns: dict[str, CampaignResult] = {}
    rejected_by_field: dict[str, dict[str, int]] = {}


class Rejected(Struct, frozen=True, omit_defaults=True):
    """A record that could not be used. `original` holds its first 64 KiB, in base64.

    `parts` is there when it stands for several bad parts of one batch or Bundle.
    """

    reason: Reason
    detail: str
    origin: str
    original: bytes
    length: int
    parts: int = 1

    @classmethod
    def of(cls, refusal: Refusal, original: Original) -> "Rejected":
        kept = original.data[:KEPT_BYTES]
        return cls(
            refusal.reason, refusal.detail, original.origin, kept, original.length, refusal.parts
        )


class ExportedBasket(Struct, omit_defaults=True):
    basket: str
    items: tuple[str, ...]
    opened: datetime | None
    closed: datetime | None
    quantities: tuple[float, ...] | None = None
    store: str | None = None
    viewed: tuple[str, ...] = ()


class ExportedCart(Struct):
    basket: str
    quantities: dict[str, float]
    removed: list[str]
    opened: datetime | None
    recommended: list[str]


class ExportedOccurrence(Struct):
    item: str
    time: datetime | None
    basket: str | None
    record: str | None


class SubjectExport(Struct, omit_defaults=True):
    """A subject's baskets, oldest first, and the ids that are kept to recognise repeats.

    Only a patient has a `timeline`, and the fields from `sex` to `location`. `viewed` has a
    shopper's views since the last order, and `dismissed` says until when each item is.
    """

    subject: str
    last_time: datetime | None
    baskets: list[ExportedBasket]
    open_baskets: list[ExportedCart]
    event_ids: list[str]
    spent_baskets: list[str]
    timeline: list[ExportedOccurrence] = []
    lists_shown: list[str] = []
    sex: Literal["female", "male", "unknown"] | None = None
    deceased: bool | None = None
    died_at: datetime | None = None
    left_at: list[datetime] = []
    birth_year: int | None = None
    location: str | None = None
    viewed: list[str] = []
    dismissed: dict[str, datetime | None] = {}


class Outputs(Struct):
    """What some events gave rise to, each list in the order of the events."""

    recommendations: list[Recommendations[Any]]
    accuracy: list[BasketAccuracy]
    rejected: list[Rejected]
    flags: list[Flag]


class Emitted(Struct):
    """`Outputs` as the pipeline makes them: the recommendations are JSON Lines already."""

    entry: type[Recommendation] = Recommendation
    """The class of the lists' entries."""
    lines: list[bytes] = []
    """Blocks of whole lines."""
    subjects: list[str] = []
    """Whose each line is."""
    accuracy: list[BasketAccuracy] = []
    rejected: list[Rejected] = []
    flags: list[Flag] = []
    assessments: list[tuple[str, bytes]] = []
    """With --risk-assessments: each list in that form, after its subject."""
    campaigns: dict[str, Any] = {}
    """By id: each `Campaign` that events have set, or None for one that they have deleted."""

    def each_line(self) -> list[bytes]:
        """Without its newline. `split` would take several times as long."""
        return [line[:-1] for block in self.lines for line in BytesIO(block)]

    def decoded(self) -> Outputs:
        lists = decoder_of(Recommendations, self.entry).decode_lines(b"".join(self.lines))
        return Outputs(lists, self.accuracy, self.rejected, self.flags)


@cache
def decoder_of(record: Any, entry: type[Recommendation]) -> msgspec.json.Decoder[Any]:
    """For `Recommendations` or an `Answer` whose entries are of a domain's class."""
    return msgspec.json.Decoder(record[entry])
