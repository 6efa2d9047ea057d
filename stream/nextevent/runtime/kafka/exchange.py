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
from nextevent.runtime.kafka.internals import Message, Record
from nextevent.runtime.kafka.outbox import OutgoingRecords, merge_by_partition
from nextevent.runtime.kafka.topics import Topology, home_partition
from nextevent.state.codec import LISTING, Codec
from nextevent.subjects.merging import Handover

ROW_PREFIX = b"r"
BASKETS_PREFIX = b"m"
DESCRIPTION_PREFIX = b"n"
ROW = Codec(PublishedRow)
BASKETS = Codec(int)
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
        for number in {partition_of_row(item, topology.partitions) for item in update.left_items}:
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


def handover_records(handovers: Iterable[Handover], topology: Topology) -> list[OutgoingRecords]:
    """Each merged subject's state goes to the partition of the subject that it joins."""
    topic = topology.names.handovers
    partitions = topology.partitions
    return merge_by_partition(
        OutgoingRecords(
            topic, home_partition(each.into, partitions), [(None, HANDOVER.encode(each))]
        )
        for each in handovers
    )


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
    rows: list[PublishedRow], baskets: int, number: int, topology: Topology
) -> OutgoingRecords:
    """Top rows, with a tombstone for each that is now empty. Nothing if there are no rows.

    `baskets` is this partition's part of the population's total.
    """
    messages: list[Message] = [
        (row_key(row.item), ROW.encode(row) if row.support else None) for row in rows
    ]
    total = BASKETS_PREFIX + number.to_bytes(4), BASKETS.encode(baskets)
    return OutgoingRecords(topology.names.rows, number, [*messages, total] if rows else [])
