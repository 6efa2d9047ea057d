"""Cuts a run of records into batches.

Order is kept. A batch is bounded in bytes as well as events, because it holds on to its records in
case one is rejected.
"""

from collections.abc import Iterable, Iterator

from nextevent.core.events import Batch, Decoded, Event, Original

# Small enough that a batch's objects stay in the CPU's cache from reading to writing.
BATCH_EVENTS = 1024
_BATCH_BYTES = 8 * 2**20

Records = Iterable[tuple[Decoded, Original]]
"""Events, refusals and skips, each with the record to show if it is rejected."""


def batched(records: Records, keeps_times_whole: bool = False) -> Iterator[Batch]:
    """With `keeps_times_whole`, a full batch goes on until the time of its last event ends."""
    events: list[Decoded] = []
    originals: list[Original] = []
    held = 0
    for event, original in records:
        is_full = len(events) >= BATCH_EVENTS or held > _BATCH_BYTES
        if is_full and not (keeps_times_whole and _are_simultaneous(events[-1], event)):
            yield Batch(events, originals.__getitem__)
            events, originals, held = [], [], 0
        events.append(event)
        originals.append(original)
        held += len(original.data)
    if events:
        yield Batch(events, originals.__getitem__)


def _are_simultaneous(a: Decoded, b: Decoded) -> bool:
    return isinstance(a, Event) and isinstance(b, Event) and a.time is not None and a.time == b.time
