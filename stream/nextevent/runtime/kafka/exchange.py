"""What partitions send each other: count updates, top rows, descriptions and merged subjects.

The population's pair counts are sharded by a rule's left item. A closed basket goes, as a count
update, to the partitions that count its items. They publish each item's top row, its largest
counts, on a compacted topic that every worker reads whole. These keys and encodings are stored in
Kafka, so they must stay readable.
"""

from collections import defaultdict
from collections.abc import Iterable
from hashlib import blake2b

from nextevent.events import Listing
from nextevent.population.shard import partition_of_row
from nextevent.population.updates import CountUpdate
from nextevent.population.view import PublishedRow
from nextevent.runtime.kafka.checkpoint import Stamp
from nextevent.runtime.kafka.internals import Message, Record
from nextevent.runtime.kafka.outbox import OutgoingRecords
from nextevent.runtime.kafka.topics import Topology
from nextevent.state.codec import LISTING, Codec
from nextevent.subjects.merging import Handover
from nextevent.subjects.placing import home_partition

ROW_PREFIX = b"r"
BASKETS_PREFIX = b"m"
COMPLETE_PREFIX = b"c"
DESCRIPTION_PREFIX = b"n"
ROW = Codec(PublishedRow)
NUMBER = Codec(int)
HANDOVER = Codec(Handover)
_COUNT_UPDATES = Codec(list[CountUpdate])
# So many of the largest baskets still fit in a record.
_COUNT_UPDATES_PER_RECORD = 200


def count_update_records(
    updates: Iterable[CountUpdate], topology: Topology
) -> list[OutgoingRecords]:
    """Each update goes once to every partition that counts one of its left items."""
    bound_for: dict[int, list[CountUpdate]] = defaultdict(list)
    for update in updates:
        # One with no items is a notice for every partition.
        rows = {partition_of_row(item, topology.partitions) for item in update.left_items}
        for number in rows or range(topology.partitions):
            bound_for[number].append(update)
    return [
        OutgoingRecords(topology.names.learned, number, _as_messages(held))
        for number, held in bound_for.items()
    ]


def _as_messages(updates: list[CountUpdate]) -> list[Message]:
    starts = range(0, len(updates), _COUNT_UPDATES_PER_RECORD)
    return [
        (None, _COUNT_UPDATES.encode(updates[n : n + _COUNT_UPDATES_PER_RECORD])) for n in starts
    ]


def decode_count_updates(records: Iterable[Record]) -> list[CountUpdate]:
    return [update for record in records for update in _COUNT_UPDATES.decode(record.value)]


def handover_records(
    handovers: Iterable[Handover], sender: int, clock: int, topology: Topology
) -> list[OutgoingRecords]:
    """Each merged subject's state goes to the partition of the subject that it joins."""
    return [
        OutgoingRecords(
            topology.names.handovers,
            home_partition(each.into, topology.partitions),
            [(None, HANDOVER.encode(each))],
            [[Stamp(sender, clock, each.arrival or 0).header()]],
        )
        for each in handovers
    ]


def decode_handovers(records: Iterable[Record]) -> list[Handover]:
    """The pieces of a long history are joined again, since each costs as much as the whole."""
    handovers: list[Handover] = []
    for piece in (HANDOVER.decode(record.value) for record in records):
        last = handovers[-1] if handovers else None
        if last and piece.continues and last.into == piece.into:
            last.history += piece.history
        else:
            handovers.append(piece)
    return handovers


def row_key(item: str) -> bytes:
    """A hash, because a key outlives its value."""
    return ROW_PREFIX + blake2b(item.encode(), digest_size=12).digest()


def description_records(listings: Iterable[Listing], topology: Topology) -> OutgoingRecords:
    """All in one partition, so that every worker ends up with the same last word."""
    messages = [
        (DESCRIPTION_PREFIX + row_key(each.item), LISTING.encode(each)) for each in listings
    ]
    return OutgoingRecords(topology.names.rows, 0, messages)


def row_records(
    rows: list[PublishedRow], baskets: int, complete: int | None, number: int, topology: Topology
) -> OutgoingRecords:
    """Top rows, with a tombstone for each that is now empty.

    `baskets` is this partition's part of the population's total, and `complete` the statistics that
    are now complete in its rows, if that is news.
    """
    messages: list[Message] = [
        (row_key(row.item), ROW.encode(row) if row.support else None) for row in rows
    ]
    if rows:
        messages.append((BASKETS_PREFIX + number.to_bytes(4), NUMBER.encode(baskets)))
    if complete is not None:
        messages.append((COMPLETE_PREFIX + number.to_bytes(4), NUMBER.encode(complete)))
    return OutgoingRecords(topology.names.rows, number, messages)
