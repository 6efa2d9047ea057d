"""`nextevent demo --profile clinical`: replay the synthetic patients, and show one timeline.

The patient is picked for its hits, so the accuracy over all patients is printed beside it. The
output always says that the data is made up.
"""

from collections import defaultdict
from itertools import pairwise, zip_longest

from nextevent import samples
from nextevent.core.records import Recommendations
from nextevent.display.accuracy import show_summary
from nextevent.display.reasons import show_step
from nextevent.display.terminal import console
from nextevent.io.files import InputFile
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings import Settings
from nextevent.timelines.events import PatientEvent
from nextevent.timelines.records import Recommendation

_LENGTHS = range(3, 6)
_ListedEvents = list[tuple[PatientEvent, Recommendations[Recommendation]]]
"""One patient's events, each with the list that followed it."""


def walk_through_a_timeline(settings: Settings) -> None:
    screen = console()
    events = defaultdict(list)
    lists = defaultdict(list)
    screen.print("Replaying SYNTHETIC patients. Their pathways and rates are made up.")
    with Embedded(settings) as runtime:
        for batch in InputFile(samples.PATIENTS, settings.inputs).batches(lambda _: None):
            for event in batch.events:
                if isinstance(event, PatientEvent) and event.item:
                    events[event.subject].append(event)
            for record in runtime.process(batch).decoded().recommendations:
                lists[record.subject].append(record)
        summary = runtime.shard.summary()
    timelines = [
        list(zip(own, lists[patient], strict=True))
        for patient, own in events.items()
        if len(own) == len(lists[patient]) and len(own) in _LENGTHS
    ]
    timeline = max(timelines, key=_foretold)
    screen.print(f"\nPatient {timeline[0][0].subject}, picked for its hits.", style="bold")
    later = [event.item for event, _ in timeline[1:]]
    for (event, record), coming in zip_longest(timeline, later):
        show_step(event.name or event.item or "", record, coming, "likely next")
    screen.print("\nOver all patients, each event scored before it was learned:", style="bold")
    show_summary(summary, runtime.engine.domain.words)
    screen.print("Now try your own export: nextevent replay fhir-folder --profile clinical")


def _foretold(timeline: _ListedEvents) -> float:
    """The summed scores of the rules that listed the very next event."""
    return sum(
        entry.score
        for (_, record), (event, _) in pairwise(timeline)
        for entry in record.items
        if entry.item == event.item and entry.because.if_
    )
