"""A snapshot as native events, which `replay` and `publish` load, and any program can read.

Loading them gives the same histories and open baskets. They come in order of time, as far as each
subject's own order allows, so that a replay of them is a fair test of a model. The sorting is done
on disk. Marks name nobody, and so cannot be exported: only a backup keeps erasures in force.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from itertools import chain, count
from typing import Any

from msgspec import convert
from msgspec.structs import replace

from nextevent.core.events import ADDED, CLOSED, DESCRIBED, Event, Listing
from nextevent.core.subjects.merging import Handover, handover_of
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.runtime.backups.snapshot import SCRATCH_MEMORY, Snapshot
from nextevent.state import codec, inbox
from nextevent.state.codec import Writes
from nextevent.state.store import Store, StoreMemory
from nextevent.temporary import temporary_folder
from nextevent.timelines.events import PatientEvent
from nextevent.timelines.names.shared_names import harmless
from nextevent.visits.events import VisitEvent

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
    vocabulary = Vocabulary()
    for shard in snapshot.shards:
        for subject in codec.subjects_in(shard.scan(codec.SUBJECTS), shard.get, vocabulary):
            yield _never_backwards(_events_of(handover_of(subject, subject.id, None), listings))
    for key, value in snapshot.shared.scan(inbox.PREFIX):
        in_flight = inbox.IN_FLIGHT.decode(value)
        if in_flight.handover:
            groups = _events_of(_with_own_basket_ids(in_flight.handover, key), listings)
            yield [(_LATEST, events) for events in groups]
        elif in_flight.event:
            yield [(_LATEST, [convert(in_flight.event, VisitEvent)])]


def _with_own_basket_ids(handover: Handover, key: bytes) -> Handover:
    """The subject that it joins may have used the same ids, and a repeat would be ignored."""
    suffix = f"~merged-{codec.key_number(key)}"
    history = [replace(basket, id=basket.id + suffix) for basket in handover.history]
    return replace(
        handover, history=history, carts=[replace(c, id=c.id + suffix) for c in handover.carts]
    )


def _never_backwards(groups: Iterable[list[Event]]) -> Iterator[tuple[int, list[Event]]]:
    time = _EARLIEST
    for events in filter(None, groups):
        time = max(time, _EARLIEST if events[0].time is None else events[0].time)
        yield time, events


def _events_of(held: Handover, listings: Mapping[str, Listing]) -> Iterator[list[Event]]:
    subject = held.into
    own = {each.item: each for each in held.wordings}

    def add(item: str, basket: str | None, time: int | None) -> Any:
        listing = own.get(item) or harmless(listings.get(item) or Listing(item))
        return (PatientEvent if held.timeline else VisitEvent)(
            ADDED, subject, basket, item, time, name=listing.name, category=listing.category
        )

    for basket in held.history:
        adds = [add(item, basket.id, basket.opened) for item in basket.items]
        yield [*adds, Event(CLOSED, subject, basket.id, time=basket.closed, items=basket.items)]
    if held.sex != "unknown":
        yield [PatientEvent(DESCRIBED, subject, sex=held.sex)]
    for occurrence in held.timeline:
        event = add(occurrence.item, occurrence.basket, occurrence.time)
        yield [replace(event, record=occurrence.record, record_version=occurrence.version)]
    if held.is_dead:
        last_time = max((occurrence.time for occurrence in held.timeline), default=None)
        yield [PatientEvent(DESCRIBED, subject, time=last_time, deceased=True)]
    for cart in held.carts:
        # A closed basket is known again by its id. These need ids, or a second load doubles them.
        yield [
            replace(
                add(item, cart.id, cart.touched if place else cart.opened),
                quantity=quantity,
                store=cart.store,
                id=f"export-{cart.token}-{place}",
            )
            for place, (item, quantity) in enumerate(cart.quantities.items())
        ]
