"""FHIR R4: what happened to patients, and who they are, alone or in a Bundle.

The patient is the subject, the encounter is the basket and the code is the item. Each event names
its resource as `record`, so that a later version replaces it. A resource that gives no event is
counted by its type and the reason, both from closed lists.
"""

import re

import msgspec

from nextevent.core.events import CLOSED, MERGED, Refusal
from nextevent.io.feeds.fields import UnusableError, isolated, lacking, left_out
from nextevent.io.format import Fields, JsonFormat, Translation
from nextevent.settings import InputSettings
from nextevent.timelines.events import ENCOUNTER
from nextevent.timelines.sources.fhir import resources
from nextevent.timelines.sources.fhir.bundles import (
    CURE,
    Bundle,
    Entry,
    Export,
    NotAPatientError,
    resource_in,
)
from nextevent.timelines.sources.fhir.encounters import MOST_CONTACTS, Encounter
from nextevent.timelines.sources.fhir.resources import CATEGORIES, Reference, Resource
from nextevent.timelines.sources.findings import (
    MOST_FINDINGS,
    Statement,
    Term,
    birth_year_in,
    described,
    sex_named,
)
from nextevent.timelines.sources.follow_up import INPATIENT, NOWHERE, located
from nextevent.timelines.sources.qualifiers import ALLERGY

# One of these that lacks a field is rejected. The rest are only counted.
_STRICT_TYPES = "Condition", "MedicationRequest", "Procedure"
_LACKS = {
    "no patient": "subject.reference to a Patient with an id or an identifier",
    "no code": "code",
    "no date": "date, which a timeline needs",
}
_EXPLAINS_OTHERS = re.compile(rb'"(?:Medication"|DELETE"|replace[sd]|fullUrl"\s*:\s*"http)')
_MOST_HELD = {"Observation": MOST_FINDINGS, "Encounter": MOST_CONTACTS}
_ID_ONLY = left_out("Notification", "carries no resource; subscribe with full-resource content")


class Fhir(JsonFormat):
    is_unordered = True

    def __init__(self, settings: InputSettings) -> None:
        super().__init__(settings)
        # A Bundle can hold a patient's whole chart.
        self.max_bytes = max(self.max_bytes, settings.records.max_bundle_bytes)
        self._is_timeline = not settings.subjects.visits
        self._export = Export()

    def may_be_large(self, data: bytes) -> bool:
        return b'"Bundle"' in data

    def recognises(self, record: Fields) -> bool:
        return "resourceType" in record

    def may_explain_others(self, data: bytes) -> bool:
        return bool(_EXPLAINS_OTHERS.search(data))

    def survey(self, record: Fields) -> None:
        self._export.note(Bundle(record, self._export))

    def events_in(self, record: Fields) -> Translation:
        if not self.recognises(record):
            raise lacking("resourceType")
        yield from self._bundle(Bundle(record, self._export))

    def _bundle(self, bundle: Bundle) -> Translation:
        if not bundle.written:
            if bundle.notification == "event-notification":
                yield _ID_ONLY
            elif bundle.notification:
                yield left_out("Notification", bundle.notification)
            else:
                yield left_out("Bundle", "empty")
        for written in bundle.written:
            yield from isolated(self._placed(written, bundle), CURE)

    def _placed(self, written: object, bundle: Bundle) -> Translation:
        """What an entry says, with its resource's name before each refusal."""
        entry = msgspec.convert(written, Entry)
        for part in isolated(self._entry(entry, bundle), CURE):
            if isinstance(part, Refusal):
                name = f"{entry.resource_type}/{entry.resource.get('id', '')}"[:100]
                part = Refusal(part.reason, f"{name}: {part.detail}")
            yield part

    def _entry(self, entry: Entry, bundle: Bundle) -> Translation:
        resource_type = entry.resource_type
        if entry.request.method == "DELETE":
            yield from self._deletion(entry, bundle)
        elif not entry.resource:
            yield _ID_ONLY if bundle.notification else left_out("Bundle entry", "no resource")
        elif resource_type == "Bundle":
            yield from self._bundle(Bundle(entry.resource, self._export, bundle))
        elif resource_type == "Patient":
            yield from _patient(resource_in(entry), bundle)
        elif resource_type in CATEGORIES:
            read = self._encounter if resource_type == "Encounter" else self._clinical_event
            try:
                yield from read(entry, bundle)
            except NotAPatientError:
                yield left_out(resource_type, "no patient")
        else:
            yield left_out(resources.type_to_show(resource_type), "not an event")

    def _deletion(self, entry: Entry, bundle: Bundle) -> Translation:
        resource_type, name = entry.target
        if entry.has_failed:
            reason = "the deletion failed"
        elif resource_type not in CATEGORIES:
            reason = "its deletion undoes no event"
        elif not name:
            reason = "deleted by a search, not by id"
        elif not self._is_timeline:
            reason = "deleted, which only a timeline can follow"
        else:
            record = bundle.record_name(entry, resource_type, name)
            statement = Statement(None, None, None, record, entry.version_of_deletion)
            yield from statement.on_timeline([], "", _MOST_HELD.get(resource_type, 1))
            return
        yield left_out(resources.type_to_show(resource_type), reason)

    def _whose(self, resource: Resource, bundle: Bundle) -> str | None:
        whose = resource.patient if resource.subject == Reference() else resource.subject
        patient = bundle.patient_in(whose, resource)
        return patient and self._export.survivor_of(patient)

    def _encounter(self, entry: Entry, bundle: Bundle) -> Translation:
        resource = resource_in(entry)
        patient = self._whose(resource, bundle)
        time = resources.time_of(resources.written_time(entry.resource))
        if not self._is_timeline:
            closed = {"type": CLOSED, "subject": patient, "basket": resource.id, "time": time}
            yield closed if resource.status == "finished" else left_out("Encounter", "not finished")
            return
        if not patient:
            yield left_out("Encounter", "no patient")
            return
        encounter = msgspec.convert(entry.resource, Encounter)
        reason = encounter.why_no_contact
        # Unless it was withdrawn, an earlier version had at most a contact and a discharge more.
        held = MOST_CONTACTS if reason else min(2 + len(encounter.class_history), MOST_CONTACTS)
        # A plan's date may be far ahead, and an event from the future would be refused.
        statement = Statement(patient, resource.id, None, *bundle.identity(entry, resource))
        contacts = {} if reason else encounter.contacts()
        yield from statement.at_times(contacts, ENCOUNTER, 0 if resource.version == 1 else held)
        if whereabouts := encounter.whereabouts():
            place, since = whereabouts
            is_discharge = place == NOWHERE and encounter.kind == INPATIENT
            visit = None if is_discharge or encounter.part_of else resource.id
            yield located(patient, place, since, visit)
        if reason:
            yield left_out("Encounter", reason)

    def _clinical_event(self, entry: Entry, bundle: Bundle) -> Translation:
        resource = resource_in(entry)
        resource_type = resource.resource_type
        is_strict = resource_type in _STRICT_TYPES
        patient = self._whose(resource, bundle)
        written = resources.written_time(entry.resource)
        time = resources.time_of(written)
        findings = _findings(resource, bundle)

        reason = resource.why_no_event if patient else "no patient"
        if not reason and not findings:
            is_result = resource_type == "Observation" and resource.code
            reason = "not flagged" if is_result else "no code"
        if not reason and written and time is None:
            raise resources.bad_time(written)
        if not reason and time is None and self._is_timeline:
            reason = "no date"
        if is_strict and reason in _LACKS:
            raise lacking(_LACKS[reason])

        visit = bundle.id_in(resource.encounter.reference or resource.context.reference)
        statement = Statement(patient, visit, time, *bundle.identity(entry, resource))
        kept = [] if reason else findings[:MOST_FINDINGS]
        category = CATEGORIES[resource_type]
        if patient and self._is_timeline:
            yield from statement.on_timeline(kept, category, _findings_held_before(resource))
        elif kept:
            yield from statement.in_visit(kept, category, statement.record or written or "")
        elif patient and resource.why_no_event:
            yield from statement.out_of_visit(findings[:MOST_FINDINGS])
        if reason:
            yield left_out(resource_type, reason)
        elif len(findings) > MOST_FINDINGS:
            yield left_out(resource_type, f"findings past the first {MOST_FINDINGS}")


def _findings(resource: Resource, bundle: Bundle) -> list[Term]:
    if resource.resource_type == "Observation":
        found = (each.finding for each in (resource, *resource.component))
        return list({each.item: each for each in found if each}.values())
    term = resource.concept.term if resource.concept else bundle.medication_of(resource)
    if isinstance(term, Refusal):
        raise UnusableError(term.detail)
    if not term:
        return []
    return [term.qualified(ALLERGY) if resource.resource_type == "AllergyIntolerance" else term]


def _findings_held_before(resource: Resource) -> int:
    """The most that an earlier version can have had, as far as this one shows."""
    if resource.version == 1 and not resource.why_no_event:
        return 0
    if resource.resource_type != "Observation":
        return 1
    # A correction may have dropped components.
    if resource.status in ("amended", "corrected", "cancelled", "entered-in-error"):
        return MOST_FINDINGS
    return min(1 + len(resource.component), MOST_FINDINGS)


def _patient(patient: Resource, bundle: Bundle) -> Translation:
    written = patient.deceased_date_time
    died_at = resources.time_of(written)
    sex = sex_named(patient.gender) if patient.gender else None
    born = birth_year_in(patient.birth_date)
    deceased = True if written else patient.deceased_boolean
    merges = bundle.merges_in(patient)
    for prior, survivor in merges.items():
        yield {"type": MERGED, "subject": prior, "into": survivor}
    if not patient.id:
        yield left_out("Patient", "no id")
    elif patient.id in merges:  # Describing it would bring it back.
        yield left_out("Patient", "replaced by another")
    elif written and died_at is None:
        raise resources.bad_time(written)
    elif sex is None and deceased is None and born is None:
        yield left_out("Patient", "no sex or death")
    else:
        yield from described(patient.id, sex, deceased, died_at, patient.version, born)
