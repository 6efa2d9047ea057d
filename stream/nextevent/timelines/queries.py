"""What the models are told of a patient: the events that may stand on the left, and their ages.

The horizon reaches back from the patient's last event before the time in question: nobody knew then
when the next would come. A risk is for the horizon after that event or, in a request, after now.

A sensitive item, or one that is free text, never stands on the left. So no explanation names it,
and no list hints at it.
"""

import math
from bisect import bisect_left, bisect_right
from itertools import chain

import numpy as np

from nextevent.core.accuracy.life_table import QUARTERS
from nextevent.core.arrival import MOST_AHEAD
from nextevent.core.arrival import latest as latest_of
from nextevent.core.pipeline.handler import HandlerParts
from nextevent.core.questions import Request
from nextevent.kernels.arrays import NOTHING, Ints
from nextevent.timelines.patient import Patient
from nextevent.timelines.query import PatientQuery
from nextevent.timelines.risk.clock import FeedClock
from nextevent.timelines.risk.register import Register
from nextevent.timelines.risk.windows import Windows
from nextevent.timelines.timeline import Progress, Timeline

_NOBODY = Timeline(Progress(""), {})


class TimelineQueries:
    def __init__(self, parts: HandlerParts, horizon: int | None) -> None:
        self._horizon = horizon
        self._vocabulary = parts.toolkit.vocabulary
        self._catalogue = parts.toolkit.catalogue
        self._population = parts.population
        self._top = parts.models.top
        self._competing = parts.toolkit.settings.subjects.competing
        self._clock = parts.toolkit.shared(FeedClock) if horizon else None
        self._side_table = parts.side_table
        self._now = parts.now

    def at(self, subject: Patient, timeline: Timeline, time: int | None) -> PatientQuery:
        """From what came before this time, or from all of it."""
        latest = timeline.before(time)
        had = self._vocabulary.numbers(latest)
        ages = self._ages(timeline, latest)
        query = self._query(subject, had[: len(ages)], np.array(ages, np.int32), had)
        query.sex = timeline.sex
        if self._horizon:
            query.has_begun = bool(latest)
            self._place(query, timeline, next(iter(latest.values()), time), has_news=not latest)
        return query

    def for_request(self, subject: Patient, request: Request) -> PatientQuery:
        """The request's items are one moment each, latest first, after all that is stored."""
        items = request.items
        exclude = self._catalogue.spellings.of(request.exclude) if request.exclude else ()
        timeline = subject.timeline
        known = self._vocabulary.number_of
        ages = {
            item: age for age, item in enumerate(dict.fromkeys(filter(known.__contains__, items)))
        }
        given = len(ages)
        cut = request.time + 1 if self._horizon and request.time is not None else None
        latest = timeline.before(cut) if timeline else {}
        for item, age in zip(
            latest, self._ages(timeline, latest) if timeline else (), strict=False
        ):
            if item in known:
                ages.setdefault(item, given + age)
        lefts = self._vocabulary.known(ages)
        excluded = self._vocabulary.known(chain(exclude, latest, ages))
        query = self._query(subject, lefts, np.fromiter(ages.values(), np.int32), excluded)
        query.sex = request.facts.get("sex") or (timeline.sex if timeline else "unknown")
        is_dead = timeline and timeline.progress.is_dead
        if timeline and cut is not None and timeline.death is not None:
            is_dead = timeline.death < cut
        query.is_closed = bool(request.facts.get("deceased") or is_dead)
        if self._horizon:
            query.has_begun = bool(items or latest)
            time = self._present(timeline) if request.time is None else request.time
            self._place(query, timeline, time, has_news=bool(items) or not latest)
        return query

    def _present(self, timeline: Timeline | None) -> int | None:
        """The feed's time, or the patient's latest if that is later and can be believed."""
        assert self._clock
        feed = self._clock.time
        moments = timeline.moments if timeline else []
        possible = self._now() + MOST_AHEAD
        if feed is not None and feed <= possible:
            moments = moments[: bisect_right(moments, possible)]
        return latest_of(feed, moments[-1] if moments else None)

    def _place(
        self, query: PatientQuery, timeline: Timeline | None, time: int | None, has_news: bool
    ) -> None:
        """Say how far the patient has come in each window. `has_news` if something came then."""
        assert self._horizon
        query.time = time
        query.first_bins = np.full(len(query.basket), NOTHING, np.int32)
        if isinstance(self._side_table, Register) and self._side_table.is_on_its_round:
            return
        now = time or 0
        timeline = timeline or _NOBODY
        times = timeline.times
        # A competing event has ended every window that was open.
        ends = (each for item in self._competing for each in times.get(item, ()) if each <= now)
        ended = max(ends, default=-math.inf)
        openings = Windows(self._horizon).openings(timeline, self._competing, now)
        if has_news and (not openings or openings[-1] <= max(ended, now - self._horizon)):
            openings.append(now)
        latest = now if has_news else timeline.moment_before(now + 1)
        if latest is None or now - latest > self._horizon or openings[-1] <= ended:
            return
        query.is_new = len(openings) == 1
        query.cohort_bin = min(QUARTERS, round(QUARTERS * (now - openings[-1]) / self._horizon))
        for place, item in enumerate(self._vocabulary.names_of(query.basket)):
            first = min(now, times[item][0]) if item in times else now
            if first > ended and now - first <= self._horizon:
                query.first_bins[place] = round(QUARTERS * (now - first) / self._horizon)

    def _query(self, subject: Patient, lefts: Ints, ages: Ints, excluded: Ints) -> PatientQuery:
        traits = self._catalogue.traits.of
        may_be_named = ~(traits["sensitive"][lefts] | traits["free_text"][lefts])
        lefts = lefts[may_be_named]
        self._population.prepare(lefts)
        asked = subject.id, self._population, lefts, len(lefts), self._top, excluded
        return PatientQuery(*asked, ages=ages[may_be_named])

    def _ages(self, timeline: Timeline, latest: dict[str, int]) -> list[int]:
        """Of those first items of `latest` that are within the horizon."""
        if not latest:
            return []
        last = next(iter(latest.values()))
        earliest = last - self._horizon if self._horizon else timeline.moments[0]
        moments = timeline.moments
        end = bisect_left(moments, last)
        return [end - bisect_left(moments, time) for time in latest.values() if time >= earliest]
