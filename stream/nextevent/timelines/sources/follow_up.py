"""What the standards share about following a patient: contacts, places, and the end of follow-up.

A contact is the same item whichever standard reports it. An end is given only if it has happened,
so a placeholder such as 2099-12-31 never becomes one.
"""

from nextevent.core.arrival import MOST_AHEAD, wall_clock
from nextevent.core.events import DESCRIBED
from nextevent.io.format import Fields
from nextevent.settings.values import DAY
from nextevent.timelines.sources.findings import Term

INPATIENT = Term("encounter:inpatient", "Inpatient admission")
EMERGENCY = Term("encounter:emergency", "Emergency visit")
OUTPATIENT = Term("encounter:outpatient", "Outpatient visit")
OTHER_CONTACT = Term("encounter:other", "Other contact")
DISCHARGE = Term("encounter:discharge", "Discharge")
NOWHERE = ""

_LONGEST_STAY = 50 * 365 * DAY


def end_of(start: int | None, end: int | None, is_a_date: bool) -> int | None:
    """When a period ended. None if it is still open, or if its end is no true date.

    An end that `is_a_date` includes its day, so what happened on that day comes before it.
    """
    if end is None:
        return None
    if is_a_date:
        end += DAY - 1
    latest = wall_clock() + MOST_AHEAD
    # De-identified records are often shifted into the future, but then their starts are too.
    if start is not None and start > latest:
        latest = start + _LONGEST_STAY
    return end if (start is None or start <= end) and end <= latest else None


def left(patient: object, time: int) -> Fields:
    return {"type": DESCRIBED, "subject": patient, "left": True, "time": time}


def located(patient: str, location: str, time: int, visit: str | None) -> Fields:
    """With a visit, `NOWHERE` ends only that visit's places. Give none for a discharge."""
    event = {"type": DESCRIBED, "subject": patient, "basket": visit}
    return event | {"location": location, "time": time}
