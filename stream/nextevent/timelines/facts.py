"""What is stated of a patient apart from their events: death, leaving, birth and whereabouts.

Locations and ends give the same result in any order of arrival. Of two words on a death, and for
`left: false`, the last to arrive stands, unless they have versions.
"""

from nextevent.timelines.events import PatientEvent
from nextevent.timelines.patient import PatientBelongings
from nextevent.timelines.timeline import Progress

_MOST_ENDS = 100
_MOST_VISIT_ENDS = 8


def take(progress: Progress, event: PatientEvent, time: int) -> None:
    """`time` is the event's own, or else that of its arrival."""
    if event.deceased is not None:
        progress.is_dead = event.deceased
        # A source may restate a death without its date.
        if not event.deceased or event.own_time is not None:
            progress.died_at = event.own_time if event.deceased else None
    if event.left is not None:
        progress.left_at = _joined(progress.left_at, [time]) if event.left else []
    if event.location is not None:
        _move(progress, event.location, time, event.basket)
    progress.birth_year = event.birth_year or progress.birth_year


def join(progress: Progress, brought: PatientBelongings) -> None:
    """After a merge. Where both have a fact with no time, the patient's own stands."""
    if progress.sex == "unknown":
        progress.sex = brought.sex
    progress.is_dead |= brought.is_dead
    if progress.died_at is None:
        progress.died_at = brought.died_at
    progress.left_at = _joined(progress.left_at, brought.left_at)
    if brought.located_at is not None:
        visit = brought.located_by if brought.location else None
        _move(progress, brought.location, brought.located_at, visit)
    progress.birth_year = progress.birth_year or brought.birth_year


def _joined(ends: list[int], others: list[int]) -> list[int]:
    return sorted({*ends, *others})[-_MOST_ENDS:]


def _move(progress: Progress, location: str, time: int, visit: str | None) -> None:
    """The end of one visit, such as an emergency's, leaves a patient where another has put them."""
    ends = progress.visit_ends
    if visit and not location:
        ends[visit] = max(time, ends.get(visit, time))
        if len(ends) > _MOST_VISIT_ENDS:
            del ends[min(ends, key=ends.__getitem__)]
    elif progress.located_at is None or time >= progress.located_at:
        progress.location, progress.located_at, progress.located_by = location, time, visit
    own_ends = (end for ended, end in ends.items() if progress.located_by in (None, ended))
    if progress.located_at is not None and any(end >= progress.located_at for end in own_ends):
        progress.location = ""
