"""What an ADT message's trigger and PV1 say on a timeline: contacts, and where the patient is.

A visit has up to three contacts: a registration, an admission and a discharge. Each is a record
of its own, since an emergency may become an admission, and a discharge alone may be cancelled.
"""

from collections.abc import Iterator
from typing import NamedTuple

from nextevent.settings.values import DAY
from nextevent.timelines.sources import follow_up
from nextevent.timelines.sources.findings import Term
from nextevent.timelines.sources.follow_up import DISCHARGE, EMERGENCY, INPATIENT, NOWHERE
from nextevent.timelines.sources.hl7v2.messages import Segment

_ADMIT, _TRANSFER, _DISCHARGE, _REGISTER = "A01", "A02", "A03", "A04"
_TO_INPATIENT, _TO_OUTPATIENT, _SWAP = "A06", "A07", "A17"
_CANCEL_ADMIT, _CANCEL_TRANSFER, _CANCEL_DISCHARGE, _DELETE_VISIT = "A11", "A12", "A13", "A23"
# PV1-2, from table 0004.
_KINDS = {
    "I": INPATIENT,
    "E": EMERGENCY,
    **dict.fromkeys(("O", "R"), follow_up.OUTPATIENT),
    **dict.fromkeys(("C", "N", "U"), follow_up.OTHER_CONTACT),
}
_PRE_ADMITTED = "P"
_DATE_LENGTH = len("20260301")


class Contact(NamedTuple):
    stage: str
    """Which of the visit's three it is."""
    kind: Term | None
    """None takes it back."""
    time: int | None


def contacts_in(trigger: str, visit: Segment, happened: int | None) -> Iterator[Contact]:
    """Raises `UnusableError` for a time that cannot be read."""
    # For obstetrics, a hospital's own class, or none, the trigger tells.
    kind = _KINDS.get(visit.text(2))
    if trigger in (_ADMIT, _REGISTER) and visit.text(2) != _PRE_ADMITTED:
        kind = kind or (INPATIENT if trigger == _ADMIT else follow_up.OTHER_CONTACT)
        stage = "admission" if kind == INPATIENT else "registration"
        yield Contact(stage, kind, visit.time(44) if visit.text(44) else happened)
    elif trigger == _TO_INPATIENT:
        # PV1-44 may still be the arrival at the emergency department.
        yield Contact("admission", INPATIENT, happened)
    elif trigger == _TO_OUTPATIENT:
        yield Contact("discharge", DISCHARGE, happened)
    elif trigger == _DISCHARGE and kind in (INPATIENT, None):
        yield Contact("discharge", DISCHARGE, discharge_time(visit, happened))
    elif trigger == _CANCEL_DISCHARGE:
        yield Contact("discharge", None, happened)
    elif trigger in (_CANCEL_ADMIT, _DELETE_VISIT):
        yield from (Contact(each, None, happened) for each in ("registration", "admission"))


def discharge_time(visit: Segment, happened: int | None) -> int | None:
    """PV1-45, or else the time of the message's event."""
    given = end_in(visit, 45, happened)
    return happened if given is None else given


def end_in(segment: Segment, field: int, reported: int | None) -> int | None:
    """A date alone includes its day. But it was over by the time that it was `reported`."""
    given = segment.time(field)
    if given is None or reported is None:
        return given
    is_a_date = len(segment.text(field)) <= _DATE_LENGTH
    return min(given + is_a_date * (DAY - 1), max(given, reported))


def visit_of(place: str, visit: Segment) -> str | None:
    """For `follow_up.located`. Without a number, a visit is known by its class."""
    is_discharge = place == NOWHERE and _KINDS.get(visit.text(2)) in (INPATIENT, None)
    return None if is_discharge else visit.text(19) or visit.text(2) or None


def whereabouts(trigger: str, visit: Segment) -> str | None:
    """The point of care at which the message leaves the patient, if it moves them."""
    if trigger in (_DISCHARGE, _CANCEL_ADMIT):
        return NOWHERE
    moves = _ADMIT, _TRANSFER, _TO_INPATIENT, _TO_OUTPATIENT, _SWAP
    # Outpatients are seldom discharged, so they would stay in their clinic for ever.
    is_arrival = trigger == _REGISTER and _KINDS.get(visit.text(2)) in (EMERGENCY, INPATIENT)
    is_move = is_arrival or trigger in (*moves, _CANCEL_TRANSFER, _CANCEL_DISCHARGE)
    return (visit.text(3) or None) if is_move and visit.text(2) != _PRE_ADMITTED else None
