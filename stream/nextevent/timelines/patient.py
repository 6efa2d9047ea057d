"""A patient: a subject with a timeline, and with their own words for its items."""

from collections.abc import Iterator, Mapping

from msgspec import Struct, field
from msgspec.structs import replace

from nextevent.core.arrival import as_datetime
from nextevent.core.events import ADDED, DESCRIBED, Event, Listing
from nextevent.core.population.updates import CountUpdate
from nextevent.core.records import ExportedOccurrence, SubjectExport
from nextevent.core.subjects.handover import Belongings
from nextevent.core.subjects.subject import Parts, Stored, Subject
from nextevent.timelines.counts import TimelineCounts
from nextevent.timelines.domain import horizon_of
from nextevent.timelines.events import PatientEvent, Sex
from nextevent.timelines.names.shared_names import words_by_item
from nextevent.timelines.names.wordings import WORDINGS, Wording, Wordings
from nextevent.timelines.timeline import Occurrence, Progress, Timeline

_OCCURRENCES = b"o"


class _Own(Struct, omit_defaults=True):
    progress: Progress | None = None


class PatientBelongings(Belongings):
    timeline: list[Occurrence] = field(default_factory=list)
    sex: Sex = "unknown"
    is_dead: bool = False
    wordings: list[Wording] = field(default_factory=list)
    died_at: int | None = None
    left_at: list[int] = field(default_factory=list)
    birth_year: int | None = None
    location: str = ""
    located_at: int | None = None
    located_by: str | None = None

    def as_events(
        self, subject_id: str, suffix: str, listings: Mapping[str, Listing]
    ) -> Iterator[list[Event]]:
        if self.sex != "unknown" or self.birth_year:
            sex = None if self.sex == "unknown" else self.sex
            yield [PatientEvent(DESCRIBED, subject_id, sex=sex, birth_year=self.birth_year)]
        words_for = words_by_item(self.wordings, listings)
        for each in self.timeline:
            add = PatientEvent(ADDED, subject_id, each.basket, each.item, each.time)
            source = {"record": each.record, "record_version": each.version}
            yield [replace(add, **source, **words_for(each.item))]
        for time in self.left_at:
            yield [PatientEvent(DESCRIBED, subject_id, time=time, left=True)]
        if self.location:
            placing = PatientEvent(DESCRIBED, subject_id, self.located_by, time=self.located_at)
            yield [replace(placing, location=self.location)]
        if self.is_dead:
            last_time = max((each.time for each in self.timeline), default=None)
            death = last_time if self.died_at is None else self.died_at
            yield [PatientEvent(DESCRIBED, subject_id, time=death, deceased=True)]


class Patient(Subject):
    def __init__(self, subject_id: str, stored: Stored) -> None:
        super().__init__(subject_id, stored)
        self._counts = TimelineCounts(horizon_of(stored.domain.settings))
        self.timeline: Timeline | None = None
        if progress := stored.own(_Own).progress:
            self.timeline = Timeline(progress, stored.parts(_OCCURRENCES, list[Occurrence]))
        self.wordings = Wordings(stored.parts(WORDINGS, list[Wording]))

    @property
    def is_blank(self) -> bool:
        return self.timeline is None

    @property
    def length(self) -> int:
        return self.timeline.size if self.timeline else 0

    @property
    def latest_event(self) -> int | None:
        """The time of the timeline's last moment. None if there has been no event with a time."""
        moments = self.timeline.moments if self.timeline else ()
        return moments[-1] if moments and self.last_time is not None else None

    def updates_for(self, statistics: int) -> list[CountUpdate]:
        return self._counts.whole(self.timeline, statistics) if self.timeline else []

    def belongings(self) -> PatientBelongings:
        if not (timeline := self.timeline):
            return PatientBelongings()
        own = timeline.progress
        return PatientBelongings(
            list(timeline),
            own.sex,
            own.is_dead,
            list(self.wordings),
            own.died_at,
            own.left_at,
            own.birth_year,
            own.location,
            own.located_at,
            own.located_by,
        )

    def past_events(self) -> list[Event]:
        held = self.belongings()
        adds = (
            PatientEvent(ADDED, self.id, item=each.item, time=each.time, backfill=True)
            for each in held.timeline
        )
        return [PatientEvent(DESCRIBED, self.id, sex=held.sex, backfill=True), *adds]

    def own_names(self) -> dict[str, str]:
        return self.wordings.names()

    def export(self) -> SubjectExport:
        held = self.belongings()
        timeline = [
            ExportedOccurrence(each.item, as_datetime(each.time), each.basket, each.record)
            for each in held.timeline
        ]
        return replace(
            super().export(),
            timeline=timeline,
            sex=held.sex,
            deceased=held.is_dead,
            died_at=as_datetime(held.died_at),
            left_at=list(filter(None, map(as_datetime, held.left_at))),
            birth_year=held.birth_year,
            location=held.location or None,
        )

    def footprint(self) -> int:
        return super().footprint() + self.wordings.footprint() + 2_000 + 750 * self.length

    def own(self) -> object:
        return _Own(self.timeline.progress if self.timeline else None)

    def parts(self) -> Parts:
        parts = super().parts()
        parts[WORDINGS] = self.wordings.segments, self.wordings.changed
        if self.timeline:
            parts[_OCCURRENCES] = self.timeline.segments, self.timeline.changed
        return parts
