"""Counts each patient's windows as the feed's clock passes their bins.

Only the agenda moves a patient on, and never their own events. So those who keep coming are counted
no sooner than those who are silent. Once nothing is due, the counts depend on the timelines and the
clock alone.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from nextevent.core.arrival import MOST_AHEAD, latest
from nextevent.core.pipeline.handler import HandlerParts
from nextevent.core.population.updates import CountUpdate
from nextevent.core.records import Recommendations
from nextevent.timelines.counts import masked
from nextevent.timelines.patient import Patient
from nextevent.timelines.records import Recommendation
from nextevent.timelines.risk import forecasts
from nextevent.timelines.risk.register import Register
from nextevent.timelines.risk.windows import Windows
from nextevent.timelines.timeline import Forecast, Timeline


class FollowUp:
    def __init__(
        self,
        parts: HandlerParts,
        register: Register,
        windows: Windows,
        send: Callable[[Iterable[CountUpdate]], None],
    ) -> None:
        self._register = register
        self._windows = windows
        self._send = send
        self._subjects = parts.subjects
        self._totals = parts.totals
        self._now = parts.now

    @contextmanager
    def changing(self, subject: Patient, starts: list[int]) -> Iterator[None]:
        """Count what the block changes in the windows that open at these times."""
        assert subject.timeline
        old = self._windows.standing(subject.timeline, starts)
        yield
        updates = self._windows.changes(old, self._windows.standing(subject.timeline, starts))
        self._send(masked(list(updates), subject.counted or 0))

    def note(self, subject: Patient) -> None:
        """Call this after any change to a patient."""
        if not (timeline := subject.timeline):
            return
        progress = timeline.progress
        times = [*timeline.moments[-2:], *progress.left_at[-1:], timeline.death]
        latest_possible = self._now() + MOST_AHEAD
        for time in times:
            if time is not None:
                self._register.vote(subject.id, time, is_future=time > latest_possible)
        if (due := self._windows.next_bin_end(timeline)) != progress.due:
            if progress.due is not None:
                self._register.bins.drop(progress.due, subject.id)
            if due is not None:
                self._register.bins.put(due, subject.id)
            progress.due = due

    def locate(self, subject: Patient, timeline: Timeline) -> None:
        self._register.locate(subject.id, timeline.progress.location)

    def withdraw(self, subject: Patient, timeline: Timeline) -> None:
        progress = timeline.progress
        if progress.due is not None:
            self._register.bins.drop(progress.due, subject.id)
        if progress.forecast:
            self._register.forecasts.drop(self._end_of(progress.forecast), subject.id)
        if progress.located_at is not None:
            self._register.erase_location(subject.id)

    def follow(self, subject: Patient, listed: Recommendations[Recommendation]) -> None:
        """Take the list's risks as a forecast, unless one is open or their time is past."""
        assert subject.timeline
        progress = subject.timeline.progress
        risks = {entry.item: entry.risk for entry in listed.items if entry.risk is not None}
        if risks and not progress.forecast and subject.timeline.moments:
            start = subject.timeline.moments[-1]
            if (settled := self._register.settled_here) is None or settled <= start:
                progress.forecast = Forecast(start, self._totals.period, risks)
                self._register.forecasts.put(self._end_of(progress.forecast), subject.id)

    def catch_up(self) -> None:
        """Visit one patient, if any is due."""
        register = self._register
        if register.is_on_its_round:
            if (identity := register.next_of_round()) and (subject := self._patient(identity, "")):
                self._enter(subject)
        elif register.bins.is_due(register.clock.settled):
            if subject := self._patient(*register.bins.take()):
                self._move_on(subject)
        elif register.forecasts.is_due(register.settled_here) and (
            subject := self._patient(*register.forecasts.take())
        ):
            self._judge(subject)

    def _patient(self, identity: bytes, subject_id: str) -> Patient | None:
        subjects = self._subjects
        found: Patient | None
        found = subjects.for_update(subject_id) if subject_id else subjects.with_hash(identity)
        return found if found and found.timeline else None

    def _enter(self, subject: Patient) -> None:
        """Put a stored patient in the register."""
        assert subject.timeline
        progress = subject.timeline.progress
        if progress.location:
            self.locate(subject, subject.timeline)
        if progress.forecast:
            self._register.forecasts.put(self._end_of(progress.forecast), subject.id)
        self._move_on(subject)

    def _move_on(self, subject: Patient) -> None:
        timeline = subject.timeline
        assert timeline
        progress = timeline.progress
        counted_to = latest(progress.counted_to, self._register.clock.settled)
        if counted_to is not None:
            is_as_counted = progress.competing == self._register.competing
            starts = self._windows.moved_by(timeline, counted_to)
            with self.changing(subject, starts if is_as_counted else timeline.moments):
                progress.counted_to = counted_to
                progress.competing = self._register.competing
        if progress.due is not None:  # Its entry has been taken, or may never have been here.
            self._register.bins.drop(progress.due, subject.id)
            progress.due = None
        self.note(subject)

    def _judge(self, subject: Patient) -> None:
        timeline = subject.timeline
        assert timeline and self._register.settled_here is not None
        forecast = timeline.progress.forecast
        if not forecast or self._end_of(forecast) > self._register.settled_here:
            return
        timeline.progress.forecast = None
        totals = self._totals
        if timeline.size and forecast.period in (totals.period, *totals.other_periods):
            parts = totals.parts_of(subject)
            forecasts.count(totals.calibration, forecast, timeline, self._windows, parts)

    def _end_of(self, forecast: Forecast) -> int:
        return forecast.start + self._windows.horizon
