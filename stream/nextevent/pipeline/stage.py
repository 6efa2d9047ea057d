"""The subject stage: what every event does to its subject, with baskets or with a timeline."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from nextevent import events
from nextevent.events import Batch, Decoded, Event, Refusal, Skipped
from nextevent.kernels.arrays import Ints
from nextevent.pipeline.blending import Blends
from nextevent.pipeline.judge import Judge
from nextevent.pipeline.merging import Handover, handovers
from nextevent.pipeline.population import Lesson
from nextevent.pipeline.subject import Subject
from nextevent.pipeline.totals import Totals
from nextevent.records import BasketAccuracy, Emitted, Flag, Rejected
from nextevent.rules.population import Population
from nextevent.rules.ranker import Ranker
from nextevent.settings import Settings, milliseconds

NEW_BASKET = ""
"""As the basket of a close: learn `items` apart from any open basket. No outside id is empty."""

Refusals: TypeAlias = list[Refusal] | None


class Subjects(Protocol):
    def for_update(self, subject_id: str) -> Subject:
        """The subject, blank if unknown. What is done to it will be stored."""

    def erase(self, subject: Subject) -> None: ...


class Outlet(NamedTuple):
    """The subject stage's way to the population stage, and back."""

    population: Population
    teach: Callable[[Lesson, Ints | None], None] | None
    """Takes the numbers of the lesson's items too, if they are at hand."""
    send_away: Callable[[Handover], bool] | None = None
    """Takes a handover if its subject lives elsewhere. With none, there is no other shard."""


class SubjectStage(ABC):
    def __init__(
        self,
        settings: Settings,
        ranker: Ranker,
        subjects: Subjects,
        totals: Totals,
        outlet: Outlet,
        is_watched: bool,
        blends: Blends,
    ) -> None:
        self.judge = Judge(settings, ranker, outlet.population, totals.contest, blends)
        self._teach = outlet.teach
        self._send_away, self._is_watched = outlet.send_away, is_watched
        has_blend = any(model.ranking.model == "blend" for model in settings.models().values())
        # A lone shard lets every subject's next event see what a close has changed.
        self._closes_concern_all = not outlet.send_away and bool(
            outlet.teach or settings.ranking.k == "auto" or has_blend
        )
        # A stay in hospital can be quiet for weeks.
        self._expires = not settings.subjects.visits
        self._settings = settings
        self._max_items = settings.limits.max_basket_items
        self._forget_after = (
            milliseconds(settings.limits.forget_after) if settings.limits.forget_after else None
        )
        self._vocabulary, self._catalogue = ranker.vocabulary, ranker.catalogue
        self._subjects = subjects
        self._totals = totals
        self._scored: list[BasketAccuracy] = []
        self._flags: list[Flag] = []
        self._handlers: dict[str, Callable[[Subject, Event], Refusals]] = {
            events.ADDED: self._add,
            events.REMOVED: self._remove,
            events.CLOSED: self._close,
            events.ABANDONED: self._abandon,
            events.RETRACTED: self._retract,
        }

    def process(self, batch: Batch, span: range, emitted: Emitted) -> None:
        """Apply the batch's events at these indexes. Only their rejections reach `emitted` yet."""
        self._totals.events += len(span)
        some = batch.events[span.start : span.stop]
        self._vocabulary.admit(_items_added(some))
        for index, event in enumerate(some, span.start):
            for refusal in (
                self._apply(event) if type(event) is Event else self._pass(event)
            ) or ():
                self._totals.events -= 1
                self._totals.reject(refusal.reason)
                emitted.rejected.append(Rejected.of(refusal, batch.original(index)))

    def deliver(self, emitted: Emitted) -> None:
        """Finish what has been processed. No subject is held after this."""
        self.judge.deliver(emitted)
        emitted.accuracy += self._scored
        emitted.flags += self._flags
        self._scored, self._flags = [], []

    def is_forgotten(self, last_time: int | None, time: int) -> bool:
        limit = self._forget_after
        return limit is not None and last_time is not None and time - last_time >= limit

    def erase(self, subject: Subject) -> None:
        if subject.exists:
            self._withdraw(subject, erases=True)
            self._subjects.erase(subject)
            self._totals.subjects -= 1
            self._totals.drop("erased-subjects")

    def receive(self, handover: Handover) -> None:
        subject = self._subjects.for_update(handover.into)
        self._totals.subjects += not subject.exists
        subject.exists = True
        times = [time for time in (subject.last_time, handover.last_time) if time is not None]
        subject.last_time = max(times, default=None)
        self._take_over(subject, handover)

    def _pass(self, record: Decoded) -> Refusals:
        if isinstance(record, Skipped):
            self._totals.ignore(record.reason)
        return [record] if isinstance(record, Refusal) else None

    def _merge(self, subject: Subject, into: str) -> None:
        if not subject.exists or into == subject.id:
            self._totals.ignore("unknown-subject")
            return
        leaving = list(handovers(subject, into))
        self._withdraw(subject, erases=False)
        self._subjects.erase(subject)
        self._totals.subjects -= 1
        self._totals.drop("merged-subjects")
        for handover in leaving:
            if not (self._send_away and self._send_away(handover)):
                self.receive(handover)

    def _apply(self, event: Event) -> Refusals:
        if event.type == events.CLOSED and len(set(event.items or ())) > self._max_items:
            return [self._basket_full()]
        subject = self._subjects.for_update(event.subject)
        if event.id is not None and event.id in subject.event_ids:
            self._totals.ignore("repeated-id")
            return None
        if event.type == events.ERASED:
            self.erase(subject)
            return None
        if event.type == events.MERGED:
            self._merge(subject, event.into or subject.id)
            return None
        if event.time is not None:
            subject = self._pass_time(subject, event.time)
        if not subject.exists:
            subject.exists = True
            self._totals.subjects += 1
        refusals = self._handlers[event.type](subject, event)
        if event.id is not None and not refusals:
            subject.event_ids.add(event.id)
        return refusals

    def _pass_time(self, subject: Subject, time: int) -> Subject:
        if subject.last_time is None or time > subject.last_time:
            if self.is_forgotten(subject.last_time, time):
                self.erase(subject)
                subject = self._subjects.for_update(subject.id)
            subject.last_time = time
        if subject.carts and self._expires:
            self._expire(subject, time)
        return subject

    def _basket_full(self) -> Refusal:
        return Refusal(
            "basket-full",
            f"A basket holds at most {self._max_items} distinct items. "
            "Close it sooner, or raise --max-basket-items.",
        )

    @abstractmethod
    def _add(self, subject: Subject, event: Event) -> Refusals: ...

    @abstractmethod
    def _remove(self, subject: Subject, event: Event) -> None: ...

    @abstractmethod
    def _close(self, subject: Subject, event: Event) -> None: ...

    @abstractmethod
    def _abandon(self, subject: Subject, event: Event) -> None: ...

    @abstractmethod
    def _retract(self, subject: Subject, event: Event) -> None: ...

    @abstractmethod
    def _expire(self, subject: Subject, time: int) -> None:
        """Drop the open baskets that have been idle too long."""

    @abstractmethod
    def _withdraw(self, subject: Subject, erases: bool) -> None:
        """The subject is about to be erased or merged. Subtract what must not stay counted."""

    @abstractmethod
    def _take_over(self, subject: Subject, handover: Handover) -> None: ...


def _items_added(some: Sequence[Decoded]) -> set[str]:
    adds = [e for e in some if type(e) is Event and e.type == events.ADDED]
    return {e.item for e in adds if e.item}.union(*[e.items for e in adds if e.items])
