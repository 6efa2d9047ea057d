"""A snapshot as native events, which `replay` and `publish` load, and any program can read.

Loading them gives the same histories and open baskets. They come in order of time, as far as each
subject's own order allows, so that a replay of them is a fair test of a model. The sorting is done
on disk. Marks name nobody, and so cannot be exported: only a backup keeps erasures in force.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain, count

from nextevent.core.events import Event
from nextevent.core.subjects.handover import typed
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.runtime.backups.snapshot import SCRATCH_MEMORY, Snapshot
from nextevent.state import codec, inbox
from nextevent.state.codec import Writes
from nextevent.state.store import Store, StoreMemory
from nextevent.state.subjects import subjects_in
from nextevent.temporary import temporary_folder

_SORTED_AT_ONCE = 4096
_EARLIEST = -(2**62)
_LATEST = 2**62


def exported_lines(snapshot: Snapshot, report: Callable[[int], None]) -> Iterator[bytes]:
    """Blocks of JSON Lines. `report` gets the number of subjects read so far."""
    with (
        temporary_folder() as folder,
        closing(Store(folder, StoreMemory(SCRATCH_MEMORY), durable=False)) as sorter,
    ):
        writes: Writes = {}
        serials = count()
        for done, groups in enumerate(_event_groups(snapshot)):
            for time, events in groups:
                writes[(time - _EARLIEST).to_bytes(8) + next(serials).to_bytes(8)] = _lines(events)
            if len(writes) >= _SORTED_AT_ONCE:
                sorter.write(writes)
                writes = {}
                report(done)
        sorter.write(writes)
        yield from (lines for _, lines in sorter.scan())


def _lines(events: Iterable[Event]) -> bytes:
    return b"".join(event.as_json() + b"\n" for event in events)


def _event_groups(snapshot: Snapshot) -> Iterator[Iterable[tuple[int, list[Event]]]]:
    """For each subject: its events in groups that stay together, each with the time to sort by."""
    described = chain.from_iterable(shard.scan(codec.DESCRIPTIONS) for shard in snapshot.shards)
    listings = {each.item: each for each in (codec.LISTING.decode(v) for _, v in described)}
    domain = snapshot.domain
    vocabulary = Vocabulary()
    for shard in snapshot.shards:
        for subject in subjects_in(shard, domain, vocabulary):
            yield _never_backwards(subject.belongings().as_events(subject.id, "", listings))
    for key, value in snapshot.shared.scan(inbox.PREFIX):
        in_flight = inbox.IN_FLIGHT.decode(value)
        if handover := in_flight.handover:
            # The subject that it joins may have used the same ids, and a repeat would be ignored.
            suffix = f"~merged-{codec.key_number(key)}"
            for piece in map(domain.belongings_in, handover.pieces):
                yield ((_LATEST, each) for each in piece.as_events(handover.into, suffix, listings))
        elif in_flight.event:
            yield [(_LATEST, [typed(in_flight.event, domain.event)])]


def _never_backwards(groups: Iterable[list[Event]]) -> Iterator[tuple[int, list[Event]]]:
    time = _EARLIEST
    for events in filter(None, groups):
        time = max(time, _EARLIEST if events[0].time is None else events[0].time)
        yield time, events
