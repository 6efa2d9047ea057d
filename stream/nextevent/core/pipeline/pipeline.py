"""The path of every event, from its record to its outputs: read `Pipeline.process`.

What is the same for all subjects is here: bad records, repeats and, through `Removals`, erasure
and merging. What an add or a close does is up to the domain's `EventHandler`. Events apply in the
order given, and each is evaluated before anything of it is learned.
"""

import math
from collections.abc import Sequence
from time import monotonic
from typing import Any

from nextevent.core.arrival import MOST_AHEAD, latest_possible
from nextevent.core.events import (
    ABOUT_CAMPAIGNS,
    ADDED,
    CLOSED,
    ERASED,
    MERGED,
    Batch,
    Decoded,
    Event,
    Refusal,
    Skipped,
    basket_full,
)
from nextevent.core.incoming import incoming
from nextevent.core.pipeline.handler import EventHandler, HandlerParts, Subjects
from nextevent.core.pipeline.removals import Removals
from nextevent.core.records import Emitted, Rejected
from nextevent.core.subjects.claim import Claim
from nextevent.core.subjects.subject import Subject

# The cache can evict only when no run holds a subject. This bounds how far it overshoots.
_EVENTS_BETWEEN_EVICTIONS = 256


class Pipeline:
    def __init__(
        self, parts: HandlerParts, handler: EventHandler[Any, Any], is_serving: bool = False
    ) -> None:
        """If it `is_serving`, events do not wait for the work that time has made due."""
        self.removals = Removals(parts, handler)
        self._now = parts.now
        self._batch_time = 0
        self._vocabulary = parts.toolkit.vocabulary
        self._evaluator = parts.evaluator
        self._totals = parts.totals
        self._field_at_fault = incoming(parts.domain.event).field_at_fault
        self._max_items = parts.toolkit.settings.limits.max_basket_items
        self.handler = handler
        self._side_table = parts.side_table
        self._is_serving = is_serving
        self._subjects: Subjects[Subject] = parts.subjects

    def process(self, batch: Batch) -> Emitted:
        """Apply a batch of decoded records, in memory. The runtime then commits the result."""
        self._batch_time = self._now()
        handler = self.handler
        emitted = handler.emitted = Emitted(handler.parts.domain.entry)
        batch = handler.prepare(batch)
        self._vocabulary.admit(_items_added(batch.events))
        for index, event in enumerate(batch.events):
            # Pass over a record that could not be decoded, or that is past a limit.
            refusals = None
            if not isinstance(event, Event):
                refusals = self._pass_over(event)
            elif event.type == CLOSED and len(set(event.items or ())) > self._max_items:
                refusals = [basket_full(self._max_items)]
            elif event.type == MERGED and (refusal := handler.refuses_merge(event)):
                refusals = [refusal]

            # A campaign is the whole shop's, and no subject's.
            elif event.type in ABOUT_CAMPAIGNS:
                refusals = self._change_campaign(event)

            # Find the subject. A repeat, an erasure or a merge ends there.
            elif subject := self._subject_to_change(event, batch, index):
                # Evaluate the predictions that the event settles, while it is still unlearned.
                if evaluation := handler.evaluate(subject, event):
                    emitted.accuracy.append(self._evaluator.count(evaluation, subject))

                # Apply it: change the subject, count into the population, and queue its lists.
                refusals = handler.apply(subject, event)
                self._keep(subject, event, is_accepted=not refusals)

            # What could not be used is rejected, and the stream goes on.
            for refusal in refusals or ():
                self._totals.reject(refusal.reason, self._field_at_fault(refusal))
                emitted.rejected.append(Rejected.of(refusal, batch.original(index)))
            if batch.has_whole_times:
                handler.after_sorted_event(batch, index)
            if self._side_table.is_due and not self._is_serving:
                self.catch_up()
            if index % _EVENTS_BETWEEN_EVICTIONS == 0 and self._subjects.is_over_budget:
                self._flush()

        # Rank the adds that are still queued, and emit every list, in the order of the events.
        self._flush()
        self._totals.events += batch.unbundled_length() - len(emitted.rejected)
        handler.emitted = Emitted()  # Or this batch's outputs would stay in memory until the next.
        return emitted

    def catch_up(self, seconds: float = math.inf) -> None:
        """Do what the passing of time has made due, or as much as fits in so many seconds."""
        deadline = monotonic() + seconds
        while self._side_table.is_due and monotonic() < deadline:
            self.handler.catch_up()
            if self._subjects.is_over_budget:
                self._flush()

    def settle(self, claim: Claim) -> None:
        self.handler.settle(claim)

    def _pass_over(self, record: Refusal | Skipped) -> list[Refusal] | None:
        if isinstance(record, Refusal):
            return [record]
        self._totals.leave_out(record.what)
        return None

    def _change_campaign(self, event: Event) -> list[Refusal] | None:
        """Its event ids are kept as those of a subject that has the campaign's id would be."""
        if event.id is None:
            return self.handler.change_campaign(event)
        namesake = self._subjects.for_update(event.subject)
        is_marked = namesake.mark is not None and namesake.mark.has_seen(event.id)
        refusals = None
        if is_repeat := is_marked or event.id in namesake.event_ids:
            self._totals.ignore("repeated-id")
        else:
            refusals = self.handler.change_campaign(event)
        self._keep(namesake, event, is_accepted=not (is_repeat or refusals))
        return refusals

    def _subject_to_change(self, event: Event, batch: Batch, index: int) -> Subject | None:
        """The event's subject, brought up to its time. None if the event needs no handler."""
        subject = self._subjects.for_update(event.subject)
        removals = self.removals
        if event.type == ERASED:
            removals.erase(subject, event, batch.original(index).arrival)
        elif event.id is not None and event.id in subject.event_ids:
            self._totals.ignore("repeated-id")
        elif subject.mark and removals.intercepts(subject, event, batch.original(index).arrival):
            pass
        elif event.type != MERGED:
            return self._at_time(subject, event)
        elif subject.exists and event.into not in (None, subject.id):
            removals.merge(subject, event, batch.original(index).arrival)
        else:
            self._totals.ignore("unknown-subject")
            self._keep(subject, event, is_accepted=True)
        return None

    def _at_time(self, subject: Subject, event: Event) -> Subject:
        if self.removals.forget_after and event.time is not None:
            subject = self.removals.renewed(subject, event)
        now = self._batch_time
        time = event.own_time
        if time is not None:
            last = subject.last_time
            is_possible = time <= now + MOST_AHEAD
            is_plainly_next = last is None or (is_possible and last <= time)
            subject.last_time = time if is_plainly_next else latest_possible(last, time, now)
            if is_possible:
                self.handler.expire(subject, time)
        elif event.is_live:
            # Arrivals are compared only with arrivals: the dates of a stream may be years old.
            arrival = event.time or now
            if subject.last_arrival:
                self.handler.expire(subject, arrival, subject.last_heard)
            subject.last_arrival = arrival
        return subject

    def _keep(self, subject: Subject, event: Event, is_accepted: bool) -> None:
        """A subject comes to exist with the first event that leaves something in it."""
        event_id = event.id if is_accepted else None
        if not subject.exists or subject.is_visitor:
            if not subject.exists and subject.is_blank:
                self.removals.remember(subject, event_id)
                return
            self._totals.subjects += subject.come_to_exist()
        if event_id is not None:
            subject.event_ids.add(event_id)

    def _flush(self) -> None:
        self.handler.flush()
        self._subjects.trim()


def _items_added(events: Sequence[Decoded]) -> set[str]:
    adds = [event for event in events if isinstance(event, Event) and event.type == ADDED]
    return {add.item for add in adds if add.item}.union(*[add.items for add in adds if add.items])
