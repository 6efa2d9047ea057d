"""What partitions send each other: top rows, side tables, merged subjects and claims.

Each partition publishes the top rows of the items that it counts, on a compacted topic that every
worker reads whole. These keys and encodings are stored in Kafka, so they must stay readable.
"""

from collections.abc import Iterable, Iterator

from nextevent.core.population.item_sums import SumTotals
from nextevent.core.population.view import PopulationView, PublishedRow
from nextevent.core.subjects.claim import Claim
from nextevent.core.subjects.handover import Handover
from nextevent.runtime.kafka.client.batches import Record
from nextevent.runtime.kafka.client.sending import Outbox
from nextevent.runtime.kafka.commits.checkpoint import Stamp
from nextevent.runtime.kafka.topics.topology import Topology
from nextevent.state.codec import CLAIM, ROWS, Codec, Writes, row_key

ROW_PREFIX = ROWS
BASKETS_PREFIX = b"m"
COMPLETE_PREFIX = b"c"
SIDE_TABLE_PREFIX = b"n"
SUM_TOTALS_PREFIX = b"t"
LEARNED_PREFIX = b"w"
_CLAIM_KEY = b"claim"
ROW = Codec(PublishedRow)
NUMBER = Codec(int)
SUM_TOTALS = Codec(SumTotals)
HANDOVER = Codec(Handover)


def write_handovers(
    outbox: Outbox,
    handovers: Iterable[Handover | Claim],
    sender: int,
    clock: int,
    topology: Topology,
) -> None:
    """Each merged subject's state, and each claim, goes to the partition that it is for."""
    for each in handovers:
        if isinstance(each, Claim):
            key, value, arrival = _CLAIM_KEY, CLAIM.encode(each), 0
        else:
            key, value, arrival = None, HANDOVER.encode(each), each.arrival or 0
        headers = [Stamp(sender, clock, arrival).header()]
        outbox.add_one(
            topology.names.handovers, each.place % topology.partitions, key, value, headers
        )


def decode_handovers(records: Iterable[Record]) -> list[Handover | Claim]:
    """The pieces of a long history are joined again, since each costs as much as the whole."""
    handovers: list[Handover | Claim] = []
    for record in records:
        if record.key == _CLAIM_KEY:
            handovers.append(CLAIM.decode(record.value))
            continue
        piece = HANDOVER.decode(record.value)
        last = handovers[-1] if handovers else None
        if isinstance(last, Handover) and piece.continues and last.into == piece.into:
            last.pieces += piece.pieces
            last.still_counted += piece.still_counted
        else:
            handovers.append(piece)
    return handovers


def write_side_table(outbox: Outbox, changes: Writes, topology: Topology) -> None:
    """All go in one partition, so that every worker ends up with the same last word."""
    records = ((SIDE_TABLE_PREFIX + key, value) for key, value in changes.items())
    outbox.add(topology.names.rows, 0, records)


def row_records(
    rows: list[PublishedRow], view: PopulationView, complete: int | None, number: int
) -> Iterator[tuple[bytes, bytes | None]]:
    """Top rows, with a tombstone for each that is now empty.

    `view` has this partition's part of the population's totals. `complete` are the statistics that
    are now complete in its rows, if that is news.
    """
    for row in rows:
        yield row_key(row.item), ROW.encode(row) if row.support else None
    if rows:
        yield BASKETS_PREFIX + number.to_bytes(4), NUMBER.encode(view.baskets)
    if rows and view.item_sums.is_in_use:
        yield SUM_TOTALS_PREFIX + number.to_bytes(4), SUM_TOTALS.encode(view.item_sums.totals)
    if complete is not None:
        yield COMPLETE_PREFIX + number.to_bytes(4), NUMBER.encode(complete)
