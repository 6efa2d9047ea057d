"""FHIR R4: conditions, prescriptions and procedures, alone or in a Bundle.

The patient is the subject, the encounter is the basket and the code is the item. Each event names
its resource as `record`, so that a later version replaces it. References are resolved only within
one Bundle, and a bad entry spoils no other.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct, field

from nextevent.events import ADDED, CLOSED, REMOVED, RETRACTED, Listing, Refusal, Skipped
from nextevent.formats.feeds.fields import OTHER_EVENT, lacking, malformed
from nextevent.formats.format import Fields, Format, Translation
from nextevent.formats.times import read_time
from nextevent.settings import InputSettings

_CATEGORIES = {
    "Condition": "condition",
    "MedicationRequest": "medication",
    "Procedure": "procedure",
}
# What was resolved or stopped did happen.
_NEVER_HAPPENED = {"entered-in-error", "refuted", "cancelled", "not-done"}
_CURE = "Send FHIR R4."


class _Coding(Struct):
    system: str = ""
    code: str = ""
    display: str | None = None


class _Concept(Struct):
    coding: list[_Coding] = []
    text: str | None = None


class _Reference(Struct):
    reference: str = ""
    display: str | None = None


class _Period(Struct):
    start: str | None = None
    end: str | None = None


class _Resource(Struct, rename="camel"):
    resource_type: str
    id: str | None = None
    subject: _Reference = field(default_factory=_Reference)
    encounter: _Reference = field(default_factory=_Reference)
    status: str = ""
    verification_status: _Concept = field(default_factory=_Concept)
    do_not_perform: bool = False
    code: _Concept | None = None
    medication_codeable_concept: _Concept | None = None
    medication_reference: _Reference | None = None
    contained: list[Fields] = []
    onset_date_time: str | None = None
    onset_period: _Period = field(default_factory=_Period)
    recorded_date: str | None = None
    authored_on: str | None = None
    performed_date_time: str | None = None
    performed_period: _Period = field(default_factory=_Period)
    period: _Period = field(default_factory=_Period)

    @property
    def written_time(self) -> str | None:
        onset = self.onset_date_time or self.onset_period.start or self.recorded_date
        performed = self.performed_date_time or self.performed_period.start
        return onset or self.authored_on or performed or self.period.start or self.period.end

    @property
    def never_happened(self) -> bool:
        statuses = {self.status, *(each.code for each in self.verification_status.coding)}
        return self.do_not_perform or bool(statuses & _NEVER_HAPPENED)


class _Entry(Struct, rename="camel"):
    full_url: str = ""
    resource: Fields = {}


class _Bundle(Struct):
    entry: list[Any] = []


class _Known:
    """A Bundle's resources, by full URL and by type and id."""

    def __init__(self, entries: list[Any]) -> None:
        self.resources: dict[str, Fields] = {}
        self._medications: dict[int, Listing | Refusal | None] = {}
        by_id = {}
        for entry in _parsed(entries):
            if isinstance(entry, _Entry):
                resource = entry.resource
                by_id[f"{resource.get('resourceType')}/{resource.get('id')}"] = resource
                if entry.full_url:
                    self.resources[entry.full_url] = resource
        self.resources |= by_id

    def medication(self, code: object) -> Listing | Refusal | None:
        """Each code is read once, since it may be long and every entry may refer to it."""
        # The record holds on to its codes, so no two have one identity.
        if id(code) not in self._medications:
            try:
                self._medications[id(code)] = _coded(msgspec.convert(code, _Concept))
            except msgspec.ValidationError as error:
                self._medications[id(code)] = malformed(error, _CURE)
        return self._medications[id(code)]


def _parsed(entries: list[Any]) -> Iterator[_Entry | Refusal]:
    for entry in entries:
        try:
            yield msgspec.convert(entry, _Entry)
        except msgspec.ValidationError as error:
            yield malformed(error, _CURE)


class Fhir(Format):
    is_unordered = True
    groups_by_visit = True

    def __init__(self, settings: InputSettings) -> None:
        super().__init__(settings)
        # A Bundle can hold a patient's whole chart.
        self.max_bytes = max(self.max_bytes, settings.records.max_bundle_bytes)

    def may_be_large(self, data: bytes) -> bool:
        return b'"Bundle"' in data

    def recognises(self, record: Fields) -> bool:
        return "resourceType" in record

    def events_in(self, record: Fields) -> Translation:
        entries: list[Any] = [{"resource": record}]
        if record.get("resourceType") == "Bundle":
            entries = msgspec.convert(record, _Bundle).entry or [{}]
        elif not self.recognises(record):
            yield lacking("resourceType")
            return
        known = _Known(entries)
        for entry in _parsed(entries):
            if isinstance(entry, Refusal):
                yield entry
                continue
            if entry.resource.get("resourceType") not in (*_CATEGORIES, "Encounter"):
                yield OTHER_EVENT
                continue
            try:
                resource = msgspec.convert(entry.resource, _Resource)
                resource.id = resource.id or _id_in(entry.full_url, {})
                made = list(_events(resource, known, self.settings.subjects.is_timeline))
            except msgspec.ValidationError as error:
                made = [malformed(error, _CURE)]
            name = f"{entry.resource['resourceType']}/{entry.resource.get('id', '')}"[:100]
            for each in made:
                yield (
                    Refusal(each.reason, f"{name}: {each.detail}")
                    if isinstance(each, Refusal)
                    else each
                )


def _events(resource: _Resource, known: _Known, is_timeline: bool) -> Translation:
    """The events of one resource. `known` holds the Bundle's resources, by reference."""
    patient = _id_in(resource.subject.reference, known.resources)
    written = resource.written_time
    time = read_time(written, partial=True).day_first if written else None
    if resource.resource_type == "Encounter":
        closes = resource.status == "finished" and not is_timeline
        event = {"type": CLOSED, "subject": patient, "basket": resource.id, "time": time}
        yield event if closes else OTHER_EVENT
        return
    record = resource.id and f"{resource.resource_type}/{resource.id}"
    visit = _id_in(resource.encounter.reference, known.resources)
    listing = _listing(resource, known)
    event = {"subject": patient, "basket": visit, "time": time, "record": record}
    if isinstance(listing, Refusal):
        yield listing
    elif patient is None:
        yield lacking("subject.reference")
    elif resource.never_happened:
        yield _correction(event, listing, is_timeline)
    elif listing is None:
        yield lacking("code")
    elif written and time is None:
        yield Refusal("invalid-field", f"{written[:40]!r} is not a FHIR dateTime. Mend it.")
    elif time is None and is_timeline:
        yield lacking("date, which a timeline needs")
    else:
        # With no encounter to close it, it is a visit of its own.
        alone = {} if visit or is_timeline else {"basket": record or written}
        yield event | alone | {"type": ADDED} | msgspec.to_builtins(listing)
        if alone:
            yield event | alone | {"type": CLOSED, "record": None}


def _correction(event: Fields, listing: Listing | None, is_timeline: bool) -> Fields | Skipped:
    """The event that takes back a resource which turns out never to have happened."""
    if not event["record"]:
        return OTHER_EVENT
    if is_timeline or not event["basket"]:
        return event | {"type": RETRACTED, "basket": event["record"]}
    return event | {"type": REMOVED, "item": listing.item} if listing else OTHER_EVENT


def _id_in(reference: str, known: Mapping[str, Fields]) -> str | None:
    """The same for Patient/7, its full URL, any of its versions, and a Bundle's name for it."""
    if isinstance(found := known.get(reference, {}).get("id"), str):
        return found
    path = reference.partition("/_history/")[0].removeprefix("urn:uuid:")
    return (path if "?" in path else path.rpartition("/")[2]) or None


def _listing(resource: _Resource, known: _Known) -> Listing | Refusal | None:
    """The item, with its name and category. None if nothing is coded."""
    listing: Listing | Refusal | None = None
    if concept := resource.code or resource.medication_codeable_concept:
        listing = _coded(concept)
    elif medication := resource.medication_reference:
        within = {f"#{each.get('id')}": each for each in resource.contained}
        found = within.get(medication.reference) or known.resources.get(medication.reference, {})
        if "code" in found:
            listing = known.medication(found["code"])
        else:
            stand_in = _Coding("", medication.reference.lstrip("#"), medication.display)
            listing = _coded(_Concept([stand_in], medication.display))
    if isinstance(listing, Listing):
        return Listing(listing.item, listing.name, _CATEGORIES[resource.resource_type])
    return listing


def _coded(concept: _Concept) -> Listing | None:
    """The item, as `system|code`, and its name."""
    coding = next((each for each in concept.coding if each.code), _Coding("", concept.text or ""))
    item = f"{coding.system}|{coding.code}".removeprefix("|")
    name = (coding.display or concept.text or "")[:1000] or None
    return Listing(item, name) if item else None
