"""What a FHIR Encounter says on a timeline: the contacts in it, and where the patient is.

An Encounter is stated whole each time, so both follow from one version alone.
"""

from typing import Any

from msgspec import Struct, field

from nextevent.timelines.sources import follow_up
from nextevent.timelines.sources.fhir.bundles import last_step
from nextevent.timelines.sources.fhir.resources import Concept, Reference, bad_time, time_of
from nextevent.timelines.sources.findings import Term
from nextevent.timelines.sources.follow_up import DISCHARGE, INPATIENT, NOWHERE

MOST_CONTACTS = 5
"""One of each kind, and the discharge."""
# From v3's ActEncounterCode.
_KINDS = {
    **dict.fromkeys(("IMP", "ACUTE", "NONAC", "SS"), INPATIENT),
    "EMER": follow_up.EMERGENCY,
    "AMB": follow_up.OUTPATIENT,
}
# An inpatient may have one of these too, and is still on the ward when it ends.
_WITHOUT_A_BED = "AMB", "HH", "VR", "FLD", "PRENC"
_NOT_BEGUN = "planned", "cancelled", "entered-in-error"
_WARD = "wa"
_DATE_LENGTH = len("2026-03-01")


class _Period(Struct):
    start: str | None = None
    end: str | None = None


class _Stage(Struct, kw_only=True):
    """The Encounter's class, or one that it had before."""

    coding: Any = field(default=None, name="class")
    period: _Period = field(default_factory=_Period)

    @property
    def code(self) -> str:
        return str(self.coding.get("code")) if isinstance(self.coding, dict) else ""

    @property
    def kind(self) -> Term:
        return _KINDS.get(self.code, follow_up.OTHER_CONTACT)


class _Stay(Struct, rename="camel"):
    location: Reference = field(default_factory=Reference)
    status: str = "active"
    physical_type: Concept = field(default_factory=Concept)
    period: _Period = field(default_factory=_Period)

    @property
    def name(self) -> str | None:
        """The id of a contained Location means nothing outside its Encounter."""
        reference = self.location.reference
        return (not reference.startswith("#") and last_step(reference)) or self.location.display

    @property
    def is_ward(self) -> bool:
        return any(each.code == _WARD for each in self.physical_type.coding)


class Encounter(_Stage, rename="camel", kw_only=True):
    """Its methods raise `UnusableError` for a time that cannot be read."""

    status: str = ""
    class_history: list[_Stage] = []
    location: list[_Stay] = []
    part_of: Reference | None = None

    @property
    def why_no_contact(self) -> str | None:
        if self.status in _NOT_BEGUN:
            return self.status
        # The end of a stay on one ward is no discharge.
        if self.part_of:
            return "part of another"
        return None if self.contacts() else "no date"

    def contacts(self) -> dict[Term, int]:
        """When each kind of contact began, and when an inpatient stay ended."""
        found: dict[Term, int] = {}
        for stage in (*self.class_history, self):
            if (start := _time(stage.period.start)) is not None:
                found.setdefault(stage.kind, start)
        if self.kind == INPATIENT and (end := self._end()) is not None:
            found[DISCHARGE] = end
        return found

    def whereabouts(self) -> tuple[str, int] | None:
        """Where it last puts the patient, and from when."""
        if self.code in _WITHOUT_A_BED or self.status in ("planned", "cancelled"):
            return None
        began = _time(self.period.start)
        stays = [
            (since, stay)
            for stay in self.location
            if stay.name and stay.status not in ("planned", "reserved")
            if (since := _time(stay.period.start) if stay.period.start else began) is not None
        ]
        if self.status in ("finished", "entered-in-error"):
            # It comes after its own places, and before the next Encounter, which may begin at once.
            times = [since + (self.status == "finished") for since, _ in stays]
            has_a_place = stays or self.kind != follow_up.OTHER_CONTACT
            if has_a_place and self._end() is not None:
                times.append((_time(self.period.end) or 0) - 1)
            return (NOWHERE, max(times)) if times and not self.part_of else None
        current = [(since, stay) for since, stay in stays if stay.status == "active"]
        current = [(since, stay) for since, stay in current if not stay.period.end] or current
        if not current:
            return None
        # The room and the bed may be listed beside the ward.
        since, stay = max(reversed(current), key=lambda each: (each[1].is_ward, each[0]))
        return stay.name or NOWHERE, since

    def _end(self) -> int | None:
        """Until it is finished, an end is only expected."""
        if self.status != "finished":
            return None
        start, end = self.period.start, self.period.end
        return follow_up.end_of(_time(start), _time(end), len(end or "") <= _DATE_LENGTH)


def _time(written: str | None) -> int | None:
    time = time_of(written)
    if written and time is None:
        raise bad_time(written)
    return time
