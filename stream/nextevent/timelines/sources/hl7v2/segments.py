"""What each clinical segment of an HL7 v2 message says: DG1, PR1, AL1, IAM and OBX.

Well-known code systems get their FHIR addresses, so that both standards give the same items.
"""

from typing import NamedTuple

from nextevent.timelines.sources.findings import MOST_FINDINGS, Term, finding_of, term_of
from nextevent.timelines.sources.hl7v2.messages import Segment
from nextevent.timelines.sources.qualifiers import ALLERGY
from nextevent.timelines.sources.ranges import Amount, amount_in, range_in

# By their names in HL7's table 0396.
_SYSTEMS = {
    "LN": "http://loinc.org",
    "SCT": "http://snomed.info/sct",
    "I10": "http://hl7.org/fhir/sid/icd-10",
    "I10C": "http://hl7.org/fhir/sid/icd-10-cm",
    "I9C": "http://hl7.org/fhir/sid/icd-9-cm",
    "C4": "http://www.ama-assn.org/go/cpt",
    "RXNORM": "http://www.nlm.nih.gov/research/umls/rxnorm",
    "NDC": "http://hl7.org/fhir/sid/ndc",
    "CVX": "http://hl7.org/fhir/sid/cvx",
}
_CODED_TYPES = "CE", "CWE", "CNE", "CF"
_YES_OR_NO = "HL70136"
# OBX-11, from table 0085. The first three take back what was sent before.
_UNDOING_STATUSES = {"D": "deleted", "W": "posted in error", "X": "cancelled"}
_EMPTY_STATUSES = {"I": "pending", "N": "not asked", "O": "no result", "U": "only made final"}


class Fact(NamedTuple):
    category: str
    findings: list[Term]
    time: int | None
    key: tuple[str, ...]
    """Tells it from the patient's other facts, and is the same in a correction."""
    is_identified: bool
    """Whether the sender gave it, or its order, an identifier."""
    reason: str | None = None
    """Why it is no event."""
    held_before: int = 1
    """How many findings of an earlier message it replaces."""
    is_lasting: bool = False
    """Whether a later mention is of the same fact, as for an allergy or a visit's diagnosis."""


class _Layout(NamedTuple):
    """The numbers of a segment's fields, with 0 for one that it lacks."""

    category: str
    code: int
    times: tuple[int, ...]
    identifier: int = 0
    action: int = 0
    method: int = 0
    """Before version 2.3, the code's system and its description had fields of their own."""
    description: int = 0


_LAYOUTS = {
    "DG1": _Layout("condition", 3, (5,), identifier=20, action=21, method=2, description=4),
    "PR1": _Layout("procedure", 3, (5,), identifier=19, action=20, method=2, description=4),
    "AL1": _Layout("allergy", 3, (6,)),
    "IAM": _Layout("allergy", 3, (11, 13), identifier=7, action=6),
}
CLINICAL_SEGMENTS = (*_LAYOUTS, "OBX")


def fact_in(segment: Segment, order: Segment, visit: str) -> Fact:
    """`order` is the OBR above it, which may be empty."""
    if segment.name == "OBX":
        return _result(segment, order)
    layout = _LAYOUTS[segment.name]

    def text(field: int) -> str:
        return segment.text(field) if field else ""

    term = _term(segment, layout.code, 1, text(layout.method), text(layout.description))
    time = next((each for each in map(segment.time, layout.times) if each is not None), None)
    identifier = text(layout.identifier)
    # An allergy is the patient's, whichever visit mentions it. A procedure may be done twice.
    key = [layout.category, "" if layout.category == "allergy" else visit]
    key.append(identifier or (term.item if term else ""))
    if not identifier and (segment.name == "PR1" or (segment.name == "DG1" and not visit)):
        key.append(str(time))
    if term and layout.category == "allergy":
        term = term.qualified(ALLERGY)
    is_erroneous = segment.name == "IAM" and segment.text(17) == "E"
    reason = "deleted" if text(layout.action) == "D" or is_erroneous else None
    if not (term or reason):
        return Fact(layout.category, [], time, tuple(key), bool(identifier), "no code", 0)
    findings = [term] if term else []
    is_lasting = layout.category == "allergy" or (segment.name == "DG1" and bool(visit))
    return Fact(
        layout.category, findings, time, tuple(key), bool(identifier), reason, 1, is_lasting
    )


def _result(result: Segment, order: Segment) -> Fact:
    test = _term(result, 3)
    status = "X" if order.text(25) == "X" else result.text(11)
    time = result.time(14) if result.text(14) else order.time(7)
    number = order.text(3) or order.text(2)
    # Monitors send many readings under one order. A correction repeats its reading's time.
    instance = result.text(21) or result.text(14) or ("" if number else order.text(7))
    key = "observation", number, test.item if test else "", result.text(4), instance
    if test is None or status in _EMPTY_STATUSES:
        reason = _EMPTY_STATUSES.get(status, "no code")
        return Fact("observation", [], time, key, bool(number), reason, 0)

    flags = [result.text(8, 1, n + 1) for n in range(result.repetitions(8))]
    values: list[Term | bool | None] = [None]
    is_coded = result.text(2) in _CODED_TYPES
    if is_coded:
        repetitions = range(1, 1 + min(result.repetitions(5), MOST_FINDINGS))
        values = [_coded_value(result, n) for n in repetitions] or values
    side = range_in(result.text(7), result.text(6)).side_of(_amount(result))
    findings = list(filter(None, (finding_of(test, value, flags, side) for value in values)))
    why_none = _UNDOING_STATUSES.get(status) or (None if findings else "not flagged")
    may_have_shrunk = is_coded and (status == "C" or status in _UNDOING_STATUSES)
    held = MOST_FINDINGS if may_have_shrunk else 1
    return Fact("observation", findings, time, key, bool(number), why_none, held)


def _amount(result: Segment) -> Amount | None:
    """Laboratories send a value such as ">500" as text. A ratio or a span is no amount."""
    if result.text(2) == "SN":
        is_single = not (result.text(5, 3) or result.text(5, 4))
        return amount_in(result.text(5, 1) + result.text(5, 2)) if is_single else None
    return amount_in(result.text(5)) if result.text(2) in ("NM", "ST") else None


def _coded_value(result: Segment, repetition: int) -> Term | bool | None:
    if result.text(5, 3, repetition) == _YES_OR_NO:
        return result.text(5, 1, repetition) == "Y"
    return _term(result, 5, repetition)


def _term(
    segment: Segment, field: int, repetition: int = 1, method: str = "", description: str = ""
) -> Term | None:
    """A coded field has a code, a text and a system, and then the same for an alternative."""
    code, name, system, other_code, other_name, other_system = (
        segment.text(field, component, repetition) for component in range(1, 7)
    )
    given = (system or method, code), (other_system, other_code)
    codings = [(_SYSTEMS.get(system.upper(), system), code) for system, code in given]
    return term_of(codings, name or other_name, name or other_name or description)
