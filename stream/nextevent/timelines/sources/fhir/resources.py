"""The parts of FHIR R4 resources that are read, and what each type of resource says.

One struct serves every type, since no field that is read here means two things.
"""

from typing import Any

from msgspec import Struct, field

from nextevent.io.feeds.fields import UnusableError
from nextevent.io.format import Fields
from nextevent.io.times import read_time
from nextevent.timelines.events import ENCOUNTER
from nextevent.timelines.sources.findings import Term, finding_of, term_of
from nextevent.timelines.sources.ranges import amount_in, range_between, range_in

CATEGORIES = {
    "Condition": "condition",
    # It shares its codes with Condition, and an item has one category.
    "AdverseEvent": "condition",
    "MedicationRequest": "medication",
    "MedicationAdministration": "medication",
    "MedicationStatement": "medication",
    "Procedure": "procedure",
    "Observation": "observation",
    "AllergyIntolerance": "allergy",
    "Immunization": "immunization",
    "Encounter": ENCOUNTER,
}
# What was resolved or stopped did happen.
_NOT_EVENTS = {
    *("entered-in-error", "refuted", "cancelled", "not-done", "not-taken"),
    *("draft", "differential", "intended", "preparation", "registered"),
    *("potential", "proposal", "option"),
}
# Totals name the types that are left out. A record can claim any type, so the list is closed.
_OTHER_TYPES = """Account Appointment AuditEvent Basic Binary BodyStructure CarePlan CareTeam
    ChargeItem Claim ClaimResponse ClinicalImpression Communication Composition Consent Coverage
    DetectedIssue Device DeviceRequest DeviceUseStatement DiagnosticReport DocumentReference
    Endpoint EpisodeOfCare ExplanationOfBenefit FamilyMemberHistory Flag Goal Group
    ImagingStudy ImmunizationRecommendation List Location Media Medication MedicationDispense
    MessageHeader NutritionOrder OperationOutcome Organization Parameters Patient Person
    Practitioner PractitionerRole Provenance Questionnaire QuestionnaireResponse RelatedPerson
    ResearchStudy ResearchSubject RiskAssessment ServiceRequest Specimen Subscription Substance
    SupplyDelivery Task"""
# When it began, or else when it was written down. The first that is given counts.
_TIMES = """onsetDateTime onsetPeriod.start performedDateTime performedPeriod.start
    effectiveDateTime effectiveInstant effectivePeriod.start occurrenceDateTime date detected
    period.start recordedDate recorded authoredOn dateAsserted issued effectivePeriod.end
    period.end"""
_TIME_PATHS = [path.partition(".") for path in _TIMES.split()]
_NAMED_TYPES = {*CATEGORIES, *_OTHER_TYPES.split()}


def type_to_show(resource_type: str) -> str:
    return resource_type if resource_type in _NAMED_TYPES else "Other resource"


def version_number(text: object) -> int | None:
    """A server may use any text as a version, but only a decimal one gives an order."""
    if isinstance(text, str) and text.isascii() and text.isdigit() and len(text) < 19:
        return int(text)
    return None


def time_of(written: str | None) -> int | None:
    """None too for a date such as 03/04/2024, which FHIR forbids and which has two readings."""
    if not written:
        return None
    day_first, month_first = read_time(written, partial=True)
    return day_first if month_first in (None, day_first) else None


def written_time(resource: Fields) -> str | None:
    """The time of a resource, as it is written."""
    for name, _, end in _TIME_PATHS:
        written = resource.get(name)
        if end and isinstance(written, dict):
            written = written.get(end)
        if not isinstance(written, str | None):
            raise UnusableError(f"`{name}` has no dateTime, but {written!r:.40}. Mend it.")
        if written:
            return written
    return None


def bad_time(written: str) -> UnusableError:
    return UnusableError(f"{written[:40]!r} is not a FHIR dateTime. Mend it.")


class _Coding(Struct):
    system: str = ""
    code: str = ""
    display: str | None = None


class Concept(Struct):
    coding: list[_Coding] = []
    text: str | None = None

    @property
    def term(self) -> Term | None:
        display = next((each.display for each in self.coding if each.code), None)
        return term_of(((each.system, each.code) for each in self.coding), display, self.text)


class Identifier(Struct):
    system: str = ""
    value: str = ""


class Reference(Struct):
    reference: str = ""
    display: str | None = None
    type: str = ""
    identifier: Identifier | None = None


class _Link(Struct):
    other: Reference = field(default_factory=Reference)
    type: str = ""


class _Quantity(Struct):
    value: Any = None
    comparator: str = ""
    unit: str = ""
    code: str = ""

    def has_unit_of(self, other: "_Quantity") -> bool:
        """A limit that names no unit is in that of its result."""
        if self.code and other.code:
            return self.code == other.code
        own, others = ({each.code, each.unit} - {""} for each in (self, other))
        return not own or bool(own & others)


class _ReferenceRange(Struct):
    low: _Quantity = field(default_factory=_Quantity)
    high: _Quantity = field(default_factory=_Quantity)
    type: Concept | None = None
    text: str = ""

    @property
    def is_normal(self) -> bool:
        """Others are targets of treatment, or hold only at some stage of it."""
        codes = [each.code for each in self.type.coding] if self.type else []
        return not codes or "normal" in codes

    def side_of(self, value: _Quantity) -> str | None:
        if self.low.value is None and self.high.value is None:
            normal = range_in(self.text, value.unit or value.code)
        else:
            limits = self.low, self.high
            normal = range_between(*(e.value if e.has_unit_of(value) else None for e in limits))
        return normal.side_of(amount_in(f"{value.comparator}{value.value}"))


class _Meta(Struct, rename="camel"):
    version_id: Any = None
    last_updated: Any = None


class Result(Struct, rename="camel", kw_only=True):
    """An Observation, or one of its components."""

    code: Concept | None = None
    value_codeable_concept: Concept | None = None
    value_boolean: bool | None = None
    value_quantity: _Quantity | None = None
    value_integer: Any = None
    reference_range: list[_ReferenceRange] = []
    # Before R4 it was not a list.
    interpretation: list[Concept] | Concept = []

    @property
    def finding(self) -> Term | None:
        if not (test := self.code and self.code.term):
            return None
        given = self.interpretation
        concepts = given if isinstance(given, list) else [given]
        flags = (coding.code for each in concepts for coding in each.coding)
        coded = self.value_codeable_concept and self.value_codeable_concept.term
        return finding_of(test, coded or self.value_boolean, flags, self._side)

    @property
    def _side(self) -> str | None:
        """Of several ranges, as for each sex or age, the value must be beyond them all."""
        value = self.value_quantity or _Quantity(self.value_integer)
        sides = {each.side_of(value) for each in self.reference_range if each.is_normal}
        return sides.pop() if len(sides) == 1 else None


class Resource(Result, rename="camel", kw_only=True):
    resource_type: str
    id: str | None = None
    meta: _Meta = field(default_factory=_Meta)
    subject: Reference = field(default_factory=Reference)
    patient: Reference = field(default_factory=Reference)
    encounter: Reference = field(default_factory=Reference)
    context: Reference = field(default_factory=Reference)

    status: str = ""
    intent: str = ""
    actuality: str = ""
    verification_status: Concept = field(default_factory=Concept)
    do_not_perform: bool = False

    event: Concept | None = None
    vaccine_code: Concept | None = None
    medication_codeable_concept: Concept | None = None
    medication_reference: Reference | None = None
    contained: list[Fields] = []
    component: list[Result] = []

    gender: str | None = None
    birth_date: str | None = None
    link: list[_Link] = []
    deceased_boolean: bool | None = None
    deceased_date_time: str | None = None

    @property
    def concept(self) -> Concept | None:
        return self.code or self.medication_codeable_concept or self.vaccine_code or self.event

    @property
    def version(self) -> int:
        """0 if it gives none."""
        if (number := version_number(self.meta.version_id)) is not None:
            return number
        updated = self.meta.last_updated
        return max(0, time_of(updated) or 0) if isinstance(updated, str) else 0

    @property
    def why_no_event(self) -> str | None:
        """The status by which it did not happen, or has not yet."""
        if self.do_not_perform:
            return "doNotPerform"
        verification = (each.code for each in self.verification_status.coding)
        statuses = (self.status, *verification, self.actuality, self.intent)
        return next((each for each in statuses if each in _NOT_EVENTS), None)
