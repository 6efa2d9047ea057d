"""The two interfaces behind which a kind of subject lives: shoppers, or patients.

A `Profile` says what is counted of such subjects and which models suit them. Its `EventHandler`
says what each event does to one. The pipeline, the state and the population know nothing more.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

from nextevent.baskets.ranker import Ranker
from nextevent.core.accuracy.evaluator import Evaluation, Evaluator
from nextevent.core.accuracy.totals import Totals
from nextevent.core.arrival import wall_clock
from nextevent.core.events import Batch, Event, Refusal
from nextevent.core.models.model import Query
from nextevent.core.models.toolkit import Toolkit
from nextevent.core.population.updates import CountUpdate
from nextevent.core.questions import Request
from nextevent.core.subjects.claim import Claim
from nextevent.core.subjects.mark import Mark
from nextevent.core.subjects.merging import Handover
from nextevent.core.subjects.subject import Subject
from nextevent.core.subjects.trend_clock import TrendClock
from nextevent.kernels.arrays import Ints
from nextevent.settings import Limits
from nextevent.timelines.names.descriptions import Descriptions

Count = Callable[[Sequence[CountUpdate], Ints | None], None]
"""Sends updates to the population, with their items' numbers if they are at hand."""
SendAway = Callable[[Handover | Claim], bool]
"""Takes what is for another shard, and says so. What it does not take is for this one."""


class Subjects(Protocol):
    """The shard's subjects, wherever they are stored."""

    @property
    def is_over_budget(self) -> bool: ...

    def for_update(self, subject_id: str) -> Subject:
        """The subject, blank if unknown. What is done to it will be stored, if it `exists`."""

    def with_hash(self, identity: bytes) -> Subject | None:
        """As `for_update`, for a subject that exists."""

    def store_mark(self, subject: Subject) -> None: ...

    def mark_of(self, identity: bytes) -> Mark | None: ...

    def claim_on(self, record: bytes) -> Claim | None: ...

    def store_claim(self, claim: Claim) -> None: ...

    def remove(self, subject: Subject, is_erasure: bool) -> None:
        """Delete all of the subject but its mark."""

    def trim(self) -> None:
        """Get back within the budget. Nobody may hold a subject across this call."""


class HandlerParts(NamedTuple):
    """What a handler works with. All of it belongs to one shard."""

    limits: Limits
    subjects: Subjects
    toolkit: Toolkit
    ranker: Ranker
    evaluator: Evaluator
    totals: Totals
    descriptions: Descriptions
    clock: TrendClock
    count_update: Count | None
    """None if nothing of the population is counted."""
    send_away: SendAway
    event_class: type[Event]
    now: Callable[[], int] = wall_clock


class EventHandler(ABC):
    """For each event the pipeline calls `expire`, `evaluate` and `apply`, in that order."""

    def prepare(self, batch: Batch) -> Batch:
        """Called once, before any of the batch's events."""
        return batch

    def expire(self, subject: Subject, time: int, idle_since: int | None = None) -> None:
        """Drop the open baskets that have been idle too long, each by itself or all since then."""
        return

    @abstractmethod
    def evaluate(self, subject: Subject, event: Any) -> Evaluation | None:
        """If the event settles some predictions, how they did. Nothing of it is learned yet."""

    @abstractmethod
    def apply(self, subject: Subject, event: Any) -> list[Refusal] | None:
        """Change the subject, count the change into the population, and queue its new lists."""

    def after_sorted_event(self, batch: Batch, index: int) -> None:
        """Called after every record of a batch that `has_whole_times`."""
        return

    def settle(self, claim: Claim) -> None:
        """Take a claim that the handler of another shard has sent."""
        return

    @abstractmethod
    def withdraw(self, subject: Subject, erases: bool) -> None:
        """The subject is about to be erased or merged. Subtract all that it has added."""

    @abstractmethod
    def take_over(self, subject: Subject, handover: Handover) -> None:
        """Add what a merged subject had, to this one and to the population."""

    def take_late(self, subject: Subject, event: Any, is_known: bool) -> list[Refusal] | None:
        """As `apply`, for an event of a subject that has since been merged into this one.

        `is_known` if its basket came along in the merge.
        """
        return self.apply(subject, event)

    @abstractmethod
    def discard(self, handover: Handover) -> None:
        """It was merged into a subject that has since been erased, so it is erased too."""

    @abstractmethod
    def query(
        self, subject: Subject, items: Iterable[str], exclude: Iterable[str], request: Request
    ) -> Query:
        """For a request whose items, once rolled up, are these. It must change nothing."""
