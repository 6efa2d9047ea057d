"""What the models are told of a patient: the events that may stand on the left, and their ages.

The horizon reaches back from the patient's last event before the time in question: nobody knew then
when the next would come.

A sensitive item, or one that is free text, never stands on the left. So no explanation names it,
and no list hints at it.
"""

from bisect import bisect_left
from itertools import chain

import numpy as np

from nextevent.core.pipeline.handler import HandlerParts
from nextevent.core.questions import Request
from nextevent.kernels.arrays import Ints
from nextevent.timelines.patient import Patient
from nextevent.timelines.query import PatientQuery
from nextevent.timelines.timeline import Timeline


class TimelineQueries:
    def __init__(self, parts: HandlerParts, horizon: int | None) -> None:
        self._horizon = horizon
        self._vocabulary = parts.toolkit.vocabulary
        self._catalogue = parts.toolkit.catalogue
        self._population = parts.population
        self._top = parts.models.top

    def at(self, subject: Patient, timeline: Timeline, time: int | None) -> PatientQuery:
        """From what came before this time, or from all of it."""
        latest = timeline.before(time)
        had = self._vocabulary.numbers(latest)
        ages = self._ages(timeline, latest)
        query = self._query(subject, had[: len(ages)], np.array(ages, np.int32), had)
        query.sex = timeline.sex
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
        latest = timeline.before(None) if timeline else {}
        for item, age in zip(
            latest, self._ages(timeline, latest) if timeline else (), strict=False
        ):
            if item in known:
                ages.setdefault(item, given + age)
        lefts = self._vocabulary.known(ages)
        excluded = self._vocabulary.known(chain(exclude, latest, ages))
        query = self._query(subject, lefts, np.fromiter(ages.values(), np.int32), excluded)
        query.sex = request.facts.get("sex") or (timeline.sex if timeline else "unknown")
        is_dead = request.facts.get("deceased") or (timeline and timeline.progress.is_dead)
        query.is_closed = bool(is_dead)
        return query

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
