"""Which identifier of an HL7 v2 message is the patient's, and which one a merge joins to it.

A number means a patient only within its type and its assigning authority. Subjects are known by
the number alone, so a merge is followed only if the prior number is of the subject's own kind.
Otherwise an old insurance number could take the record of whoever has it as a record number.
"""

from typing import NamedTuple

from nextevent.io.feeds.fields import UnusableError, lacking
from nextevent.timelines.sources.hl7v2.messages import Segment

# From table 0203: accounts, visits, and numbers from outside the hospital.
_NOT_RECORD_NUMBERS = "AN", "VN", "SS", "DL", "PPN", "MA", "MC", "MB", "SN"


class Identifier(NamedTuple):
    number: str
    kind: tuple[str, str, str]
    """Its type, and its authority's name and universal id. Any of them may be empty."""

    def may_be_like(self, other: "Identifier") -> bool:
        return all(a == b or not (a and b) for a, b in zip(self.kind, other.kind, strict=True))


def patient_in(person: Segment) -> str:
    """From a PID. Empty if it names nobody."""
    own = _chosen(_identifiers(person, 3) or _identifiers(person, 2))
    return _number_of(own, person) if own else ""


def prior_patient(person: Segment, merge: Segment, is_of_person: bool) -> str | None:
    """Who is merged into `patient_in(person)`. None if only another identifier has changed.

    MRG-1 is the prior PID-3, and MRG-4 the prior PID-2. An event that `is_of_person` joins only the
    second pair. Raises `UnusableError`.
    """
    if not (_identifiers(merge, 1) or _identifiers(merge, 4)):
        raise lacking("prior identifier in MRG-1")
    if current := _identifiers(person, 3):
        priors = [] if is_of_person else _identifiers(merge, 1)
    else:
        current, priors = _identifiers(person, 2), _identifiers(merge, 4)
    own = _chosen(current)
    if own is None or own.kind[0] in _NOT_RECORD_NUMBERS:
        return None
    priors = [p for p in priors if p.may_be_like(own) and p.kind[0] not in _NOT_RECORD_NUMBERS]
    rivals = {each.kind: each for each in current if each.kind != own.kind}
    priors = [each for each in priors if each.kind not in rivals]
    prior = next((each for each in priors if each.kind == own.kind), _chosen(priors))
    if prior and prior.kind != own.kind and any(map(prior.may_be_like, rivals.values())):
        raise UnusableError(
            "MRG-1 could be the prior of several identifiers in PID-3. Give its type and authority."
        )
    return _number_of(prior, merge) if prior else None


def undecodable(segment: Segment) -> UnusableError:
    """Stray bytes in a name do no harm, but in an identifier they could make two things one."""
    return UnusableError(
        f"{segment.name} has an identifier that is not UTF-8. Name its character set in MSH-18."
    )


def _identifiers(segment: Segment, field: int) -> list[Identifier]:
    return [
        Identifier(
            number,
            (segment.text(field, 5, n), segment.text(field, 4, n), segment.text(field, 4, n, 2)),
        )
        for n in range(1, 1 + segment.repetitions(field))
        if (number := segment.text(field, 1, n))
    ]


def _chosen(given: list[Identifier]) -> Identifier | None:
    """The medical record number, or else the first."""
    return next((each for each in given if each.kind[0] == "MR"), given[0] if given else None)


def _number_of(identifier: Identifier, segment: Segment) -> str:
    if "\ufffd" in identifier.number:
        raise undecodable(segment)
    return identifier.number
