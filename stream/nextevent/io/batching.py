"""Cuts a run of records into batches.

Order is kept. A batch is bounded in bytes as well as events, because it holds on to its records in
case one is rejected.
"""

from collections.abc import Iterable, Iterator

from nextevent.core.events import Batch, Decoded, Original

# Small enough that a batch's objects stay in the CPU's cache from reading to writing.
BATCH_EVENTS = 1024
_BATCH_BYTES = 8 * 2**20


def batched(records: Iterable[tuple[Decoded, Original]]) -> Iterator[Batch]:
    events: list[Decoded] = []
    originals: list[Original] = []
    held = 0
    for event, original in records:
        events.append(event)
        originals.append(original)
        held += len(original.data)
        if len(events) == BATCH_EVENTS or held > _BATCH_BYTES:
            yield Batch(events, originals.__getitem__)
            events = []
            originals = []
            held = 0
    if events:
        yield Batch(events, originals.__getitem__)
