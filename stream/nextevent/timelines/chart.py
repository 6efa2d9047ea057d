"""A patient as a question sees them, when their chart comes with it.

The chart's events are laid over the stored timeline, each at its own time, in a copy that is thrown
away. Where both have a source record, the chart's version stands: it is the fresher.
"""

import copy
from collections.abc import Iterable

from nextevent.core.events import ADDED, RETRACTED, Decoded
from nextevent.timelines.events import PatientEvent
from nextevent.timelines.patient import Patient
from nextevent.timelines.timeline import Occurrence, Progress, Timeline


def with_chart(subject: Patient, chart: Iterable[Decoded]) -> Patient:
    """Changes nothing of `subject`."""
    stored = subject.timeline
    occurrences = {each.record or each: each for each in stored or ()}
    for event in chart:
        if not isinstance(event, PatientEvent):
            continue
        if event.type == ADDED and event.item and event.time is not None:
            new = Occurrence(event.item, event.time, event.basket, event.record)
            occurrences[new.record or new] = new
        elif event.type == RETRACTED and event.record:
            occurrences.pop(event.record, None)
    seen = copy.copy(subject)
    progress = stored.progress if stored else Progress("")
    seen.timeline = Timeline(progress, {0: list(occurrences.values())})
    return seen
