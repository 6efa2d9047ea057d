"""What each event does to a timeline, which never closes: each is evaluated, then learned.

In a batch that is sorted by time, the population and the models learn a time only when all of it
has been evaluated, and a patient gets one list for each moment. The dead get no list.
"""

from collections.abc import Iterable
from contextlib import nullcontext
from hashlib import blake2b

import msgspec
from msgspec.structs import replace

from nextevent.core.accuracy.evaluator import Evaluation
from nextevent.core.accuracy.totals import Dropped
from nextevent.core.events import (
    ABANDONED,
    ADDED,
    CLOSED,
    DESCRIBED,
    REMOVED,
    RETRACTED,
    Batch,
)
from nextevent.core.pipeline.handler import EventHandler, HandlerParts
from nextevent.core.population.updates import ADD, SUBTRACT, CountUpdate, purge_only
from nextevent.core.questions import Request
from nextevent.core.subjects.claim import Claim
from nextevent.core.subjects.handover import Handover, typed
from nextevent.timelines import facts
from nextevent.timelines.chart import with_chart
from nextevent.timelines.counts import TimelineCounts, masked, of_sex
from nextevent.timelines.custody import Custody, may_restate_the_removed
from nextevent.timelines.domain import horizon_of
from nextevent.timelines.evaluation import NO_VISIT, TimelineEvaluation
from nextevent.timelines.events import PatientEvent
from nextevent.timelines.names.describing import Describing
from nextevent.timelines.patient import Patient, PatientBelongings
from nextevent.timelines.queries import TimelineQueries
from nextevent.timelines.query import PatientQuery
from nextevent.timelines.reports.risk_assessment import risk_assessment
from nextevent.timelines.risk.follow_up import FollowUp
from nextevent.timelines.risk.register import Register
from nextevent.timelines.roll_up import roll_up_for
from nextevent.timelines.timeline import Occurrence, Progress, Timeline


class TimelineHandler(EventHandler[Patient, PatientEvent]):
    def __init__(self, parts: HandlerParts) -> None:
        super().__init__(parts)
        self._settings = parts.toolkit.settings
        horizon = self._horizon = horizon_of(parts.domain.settings)
        self._counts = TimelineCounts(horizon)
        self._queries = TimelineQueries(parts, horizon)
        self._evaluation = TimelineEvaluation(parts, self._queries.at)
        self._custody = Custody(parts.subjects, parts.send_away, self._lose)
        self._max_events = self._settings.limits.max_history
        self._roll_up = parts.toolkit.shared(roll_up_for)
        self._learners = parts.models.learners
        self._totals = parts.totals
        self._describing = Describing(parts)
        self._count = parts.send_updates
        self._subject_named = parts.subjects.for_update
        self._follow_up = None
        if self._counts.windows and isinstance(parts.side_table, Register):
            self._follow_up = FollowUp(parts, parts.side_table, self._counts.windows, self._send)
        self._is_sorted = False
        self._held_updates: list[CountUpdate] = []
        self._held_lessons: dict[tuple[str, int], tuple[PatientQuery, list[str]]] = {}
        """By patient and time: what was known before, and what then first occurred.

        These two are of the current time, in a sorted batch.
        """
        self._unlisted: tuple[str, str] | None = None
        """The patient and the visit whose list waits for the end of their moment."""

    def prepare(self, batch: Batch) -> Batch:
        self._is_sorted = batch.has_whole_times and bool(batch.events)
        return self._roll_up.batch(batch).unbundled()

    def evaluate(self, subject: Patient, event: PatientEvent) -> Evaluation | None:
        if event.type != ADDED or event.backfill:
            return None
        timeline = _timeline_of(subject, event)
        new = _occurrence_of(event, timeline)
        if not _is_outdated(new, timeline):
            # Its category decides whether it is scored.
            self._describing.hear(subject, event)
        return self._evaluation.of(subject, timeline, new)

    def apply(self, subject: Patient, event: PatientEvent) -> None:
        if event.type == ADDED:
            self._add(subject, event)
        elif event.type == CLOSED:
            self._add_visit(subject, event)
        elif event.type in (REMOVED, RETRACTED):
            self._undo(subject, event)
        elif event.type == DESCRIBED:
            self._describe(subject, event)
        else:
            self._totals.ignore("unknown-basket" if event.type == ABANDONED else "other-event")
        self._note(subject)

    def catch_up(self) -> None:
        if self._follow_up:
            self._follow_up.catch_up()

    def after_sorted_event(self, batch: Batch, index: int) -> None:
        event = batch.events[index]
        following = batch.events[index + 1] if index + 1 < len(batch.events) else None
        time = event.time if isinstance(event, PatientEvent) else None
        same_time = (
            following if isinstance(following, PatientEvent) and following.time == time else None
        )
        if time is None:
            same_time = None
        if self._unlisted:
            patient, visit = self._unlisted
            if not (same_time and same_time.type == ADDED and same_time.subject == patient):
                self._unlisted = None
                self._emit_list(self._subject_named(patient), visit)
        if not same_time:
            self._release()
        if following is None:
            self._is_sorted = False

    def settle(self, claim: Claim) -> None:
        self._custody.settle(claim)

    def withdraw(self, subject: Patient, erases: bool) -> None:
        timeline = subject.timeline
        self._describing.withdraw(subject, timeline.times if timeline and erases else ())
        self._subtract(subject, erases)
        if self._follow_up and timeline:
            self._follow_up.withdraw(subject, timeline)
        # After a merge, the patient who takes the records over claims them anew.
        for occurrence in timeline or ():
            self._custody.release(subject, occurrence)

    def take_over(self, subject: Patient, handover: Handover) -> None:
        """All of the patient leaves the population and returns, which beats a change for each."""
        (brought,) = (typed(each, PatientBelongings) for each in handover.pieces)
        if brought == PatientBelongings():
            return
        self._subtract(subject, erases=False)
        timeline = _timeline_of(subject, next(iter(brought.timeline), Occurrence("", 0)))
        facts.join(timeline.progress, brought)
        held = set(timeline)
        taken = []
        for occurrence in brought.timeline:
            old = timeline.by_record.get(occurrence.record or "")
            if occurrence not in held and not (old and old.is_newer_than(occurrence.version)):
                if old:
                    timeline.remove(old)
                    self._custody.release(subject, old)
                    self._totals.drop("retracted")
                timeline.add(occurrence)
                taken.append(occurrence)
        while timeline.size > self._max_events:
            oldest = timeline.least_needed()
            timeline.remove(oldest)
            self._custody.release(subject, oldest)
            self._totals.drop("too-old")
        self._send(self._counts.whole(timeline, subject.counted or 0))
        self._describing.take_over(subject, brought.wordings, timeline.times)
        for occurrence in taken:
            if timeline.by_record.get(occurrence.record or "") == occurrence:
                self._custody.claim(subject, occurrence)
        if self._follow_up and brought.located_at is not None:
            self._follow_up.locate(subject, timeline)
        self._note(subject)

    def discard(self, handover: Handover) -> None:
        for piece in handover.pieces:
            self._send(purge_only(each.item for each in typed(piece, PatientBelongings).timeline))

    def prepare_request(self, request: Request) -> Request:
        return self._roll_up.request(request)

    def query(self, subject: Patient, request: Request) -> PatientQuery:
        if request.chart:
            subject = with_chart(subject, request.chart)
        return self._queries.for_request(subject, request)

    def _subtract(self, subject: Patient, erases: bool) -> None:
        self._send(subject.updates_undoing(subject.counted or 0, erases))

    def _add(self, subject: Patient, event: PatientEvent) -> None:
        timeline = _timeline_of(subject, event)
        new = _occurrence_of(event, timeline)
        if _is_outdated(new, timeline):
            self._totals.ignore("older-version")
            return
        if new.item in timeline.items_at.get(new.time, ()) and new in timeline:
            self._totals.ignore("repeated-id")
        else:
            self._record(subject, timeline, new)
            if timeline.by_record.get(new.record or "") is new:  # It may have been too old.
                self._custody.claim(subject, new)
        if new.item in timeline.times:
            self._describing.hear(subject, event)
        self._list_after(subject, event)

    def _add_visit(self, subject: Patient, event: PatientEvent) -> None:
        """A close's items, if it has any that its visit lacks, are history of one time."""
        if not event.items:
            return
        timeline = _timeline_of(subject, event)
        time = _time_of(event, timeline)
        visit = event.basket or None
        known = {o.item for o in timeline if o.basket == visit and (visit or o.time == time)}
        for item in sorted(set(event.items) - known):
            self._record(subject, timeline, Occurrence(item, time, visit))

    def _undo(self, subject: Patient, event: PatientEvent) -> None:
        name = (subject.timeline or Timeline(Progress(""), {})).record_named(event.record)
        named = _named_by(replace(event, record=name.record), list(subject.timeline or ()))
        version = event.record_version if event.type == RETRACTED else None
        found = [each for each in named if not each.is_newer_than(version)]
        if named and not found:
            self._totals.ignore("older-version")
            return
        # Another patient may hold the record, or its earlier versions may be yet to come. This
        # goes first, since a deletion with no version takes that of the claim that it replaces.
        for record in [name.record] if name.record else [each.record for each in found]:
            self._custody.delete(record, version)
        for occurrence in found:
            if subject.timeline and occurrence in subject.timeline:
                self._give_up(subject, occurrence)
        if found:
            self._list_after(subject, event)
        elif version is None:
            self._totals.ignore("unknown-item" if event.item else "unknown-basket")

    def _describe(self, subject: Patient, event: PatientEvent) -> None:
        if may_restate_the_removed(subject, event):
            self._totals.ignore("erased")
            return
        timeline = _timeline_of(subject, event)
        stated = [name for name in ("sex", "deceased") if getattr(event, name) is not None]
        progress = timeline.progress
        versions = progress.versions
        if version := event.record_version:
            is_dated_death = event.deceased and event.own_time is not None and event.sex is None
            may_date_a_death = is_dated_death and progress.is_dead and progress.died_at is None
            if any(versions.get(name, 0) > version for name in stated) and not may_date_a_death:
                self._totals.ignore("older-version")
                return
            versions |= {name: max(version, versions.get(name, 0)) for name in stated}
        if event.sex not in (None, timeline.sex):
            updates = of_sex(timeline, SUBTRACT)
            progress.sex = event.sex or "unknown"
            self._send(masked([*updates, *of_sex(timeline, ADD)], subject.counted or 0))
        follow_up = self._follow_up
        with follow_up.changing(subject, timeline.moments) if follow_up else nullcontext():
            facts.take(progress, event, _time_of(event, timeline))
        if follow_up and event.location is not None:
            follow_up.locate(subject, timeline)

    def _note(self, subject: Patient) -> None:
        if self._follow_up:
            self._follow_up.note(subject)

    def _lose(self, subject: Patient, held: Occurrence) -> None:
        """Another patient's claim on the record has won."""
        self._give_up(subject, held)
        self._note(subject)

    def _record(self, subject: Patient, timeline: Timeline, new: Occurrence) -> None:
        if self._learners and new.item not in timeline.times:
            self._note_lesson(subject, timeline, new)
        if old := timeline.by_record.get(new.record or ""):
            self._give_up(subject, old)
        if new.time not in timeline.items_at:
            self._totals.baskets += 1
        self._send(self._counts.change(timeline, new, ADD, subject.counted or 0))
        while timeline.size > self._max_events:
            self._give_up(subject, timeline.least_needed(), "too-old")

    def _give_up(self, subject: Patient, held: Occurrence, reason: Dropped = "retracted") -> None:
        assert subject.timeline
        self._send(self._counts.change(subject.timeline, held, SUBTRACT, subject.counted or 0))
        self._custody.release(subject, held)
        if held.item not in subject.timeline.times:
            self._describing.keep_only(subject, subject.timeline.times)
        self._totals.drop(reason)

    def _note_lesson(self, subject: Patient, timeline: Timeline, new: Occurrence) -> None:
        before = timeline.moment_before(new.time)
        if before is None or (self._horizon and new.time - before > self._horizon):
            return
        key = subject.id, new.time
        if key not in self._held_lessons:
            self._held_lessons[key] = self._queries.at(subject, timeline, new.time), []
        self._held_lessons[key][1].append(new.item)

    def _list_after(self, subject: Patient, event: PatientEvent) -> None:
        if event.backfill:
            return
        visit = event.basket or NO_VISIT
        if self._is_sorted:
            self._unlisted = subject.id, visit
        else:
            self._emit_list(subject, visit)

    def _emit_list(self, subject: Patient, visit: str) -> None:
        if (timeline := subject.timeline) and not timeline.progress.is_dead:
            query = self._queries.at(subject, timeline, None)
            list_id = f"{timeline.progress.token}-{timeline.next_serial()}"
            listed = self.emit_list(query, list_id, visit, len(timeline.times))
            if self._follow_up:
                self._follow_up.follow(subject, listed)
            if self._settings.outputs.risk_assessments:
                horizon = self._settings.subjects.horizon
                resource = risk_assessment(
                    list_id, subject.id, listed.items, horizon, subject.latest_event
                )
                self.emitted.assessments.append((subject.id, msgspec.json.encode(resource)))

    def _send(self, updates: Iterable[CountUpdate]) -> None:
        self._held_updates += updates
        if not self._is_sorted:
            self._release()

    def _release(self) -> None:
        """The models learn first, from counts that do not yet hold what they are to predict."""
        for query, outcome in self._held_lessons.values():
            query.population.prepare(query.basket)
            for model in self._learners:
                model.learn(query, self.parts.toolkit.vocabulary.numbers(outcome))
        self._held_lessons.clear()
        if self._count:
            self._count(self._held_updates, None)
        self._held_updates = []


def _timeline_of(subject: Patient, first: PatientEvent | Occurrence) -> Timeline:
    if subject.timeline is None:
        # The time is in the token because the count starts again after an erasure.
        time = first.own_time if isinstance(first, PatientEvent) else first.time
        parts = msgspec.msgpack.encode((subject.id, time, first.item))
        subject.timeline = Timeline(Progress(blake2b(parts, digest_size=10).hexdigest()), {})
    return subject.timeline


def _is_outdated(new: Occurrence, timeline: Timeline) -> bool:
    old = timeline.by_record.get(new.record or "")
    return old is not None and old.is_newer_than(new.version)


def _named_by(event: PatientEvent, held: list[Occurrence]) -> list[Occurrence]:
    """What a removal or a retraction undoes. Where several fit one event, the last to arrive."""
    if event.type == REMOVED:
        own = [each for each in held if each.item == event.item]
        return [each for each in own if event.basket in (None, each.basket)][-1:]
    if event.record:
        return [each for each in held if each.record == event.record]
    if event.basket:
        return [each for each in held if each.basket == event.basket]
    return held[-1:]


def _occurrence_of(event: PatientEvent, timeline: Timeline) -> Occurrence:
    time = _time_of(event, timeline)
    record, fact, is_undated = timeline.record_named(event.record)
    new = Occurrence(event.item or "", time, event.basket, record, event.record_version, fact)
    old = timeline.by_record.get(record or "")
    if is_undated and old and old.item == new.item:
        # It keeps its first visit too, so that cancelling a later one does not undo it.
        first = old if old.time < new.time else new
        return replace(first, version=max(new.version or 0, old.version or 0))
    return new


def _time_of(event: PatientEvent, timeline: Timeline) -> int:
    """An event without a time of its own comes after all the others: on arrival, if it is live."""
    if event.own_time is not None:
        return event.own_time
    return max(event.time or 0, timeline.moments[-1] + 1) if timeline.moments else event.time or 0
