"""`EventHandler`: what events do to one kind of subject. Each domain has one.

The pipeline deals with all that is the same for every subject, and then calls `expire`, `evaluate`
and `apply` for each event, in that order. So a prediction is always judged before the event that
settles it is learned.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import msgspec

from nextevent.core.accuracy.evaluator import Evaluation, Evaluator
from nextevent.core.accuracy.totals import Totals
from nextevent.core.arrival import wall_clock
from nextevent.core.domain import Domain
from nextevent.core.events import Batch, Event, Refusal
from nextevent.core.models.model import Model, Query
from nextevent.core.models.model_set import ModelSet
from nextevent.core.models.placements import Placements
from nextevent.core.models.toolkit import Toolkit
from nextevent.core.population.updates import CountUpdate
from nextevent.core.population.view import PopulationView
from nextevent.core.questions import Request
from nextevent.core.records import MAIN, Emitted, Recommendations
from nextevent.core.side_table import SideTable
from nextevent.core.subjects.claim import Claim
from nextevent.core.subjects.handover import Handover
from nextevent.core.subjects.mark import Mark
from nextevent.core.subjects.subject import Subject
from nextevent.core.subjects.trend_clock import TrendClock
from nextevent.kernels.arrays import Ints
from nextevent.settings.arms import HOLDOUT

S = TypeVar("S", bound=Subject)
E = TypeVar("E", bound=Event)
Count = Callable[[Sequence[CountUpdate], Ints | None], None]
"""Sends updates to the population, with their items' numbers if they are at hand."""
SendAway = Callable[[Handover | Claim], bool]
"""Takes what is for another shard, and says so. What it does not take is for this one."""
_json = msgspec.json.Encoder().encode


class Subjects(Protocol[S]):
    """The shard's subjects, wherever they are stored."""

    @property
    def is_over_budget(self) -> bool: ...

    def for_update(self, subject_id: str) -> S:
        """The subject, blank if unknown. What is done to it will be stored, if it `exists`."""

    def with_hash(self, identity: bytes) -> S | None:
        """As `for_update`, for a subject that exists."""

    def store_mark(self, subject: S) -> None: ...

    def mark_of(self, identity: bytes) -> Mark | None: ...

    def claim_on(self, record: bytes) -> Claim | None: ...

    def store_claim(self, claim: Claim) -> None: ...

    def remove(self, subject: S, is_erasure: bool) -> None:
        """Delete all of the subject but its mark."""

    def trim(self) -> None:
        """Get back within the budget. Nobody may hold a subject across this call."""


class HandlerParts(NamedTuple):
    """What a handler works with. The first two are the process's, and the rest one shard's."""

    domain: Domain
    toolkit: Toolkit
    models: ModelSet
    placements: Placements
    subjects: Subjects[Any]
    evaluator: Evaluator
    totals: Totals
    side_table: SideTable
    clock: TrendClock
    population: PopulationView
    send_updates: Count | None
    """None if nothing of the population is counted."""
    send_away: SendAway | None
    """None if there is no other shard."""
    now: Callable[[], int] = wall_clock


class Listed(NamedTuple):
    """A list that was asked for."""

    entries: bytes
    """A JSON array."""
    items: list[int]
    end_of_id: bytes = b""
    """What the list's id must carry, for the events that name it."""
    ignored: Sequence[str] = ()
    """The parts of the request that meant nothing to the domain."""


class EventHandler(ABC, Generic[S, E]):
    """`S` is the domain's class of subjects, and `E` its class of events."""

    def __init__(self, parts: HandlerParts) -> None:
        self.parts = parts
        self.emitted = Emitted()
        """The outputs of the batch that is being processed."""

    def prepare(self, batch: Batch) -> Batch:
        """Called once, before any of the batch's events."""
        return batch.unbundled()

    def refuses_merge(self, merge: E) -> Refusal | None:
        return None

    def change_campaign(self, event: E) -> list[Refusal] | None:
        self.parts.totals.leave_out(None)
        return None

    def expire(self, subject: S, time: int, idle_since: int | None = None) -> None:
        """Drop what has been open too long: each by its own time, or all since `idle_since`."""
        return

    def evaluate(self, subject: S, event: E) -> Evaluation | None:
        """If the event settles some predictions, how they did. Nothing of it is learned yet."""
        return None

    @abstractmethod
    def apply(self, subject: S, event: E) -> list[Refusal] | None:
        """Change the subject, count the change into the population, and emit its new lists."""

    def after_sorted_event(self, batch: Batch, index: int) -> None:
        """Called after every record of a batch that `has_whole_times`."""
        return

    def catch_up(self) -> None:
        """Do one subject's part of what the side table has due. Nobody may hold a subject."""
        return

    def flush(self) -> None:
        """Put every list that is still waiting into `emitted`, and hold on to no subject."""
        return

    def emit_list(self, query: Query, list_id: str, basket: str, step: int) -> Recommendations[Any]:
        """Rank by the serving model, and emit its list. Returns that record."""
        models = self.parts.models
        is_hidden = self.parts.evaluator.arm_of(query.subject) == HOLDOUT
        entries = [] if is_hidden else list(models.scored[MAIN].rank(query, 1).entries)
        record = Recommendations(
            list_id, query.subject, basket, step, entries, is_hidden, models.descriptions[MAIN]
        )
        self.emitted.lines.append(_json(record) + b"\n")
        self.emitted.subjects.append(query.subject)
        return record

    def prepare_request(self, request: Request) -> Request:
        """As `prepare`: for example, to name its items as events' items are named."""
        return request

    @abstractmethod
    def query(self, subject: S, request: Request) -> Query:
        """What the models are told for a request. It must change nothing."""

    def list_for(self, subject: S, request: Request, query: Query, model: Model[Any]) -> Listed:
        """The model's list, for an answer. Raises InputError."""
        ranking = model.rank(query, 1)
        return Listed(_json(ranking.entries), ranking.items)

    def withdraw(self, subject: S, erases: bool) -> None:
        """The subject is about to be erased or merged. Subtract all that it has added."""
        if self.parts.send_updates:
            self.parts.send_updates(subject.updates_undoing(subject.counted or 0, erases), None)

    @abstractmethod
    def take_over(self, subject: S, handover: Handover) -> None:
        """Add what a merged subject had, to this one and to the population."""

    def take_late(self, subject: S, event: E, is_known: bool) -> list[Refusal] | None:
        """As `apply`, for an event of a subject that has since been merged into this one.

        `is_known` if its basket came along in the merge.
        """
        return self.apply(subject, event)

    def discard(self, handover: Handover) -> None:
        """It was merged into a subject that has since been erased. Get its items off the disk."""
        return

    def settle(self, claim: Claim) -> None:
        """Take a claim that the handler of another shard has sent."""
        return
