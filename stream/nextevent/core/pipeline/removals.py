"""How a subject leaves: by erasure, by a merge into another, or by being idle too long.

Each leaves a `Mark`, by which the subject's later events are judged here. The two subjects of a
merge may live in different shards, so what moves between them is a `Handover`, even within one.
"""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import replace

from nextevent.core.accuracy.totals import Ignored
from nextevent.core.arrival import MOST_AHEAD, latest, latest_possible, possible
from nextevent.core.events import CLOSED, ERASED, MERGED, RETRACTED, Event
from nextevent.core.pipeline.handler import EventHandler, HandlerParts, Subjects
from nextevent.core.subjects.handover import Handover, LateEvent, typed
from nextevent.core.subjects.mark import Mark, Merge
from nextevent.core.subjects.placing import placing_hash
from nextevent.core.subjects.subject import Subject
from nextevent.settings import milliseconds

# A late event follows a chain of merges, and erasures can bend one into a ring.
_MOST_MERGES_FOLLOWED = 16


class Removals:
    def __init__(self, parts: HandlerParts, handler: EventHandler[Any, Any]) -> None:
        limits = parts.toolkit.settings.limits
        self.forget_after = milliseconds(limits.forget_after) if limits.forget_after else None
        self._keep_marks = milliseconds(limits.keep_marks) if limits.keep_marks else None
        self._max_event_ids = limits.max_event_ids
        self._now: Callable[[], int] = parts.now
        self._clock = parts.clock
        self._totals = parts.totals
        self._evaluator = parts.evaluator
        self._subjects: Subjects[Subject] = parts.subjects
        self._send_away = parts.send_away
        self._handler = handler
        self._event_class = parts.domain.event

    def erase(self, subject: Subject, event: Event, arrival: int | None) -> None:
        """Even an unknown subject is marked as erased: its history may be on its way."""
        mark = self._live(subject.mark)
        if mark and mark.has_obeyed(event, arrival):
            self._totals.ignore("repeated-id")
            return
        mark = self._updated_mark(subject, event.id)
        mark.note_erasure(event, self._last_time_of(subject), arrival, self._now())
        mark.note_erased_baskets(subject.basket_ids())
        mark.was_only_idle = False
        self._evaluator.withdraw(subject)
        self._remove(subject, is_erasure=True)

    def merge(self, subject: Subject, event: Event, arrival: int | None) -> None:
        """The subject exists, and `event.into` is another."""
        assert event.into
        mark = self._updated_mark(subject, event.id)
        mark.note_merge(event, self._last_time_of(subject), subject.basket_ids(), self._now())
        self._remove(subject, is_erasure=False)
        pieces = list(subject.belongings().in_pieces())
        handover = Handover(event.into, pieces, subject.last_time, subject.last_arrival)
        handover.merge = _unnamed(event)
        handover.arrival = arrival
        handover.figures = self._evaluator.withdraw(subject)
        self._send(handover)

    def intercepts(self, subject: Subject, event: Event, arrival: int | None) -> bool:
        """Whether the event is of a life that has ended. It is then ignored, or sent after it."""
        subject.mark = mark = self._live(subject.mark)
        if mark is None:
            return False
        if reason := mark.why_ignored(event, arrival, self._now()):
            self._totals.ignore(reason)
        elif merge := mark.merge_after(event, arrival):
            self._send_late(subject, event, merge)
        else:
            return False
        return True

    def remember(self, subject: Subject, event_id: str | None) -> None:
        """For an event that has left nothing in a subject that does not exist."""
        closed_baskets = list(subject.basket_ids())
        if event_id is not None or closed_baskets:
            self._updated_mark(subject, event_id, closed_baskets)
            self._subjects.store_mark(subject)
        self._subjects.remove(subject, is_erasure=False)

    def receive(self, handover: Handover) -> None:
        """Give a subject what was merged into it, unless it has left since the merge."""
        if late := handover.late:
            subject = self._subjects.with_hash(late.identity)
            mark = self._live(subject.mark if subject else self._subjects.mark_of(late.identity))
            # Whatever its date, it is of the time before the merge, and no list is waiting for it.
            event = replace(typed(late.event, self._event_class), backfill=True)
        else:
            subject = self._subjects.for_update(handover.into)
            mark = self._live(subject.mark)
            assert handover.merge
            event = handover.merge
        # Within one millisecond the order of two records is unknown, and the erasure wins.
        arrival = None if handover.arrival is None else handover.arrival - 1

        if mark and mark.may_precede_erasure(event, arrival, self._now()):
            self._discard(handover, "erased")
        elif subject is None:
            if late and late.merges < _MOST_MERGES_FOLLOWED and mark and mark.merges:
                self._follow(mark.merges[-1], handover, late)
            else:
                self._discard(handover, "unknown-subject")
        elif late and event.type != MERGED:
            event = replace(event, subject=subject.id)
            for refusal in self._handler.take_late(subject, event, late.is_known) or ():
                self._totals.reject(refusal.reason)
            if subject.is_visitor:
                self._totals.subjects += subject.come_to_exist()
        elif mark and not subject.exists and (merge := mark.merge_after(event, handover.arrival)):
            self._follow(merge, handover, LateEvent(event, is_known=False))
        else:
            self._join(subject, handover)

    def time_shown_by(self, event: Event) -> int | None:
        """What time it surely is, for judging idleness. No one date may erase anybody.

        So the event's time must be borne out by our clock, or else by the other subjects' events.
        """
        now = self._now()
        if event.time is None or event.time > now + MOST_AHEAD:
            return None
        if event.is_live and event.time > now - MOST_AHEAD:
            return min(event.time, now)
        return min(self._clock.believed(event.time), now)

    def is_idle(self, last_time: int | None, time: int | None) -> bool:
        """Whether a subject last heard from then is, at `time`, due to be forgotten."""
        if self.forget_after is None or last_time is None or time is None:
            return False
        return time - last_time >= self.forget_after

    def forget(self, subject: Subject) -> None:
        """Erase a subject that has been idle too long.

        Its sums stay in an experiment, or an arm that drives subjects away would gain by it.
        """
        mark = self._updated_mark(subject, None)
        mark.was_only_idle |= mark.erased_at is None
        erasure = Event(ERASED, subject.id, time=subject.last_heard)
        mark.note_erasure(erasure, subject.last_time, None, self._now())
        self._remove(subject, is_erasure=True)

    def renewed(self, subject: Subject, event: Event) -> Subject:
        """Under `--forget-after`: the subject of an event that has a time, or a new one."""
        assert event.time is not None
        self._clock.vote(subject.id, event.time, self._now())
        if self.is_idle(subject.last_heard, self.time_shown_by(event)):
            self.forget(subject)
            subject = self._subjects.for_update(subject.id)
        # A date far behind the stream's must not get its subject erased at once either.
        stream_time = self._clock.time
        if not event.backfill and stream_time and self.is_idle(event.time, stream_time):
            subject.last_time = max(subject.last_time or 0, possible(stream_time, self._now()))
        return subject

    def _remove(self, subject: Subject, is_erasure: bool) -> None:
        self._subjects.store_mark(subject)
        if subject.exists:
            self._handler.withdraw(subject, erases=is_erasure)
            self._totals.subjects -= not subject.is_visitor
            self._totals.drop("erased-subjects" if is_erasure else "merged-subjects")
        self._subjects.remove(subject, is_erasure)

    def _send(self, handover: Handover) -> None:
        if not (self._send_away and self._send_away(handover)):
            self.receive(handover)

    def _send_late(self, guest: Subject, event: Event, merge: Merge) -> None:
        is_known = merge.has_moved(event.basket)
        if event.type == MERGED:
            self._totals.ignore("unknown-subject")
        elif event.type == RETRACTED and not (is_known or event.states[0]):
            # It would undo something that was never the guest's.
            self._totals.ignore("unknown-basket")
        else:
            if event.type == CLOSED and event.basket:
                merge.note_moved(event.basket)
            assert guest.mark
            guest.mark.remember(filter(None, [event.id]), (), self._max_event_ids)
            self._subjects.store_mark(guest)
            self._follow(merge, Handover(""), LateEvent(_unnamed(event), is_known))

    def _follow(self, merge: Merge, handover: Handover, late: LateEvent) -> None:
        late = replace(late, identity=merge.identity, place=merge.place, merges=late.merges + 1)
        self._send(replace(handover, into="", late=late))

    def _join(self, subject: Subject, handover: Handover) -> None:
        self._totals.subjects += subject.come_to_exist()
        subject.last_time = latest_possible(subject.last_time, handover.last_time, self._now())
        subject.last_arrival = latest(subject.last_arrival, handover.last_arrival)
        if handover.figures and not handover.continues:
            self._totals.join(subject, handover.figures.sums)
        self._handler.take_over(subject, handover)
        self._totals.subjects += subject.come_to_exist()  # A visitor may have gained a history.

    def _discard(self, handover: Handover, reason: Ignored) -> None:
        self._handler.discard(handover)
        self._totals.ignore(reason)

    def _last_time_of(self, subject: Subject) -> int | None:
        """A stray date must not switch the id off until then."""
        time = subject.last_time
        now = self._now()
        if time is None or time > now + MOST_AHEAD:
            return None
        is_stray = time < now - MOST_AHEAD and self._clock.is_stray(time)
        return self._clock.believed(time) if is_stray else time

    def _live(self, mark: Mark | None) -> Mark | None:
        return None if mark is None or mark.has_expired(self._now(), self._keep_marks) else mark

    def _updated_mark(
        self, subject: Subject, event_id: str | None, closed_baskets: Iterable[str] = ()
    ) -> Mark:
        """Put the subject's event ids, and this one, in its mark."""
        mark = subject.mark = self._live(subject.mark) or Mark(placing_hash(subject.id))
        mark.changed_at = self._now()
        event_ids = subject.event_ids.within_limit()
        if event_id is not None:
            event_ids.append(event_id)
        mark.remember(event_ids, closed_baskets, self._max_event_ids)
        return mark


def _unnamed(event: Event) -> Event:
    """Nothing that is sent on may name the subject that has left."""
    return replace(event, subject="", id=None, into=None)
