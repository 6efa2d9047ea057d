"""What is stated of a patient apart from their events: death, leaving, birth and whereabouts.

Statements with times give the same result in any order of arrival.
"""

from nextevent.timelines.events import PatientEvent
from nextevent.timelines.patient import PatientBelongings
from nextevent.timelines.timeline import Progress

_MOST_ENDS = 100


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
        _move(progress, event.location, time)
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
        _move(progress, brought.location, brought.located_at)
    progress.birth_year = progress.birth_year or brought.birth_year


def _joined(ends: list[int], others: list[int]) -> list[int]:
    return sorted({*ends, *others})[-_MOST_ENDS:]


def _move(progress: Progress, location: str, time: int) -> None:
    if progress.located_at is None or time >= progress.located_at:
        progress.location = location
        progress.located_at = time
