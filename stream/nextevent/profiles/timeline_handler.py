"""What each event does to a timeline, which never closes: each is evaluated, then learned.

The events of one moment are all judged by one list, made from what came before. In a batch that is
sorted by time, the population learns a time only when all of it has been evaluated, and a patient
gets one list for each moment.
"""

from collections.abc import Iterable
from hashlib import blake2b
from itertools import chain

import msgspec

from nextevent.evaluation.evaluator import Evaluation, history_slice
from nextevent.evaluation.totals import Dropped
from nextevent.events import ADDED, CLOSED, REMOVED, RETRACTED, SHOWN, Batch, Event
from nextevent.models.model import Query
from nextevent.models.model_set import BASELINE
from nextevent.pipeline.profile import EventHandler, HandlerParts, Profile
from nextevent.population.updates import ADD, SUBTRACT, CountUpdate, pair_block, purge_only
from nextevent.profiles.clinical import supports
from nextevent.records import MAIN
from nextevent.subjects.merging import Handover
from nextevent.subjects.scorecard import Scorecard
from nextevent.subjects.subject import Subject
from nextevent.subjects.timeline import Occurrence, Progress, Timeline

RECURRENCES = "recurrences"
"""The slice for events that the patient has had before."""
_NO_VISIT = "timeline"


class TimelineHandler(EventHandler):
    def __init__(self, parts: HandlerParts, profile: Profile, horizon: int | None) -> None:
        self._profile = profile
        self._horizon = horizon
        self._max_events = parts.limits.max_history
        self._vocabulary = parts.toolkit.vocabulary
        self._catalogue = parts.toolkit.catalogue
        self._ranker = parts.ranker
        self._evaluator = parts.evaluator
        self._totals = parts.totals
        self._descriptions = parts.descriptions
        self._count = parts.count_update
        self._subject_named = parts.subjects.for_update
        self._is_sorted = False
        self._held_updates: list[CountUpdate] = []
        """Those of the current time, in a sorted batch."""
        self._unlisted: tuple[str, str] | None = None
        """The patient and the visit whose list waits for the end of their moment."""

    def prepare(self, batch: Batch) -> Batch:
        self._descriptions.take_from(batch.events)
        self._is_sorted = batch.has_whole_times and bool(batch.events)
        return batch.unbundled()

    def evaluate(self, subject: Subject, event: Event) -> Evaluation | None:
        if event.type != ADDED or event.backfill:
            return None
        timeline = self._timeline_of(subject, event)
        new = _occurrence_of(event, timeline)
        old = timeline.by_record.get(event.record or "")
        times = timeline.times.get(new.item, ())
        # A new version of a record is news only if it says something else.
        if (old and old.item == new.item) or new.time in times:
            return None
        if not self._catalogue.is_predicted(new.item):
            return None

        progress = timeline.progress
        if progress.standing_at != new.time:
            progress.standing_at = new.time
            query = self._query_at(subject, timeline, new.time)
            progress.standing = self._ranker.lists_of_all(query)
            progress.standing[RECURRENCES] = self._commonest_own(timeline, new.time, query.top)
        cards = {name: _scored(listed, new.item) for name, listed in progress.standing.items()}
        recurrence = cards.pop(RECURRENCES)
        if times:
            self._totals.count_slice(RECURRENCES, recurrence)
            return None
        slices = {BASELINE: cards.pop(BASELINE)}
        if self._evaluator.is_watched:
            slices[history_slice(len(timeline.times))] = cards[MAIN]
        record_id = f"{progress.token}-{timeline.next_serial()}"
        return Evaluation(record_id, subject.id, new.basket or _NO_VISIT, cards, slices)

    def apply(self, subject: Subject, event: Event) -> None:
        if event.type == ADDED:
            self._add(subject, event)
        elif event.type == CLOSED:
            self._add_visit(subject, event)
        elif event.type in (REMOVED, RETRACTED):
            self._undo(subject, event)
        else:
            self._totals.ignore("other-event" if event.type == SHOWN else "unknown-basket")

    def after_sorted_event(self, batch: Batch, index: int) -> None:
        event = batch.events[index]
        following = batch.events[index + 1] if index + 1 < len(batch.events) else None
        time = event.time if isinstance(event, Event) else None
        same_time = following if isinstance(following, Event) and following.time == time else None
        if time is None:
            same_time = None
        if self._unlisted:
            patient, visit = self._unlisted
            if not (same_time and same_time.type == ADDED and same_time.subject == patient):
                self._unlisted = None
                self._emit_list(self._subject_named(patient), visit)
        if not same_time:
            self._release_updates()
        if following is None:
            self._is_sorted = False

    def withdraw(self, subject: Subject, erases: bool) -> None:
        updates = reversed(list(self._profile.count_updates(subject)))
        self._send(update.undone(erases) for update in updates)

    def take_over(self, subject: Subject, handover: Handover) -> None:
        """All of the patient leaves the population and returns, which beats a change for each."""
        if not handover.timeline:
            return
        self.withdraw(subject, erases=False)
        timeline = self._timeline_of(subject, handover.timeline[0])
        held = set(timeline)
        for occurrence in handover.timeline:
            if occurrence not in held:
                if old := timeline.by_record.get(occurrence.record or ""):
                    timeline.remove(old)
                    self._totals.drop("retracted")
                timeline.add(occurrence)
        while timeline.size > self._max_events:
            timeline.remove(next(iter(timeline)))
            self._totals.drop("too-old")
        self._send(self._profile.count_updates(subject))

    def discard(self, handover: Handover) -> None:
        self._send(purge_only(occurrence.item for occurrence in handover.timeline))

    def query(self, subject: Subject, items: Iterable[str], exclude: Iterable[str]) -> Query:
        if subject.timeline:
            lefts, had = subject.timeline.before(None, self._horizon)
            items = chain(items, lefts)
            exclude = chain(exclude, had)
        basket = self._vocabulary.known(items)
        return self._ranker.query(subject, basket, len(basket), self._vocabulary.known(exclude))

    def _query_at(self, subject: Subject, timeline: Timeline, time: int | None) -> Query:
        """From what came before this time, or from all of it."""
        lefts, had = map(self._vocabulary.numbers, timeline.before(time, self._horizon))
        return self._ranker.query(subject, lefts, len(lefts), had)

    def _commonest_own(self, timeline: Timeline, time: int, top: int) -> list[str]:
        """What is likeliest to recur: the patient's most frequent events, and then the latest."""
        _, had = timeline.before(time, None)
        moments = {
            item: len({each for each in timeline.times[item] if each < time})
            for item in had
            if self._catalogue.is_predicted(item)
        }
        return sorted(moments, key=lambda item: -moments[item])[:top]

    def _timeline_of(self, subject: Subject, first: Event | Occurrence) -> Timeline:
        if subject.timeline is None:
            # The time is in the token because the count starts again after an erasure.
            parts = msgspec.msgpack.encode((subject.id, first.time, first.item))
            subject.timeline = Timeline(Progress(blake2b(parts, digest_size=10).hexdigest()), {})
        return subject.timeline

    def _add(self, subject: Subject, event: Event) -> None:
        timeline = self._timeline_of(subject, event)
        new = _occurrence_of(event, timeline)
        if timeline.has_moment(new.time) and new in timeline:
            self._totals.ignore("repeated-id")
        else:
            self._record(timeline, new)
        self._list_after(subject, event)

    def _add_visit(self, subject: Subject, event: Event) -> None:
        """A close's items, if it has any that its visit lacks, are history of one time."""
        if not event.items:
            return
        timeline = self._timeline_of(subject, event)
        time = _time_of(event, timeline)
        visit = event.basket or None
        known = {o.item for o in timeline if o.basket == visit and (visit or o.time == time)}
        for item in sorted(set(event.items) - known):
            self._record(timeline, Occurrence(item, time, visit))

    def _undo(self, subject: Subject, event: Event) -> None:
        timeline = subject.timeline
        found = _named_by(event, list(timeline or ()))
        if not (timeline and found):
            self._totals.ignore("unknown-item" if event.item else "unknown-basket")
            return
        for occurrence in found:
            self._forget(timeline, occurrence, "retracted")
        self._list_after(subject, event)

    def _record(self, timeline: Timeline, new: Occurrence) -> None:
        if old := timeline.by_record.get(new.record or ""):
            self._forget(timeline, old, "retracted")
        if not timeline.has_moment(new.time):
            self._totals.baskets += 1
        self._send(_change(timeline, new, ADD, self._horizon))
        while timeline.size > self._max_events:
            self._forget(timeline, next(iter(timeline)), "too-old")

    def _forget(self, timeline: Timeline, occurrence: Occurrence, reason: Dropped) -> None:
        self._send(_change(timeline, occurrence, SUBTRACT, self._horizon))
        self._totals.drop(reason)

    def _list_after(self, subject: Subject, event: Event) -> None:
        if event.backfill:
            return
        visit = event.basket or _NO_VISIT
        if self._is_sorted:
            self._unlisted = subject.id, visit
        else:
            self._emit_list(subject, visit)

    def _emit_list(self, subject: Subject, visit: str) -> None:
        if timeline := subject.timeline:
            query = self._query_at(subject, timeline, None)
            token = timeline.progress.token
            step = len(timeline.times)
            self._ranker.emit_list(query, token, subject, visit, timeline.next_serial(), step)

    def _send(self, updates: Iterable[CountUpdate]) -> None:
        self._held_updates += updates
        if not self._is_sorted:
            self._release_updates()

    def _release_updates(self) -> None:
        if self._count:
            self._count(self._held_updates, None)
        self._held_updates = []


def _change(
    timeline: Timeline, occurrence: Occurrence, sign: int, horizon: int | None
) -> list[CountUpdate]:
    """Add or remove an occurrence. It may come late, so pairs can be gained and lost at once."""
    item = occurrence.item
    was_had = item in timeline.times
    was_empty = not timeline.size
    old_lefts, old_rights = timeline.links(item, horizon)
    if sign == ADD:
        timeline.add(occurrence)
    else:
        timeline.remove(occurrence)
    lefts, rights = timeline.links(item, horizon)
    changed = {item} if was_had != (item in timeline.times) else set()
    return [
        *pair_block(old_lefts - lefts, [item], SUBTRACT),
        *pair_block([item], old_rights - rights, SUBTRACT),
        *supports(changed, sign, with_patient=was_empty or not timeline.size),
        *pair_block(lefts - old_lefts, [item], ADD),
        *pair_block([item], rights - old_rights, ADD),
    ]


def _named_by(event: Event, held: list[Occurrence]) -> list[Occurrence]:
    """What a removal or a retraction undoes. Where several fit one event, the last to arrive."""
    if event.type == REMOVED:
        own = [each for each in held if each.item == event.item]
        return [each for each in own if event.basket in (None, each.basket)][-1:]
    if event.record:
        return [each for each in held if each.record == event.record]
    if event.basket:
        return [each for each in held if each.basket == event.basket]
    return held[-1:]


def _occurrence_of(event: Event, timeline: Timeline) -> Occurrence:
    return Occurrence(event.item or "", _time_of(event, timeline), event.basket, event.record)


def _time_of(event: Event, timeline: Timeline) -> int:
    """An event without a time comes just after all the others."""
    if event.time is not None:
        return event.time
    return timeline.moments[-1] + 1 if timeline.moments else 0


def _scored(listed: list[str], item: str) -> Scorecard:
    card = Scorecard(listed, answered=int(bool(listed)))
    card.count_steps([card.rank_of(item)], [False])
    return card
