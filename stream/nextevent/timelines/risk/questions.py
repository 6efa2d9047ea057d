"""The questions about one outcome, and their answers, as JSON has them.

A field may be added at the end of an answer, but none is ever renamed or removed.
"""

from collections import Counter
from datetime import datetime
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from nextevent.core.events import Identifier, Time
from nextevent.errors import UNREADABLE, InputError, unreadable_input
from nextevent.timelines.events import Sex
from nextevent.timelines.records import Basis

MOST_PATIENTS = 10_000
_MOST_ITEMS = 2_000
Status = Literal["ok", "range", "had", "dead", "too-few", "unknown-subject"]
_Outcome = Annotated[Identifier, Meta(description="An event's id or name, or death.")]
_AsOf = Annotated[Time, Meta(description="Default: as far as the feed has come.")]


class RiskQuestion(Struct, forbid_unknown_fields=True):
    """One patient's risk. `items` are events of now, beside what is stored of the `subject`."""

    outcome: _Outcome
    subject: Identifier | None = None
    items: Annotated[list[Identifier], Meta(max_length=_MOST_ITEMS)] = []
    sex: Sex | None = None
    time: _AsOf | None = None


class AtRiskQuestion(Struct, forbid_unknown_fields=True):
    """Who is most at risk, among some `subjects` or among those in a `location`."""

    outcome: _Outcome
    subjects: Annotated[list[Identifier], Meta(max_length=MOST_PATIENTS)] | None = None
    location: Annotated[str, Meta(pattern=r"\S", max_length=256)] | None = None
    top: Annotated[int, Meta(ge=1, le=MOST_PATIENTS)] = 1000
    time: _AsOf | None = None


class RiskRule(Struct, frozen=True):
    """The patient's own event that the figure rests on."""

    if_: tuple[str, ...] = msgspec.field(name="if")
    if_names: tuple[str, ...]


class PatientRisk(Struct, omit_defaults=True):
    """The chance that the outcome first occurs within the horizon after `as_of`.

    With the status `ok` it has `risk` and its 95% interval, with `range` only the two limits, and
    with any other no figure. `reason` says in words what the figure rests on, or why there is none.
    """

    subject: str | None
    outcome: str
    name: str
    horizon: str
    status: Status
    reason: str
    risk: float | None = None
    risk_low: float | None = None
    risk_high: float | None = None
    basis: Basis | None = None
    because: RiskRule | None = None
    as_of: datetime | None = None
    unknown_items: list[str] = []
    """Those of the question's `items` that too few patients have had to tell anything."""

    @property
    def order(self) -> tuple[float, bool, str]:
        """Highest risk first, with a range by its middle. Those no longer at risk are last."""
        middle = ((self.risk_low or 0.0) + (self.risk_high or 0.0)) / 2
        return -(self.risk or middle), self.status in ("had", "dead"), self.subject or ""


class AtRisk(Struct):
    """The `top` patients, in order. `statuses` counts all who were asked about."""

    patients: list[PatientRisk] = []
    statuses: dict[Status, int] = {}

    def add(self, patient: PatientRisk, top: int) -> None:
        self.patients.append(patient)
        self.statuses[patient.status] = self.statuses.get(patient.status, 0) + 1
        if len(self.patients) > 2 * top:
            self.cut_to(top)

    def join(self, other: "AtRisk") -> None:
        self.patients += other.patients
        self.statuses = dict(Counter(self.statuses) + Counter(other.statuses))

    def cut_to(self, top: int) -> None:
        self.patients.sort(key=lambda patient: patient.order)
        del self.patients[top:]


Q = TypeVar("Q", RiskQuestion, AtRiskQuestion)


def read_question(body: bytes, kind: type[Q]) -> Q:
    """Raises InputError."""
    try:
        question = msgspec.json.decode(body or b"{}", type=kind)
    except UNREADABLE as error:
        fields = ", ".join(kind.__struct_fields__)
        raise unreadable_input(error, f"The fields are {fields}.") from None
    if isinstance(question, AtRiskQuestion) and (question.subjects is None) == (
        not question.location
    ):
        raise InputError("Say whom to rank: give either `subjects` or a `location`.")
    return question
