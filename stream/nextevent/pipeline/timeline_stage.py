"""The subject stage for timelines, which never close: each event is scored, then learned."""

from collections.abc import Iterable
from functools import cached_property
from hashlib import blake2b

import msgspec

from nextevent.events import ADDED, Batch, Decoded, Event
from nextevent.pipeline.accuracy import Scorecard
from nextevent.pipeline.judge import BASELINE
from nextevent.pipeline.merging import Handover
from nextevent.pipeline.patients import change_timeline
from nextevent.pipeline.population import Lesson
from nextevent.pipeline.stage import SubjectStage
from nextevent.pipeline.subject import Subject
from nextevent.pipeline.timeline import Occurrence, Progress, Timeline
from nextevent.pipeline.totals import Dropped
from nextevent.records import MAIN, BasketAccuracy, Emitted
from nextevent.settings import milliseconds

RECURRENCES = "recurrences"
_NO_VISIT = "timeline"


class TimelineStage(SubjectStage):
    """In a batch of whole times, the population learns a time only when all of it is scored."""

    _waiting: list[Lesson] | None = None
    _unlisted: tuple[str, str] | None = None
    """The patient and the visit whose list waits for the end of their moment."""

    @cached_property
    def _horizon(self) -> int | None:
        return (
            milliseconds(self._settings.subjects.horizon)
            if self._settings.subjects.horizon
            else None
        )

    def process(self, batch: Batch, span: range, emitted: Emitted) -> None:
        if not batch.has_whole_times:
            super().process(batch, span, emitted)
            return
        for index in span:
            event, following = (*batch.events[index : index + 2], None)[:2]
            self._waiting = self._waiting or []
            super().process(batch, range(index, index + 1), emitted)
            time = _time_of(event)
            time_goes_on = time is not None and time == _time_of(following)
            if self._unlisted and not (time_goes_on and _adds_to(following, self._unlisted[0])):
                (patient, visit), self._unlisted = self._unlisted, None
                self._list(self._subjects.for_update(patient), visit)
            if not time_goes_on:
                lessons, self._waiting = self._waiting, None
                self._send(lessons)

    def _add(self, subject: Subject, event: Event) -> None:
        for single in event.singles():
            timeline = self._timeline_of(subject, event)
            new = Occurrence(
                single.item or "", _time_for(timeline, event), event.basket, event.record
            )
            old = timeline.by_record.get(event.record or "")
            if old == new or (timeline.has_moment(new.time) and new in timeline):
                self._totals.ignore("repeated-id")
            else:
                # A new version of a record is news only if it says something else.
                if not (event.backfill or (old and old.item == new.item)):
                    self._score(subject, timeline, new)
                self._record(timeline, new)
            self._relist(subject, event)
        self._totals.events += len(event.singles()) - 1

    def _close(self, subject: Subject, event: Event) -> None:
        """Its items, if it has any that its visit lacks, are history of one time."""
        if event.items:
            timeline = self._timeline_of(subject, event)
            time, basket = _time_for(timeline, event), event.basket or None
            known = {o.item for o in timeline if o.basket == basket and (basket or o.time == time)}
            for item in sorted(set(event.items) - known):
                self._record(timeline, Occurrence(item, time, basket))

    def _remove(self, subject: Subject, event: Event) -> None:
        """Of several occurrences, in the visit if one is named, the last to arrive."""
        own = (each for each in subject.timeline or () if each.item == event.item)
        found = [each for each in own if event.basket in (None, each.basket)]
        self._undo(subject, event, found[-1:])

    def _retract(self, subject: Subject, event: Event) -> None:
        """A record, a visit, or else the last event to arrive."""
        held = list(subject.timeline or ())
        if event.record:
            self._undo(subject, event, [each for each in held if each.record == event.record])
        elif event.basket:
            self._undo(subject, event, [each for each in held if each.basket == event.basket])
        else:
            self._undo(subject, event, held[-1:])

    def _abandon(self, subject: Subject, event: Event) -> None:
        self._totals.ignore("unknown-basket")

    def _expire(self, subject: Subject, time: int) -> None:
        """A timeline has no open baskets."""

    def _withdraw(self, subject: Subject, erases: bool) -> None:
        if timeline := subject.timeline:
            for occurrence in list(timeline):
                self._send(change_timeline(timeline, occurrence, -1, self._horizon, erases))

    def _take_over(self, subject: Subject, handover: Handover) -> None:
        for occurrence in handover.timeline:
            timeline = self._timeline_of(subject, occurrence)
            if occurrence not in timeline:
                self._record(timeline, occurrence, is_news=False)

    def _timeline_of(self, subject: Subject, first: Event | Occurrence) -> Timeline:
        if subject.timeline is None:
            # The time is in the token because the count starts again after an erasure.
            parts = msgspec.msgpack.encode((subject.id, first.time, first.item))
            subject.timeline = Timeline(Progress(blake2b(parts, digest_size=10).hexdigest()), {})
        return subject.timeline

    def _score(self, subject: Subject, timeline: Timeline, new: Occurrence) -> None:
        progress, times = timeline.progress, timeline.times.get(new.item, ())
        if new.time in times or not self._catalogue.is_predicted(new.item):
            return
        if progress.standing_at != new.time:
            progress.standing_at, progress.standing = (
                new.time,
                self.judge.foresee(timeline, new.time),
            )
            progress.standing[RECURRENCES] = self._commonest_own(timeline, new.time)
        cards = {name: _marked(listed, new.item) for name, listed in progress.standing.items()}
        again, baseline = cards.pop(RECURRENCES), cards.pop(BASELINE)
        if times:
            self._totals.count_slice(RECURRENCES, again)
            return
        self.judge.hold_contest(cards)
        self._totals.count(cards)
        self._totals.count_slice(BASELINE, baseline)
        if self._settings.evaluation.holdout:
            self._totals.count_slice(
                "holdout" if self.judge.holds_out(subject.id) else "shown", cards[MAIN]
            )
        if self._is_watched:
            self._totals.count_by_history(cards[MAIN], len(timeline.times))
        scores = {name: card.scores() for name, card in cards.items()}
        record_id = f"{progress.token}-{timeline.next_serial()}"
        self._scored.append(
            BasketAccuracy(record_id, subject.id, new.basket or _NO_VISIT, 1, scores)
        )

    def _commonest_own(self, timeline: Timeline, time: int) -> list[str]:
        """What is likeliest to recur: the patient's most frequent events, and then the latest."""
        had = filter(self._catalogue.is_predicted, timeline.before(time, None)[1])
        ranked = sorted(had, key=lambda item: -len({t for t in timeline.times[item] if t < time}))
        return ranked[: self._settings.ranking.top]

    def _record(self, timeline: Timeline, new: Occurrence, is_news: bool = True) -> None:
        if old := timeline.by_record.get(new.record or ""):
            self._forget(timeline, old, "retracted")
        self._totals.baskets += is_news and not timeline.has_moment(new.time)
        self._send(change_timeline(timeline, new, 1, self._horizon))
        while timeline.size > self._settings.limits.max_history:
            self._forget(timeline, next(iter(timeline)), "too-old")

    def _undo(self, subject: Subject, event: Event, found: list[Occurrence]) -> None:
        if not (subject.timeline and found):
            self._totals.ignore("unknown-item" if event.item else "unknown-basket")
            return
        for occurrence in found:
            self._forget(subject.timeline, occurrence, "retracted")
        self._relist(subject, event)

    def _forget(self, timeline: Timeline, occurrence: Occurrence, reason: Dropped) -> None:
        self._send(change_timeline(timeline, occurrence, -1, self._horizon))
        self._totals.drop(reason)

    def _relist(self, subject: Subject, event: Event) -> None:
        """In a batch of whole times, a patient gets one list for each."""
        if not event.backfill and self._waiting is None:
            self._list(subject, event.basket or _NO_VISIT)
        elif not event.backfill:
            self._unlisted = subject.id, event.basket or _NO_VISIT

    def _list(self, subject: Subject, visit: str) -> None:
        if subject.timeline:
            self.judge.list_timeline(subject, subject.timeline, visit)

    def _send(self, lessons: Iterable[Lesson]) -> None:
        if self._waiting is not None:
            self._waiting += lessons
        elif self._teach:
            for lesson in lessons:
                self._teach(lesson, None)


def _time_of(event: Decoded | None) -> int | None:
    return event.time if isinstance(event, Event) else None


def _adds_to(event: Decoded | None, patient: str) -> bool:
    return isinstance(event, Event) and event.type == ADDED and event.subject == patient


def _time_for(timeline: Timeline, event: Event) -> int:
    """An event without a time comes just after all the others."""
    if event.time is not None:
        return event.time
    return timeline.moments[-1] + 1 if timeline.moments else 0


def _marked(listed: list[str], item: str) -> Scorecard:
    card = Scorecard(listed, answered=int(bool(listed)))
    card.mark([-card.rank_of(item)], 0)
    return card
