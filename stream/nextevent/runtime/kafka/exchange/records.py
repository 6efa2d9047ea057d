"""What partitions send each other: top rows, descriptions, merged subjects and claims.

Each partition publishes the top rows of the items that it counts, on a compacted topic that every
worker reads whole. These keys and encodings are stored in Kafka, so they must stay readable.
"""

from collections import defaultdict
from collections.abc import Iterable
from hashlib import blake2b

from nextevent.core.events import Listing
from nextevent.core.population.item_sums import SumTotals
from nextevent.core.population.view import PopulationView, PublishedRow
from nextevent.core.subjects.claim import Claim
from nextevent.core.subjects.merging import Handover
from nextevent.runtime.kafka.client.internals import Message, Record
from nextevent.runtime.kafka.client.outbox import OutgoingRecords
from nextevent.runtime.kafka.commits.checkpoint import Stamp
from nextevent.runtime.kafka.topics.topology import Topology
from nextevent.state.codec import CLAIM, LISTING, Codec
from nextevent.timelines.names.shared_names import Tally
from nextevent.timelines.names.tallies import TALLY, stored_key, stored_value

ROW_PREFIX = b"r"
BASKETS_PREFIX = b"m"
COMPLETE_PREFIX = b"c"
DESCRIPTION_PREFIX = b"n"
SUM_TOTALS_PREFIX = b"t"
LEARNED_PREFIX = b"w"
_CLAIM_KEY = b"claim"
_TALLY_PREFIX = DESCRIPTION_PREFIX + b"t"
ROW = Codec(PublishedRow)
NUMBER = Codec(int)
SUM_TOTALS = Codec(SumTotals)
HANDOVER = Codec(Handover)


def handover_records(
    handovers: Iterable[Handover | Claim], sender: int, clock: int, topology: Topology
) -> list[OutgoingRecords]:
    """Each merged subject's state, and each claim, goes to the partition that it is for."""
    messages: dict[int, list[Message]] = defaultdict(list)
    stamps: dict[int, list[Stamp]] = defaultdict(list)
    for each in handovers:
        number = each.place % topology.partitions
        if isinstance(each, Claim):
            messages[number].append((_CLAIM_KEY, CLAIM.encode(each)))
            stamps[number].append(Stamp(sender, clock, 0))
        else:
            messages[number].append((None, HANDOVER.encode(each)))
            stamps[number].append(Stamp(sender, clock, each.arrival or 0))
    return [
        OutgoingRecords(
            topology.names.handovers, number, held, [[stamp.header()] for stamp in stamps[number]]
        )
        for number, held in messages.items()
    ]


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
            last.history += piece.history
            last.carts += piece.carts
        else:
            handovers.append(piece)
    return handovers


def row_key(item: str) -> bytes:
    """A hash, because a key outlives its value."""
    return ROW_PREFIX + blake2b(item.encode(), digest_size=12).digest()


def description_records(changes: Iterable[Tally | Listing], topology: Topology) -> OutgoingRecords:
    """Tallies of wordings, and listings of formats 1 and 2. One that is empty is a tombstone.

    All go in one partition, so that every worker ends up with the same last word.
    """
    messages: list[Message] = []
    for each in changes:
        value = stored_value(each)
        if isinstance(each, Tally):
            messages.append((_TALLY_PREFIX + each.shard.to_bytes(4) + stored_key(each), value))
        else:
            messages.append((DESCRIPTION_PREFIX + row_key(each.item), value))
    return OutgoingRecords(topology.names.rows, 0, messages)


def decode_description(key: bytes, value: bytes | None) -> Tally | Listing | None:
    if value is None:
        return None
    return TALLY.decode(value) if key.startswith(_TALLY_PREFIX) else LISTING.decode(value)


def row_records(
    rows: list[PublishedRow],
    view: PopulationView,
    complete: int | None,
    number: int,
    topology: Topology,
) -> OutgoingRecords:
    """Top rows, with a tombstone for each that is now empty.

    `view` has this partition's part of the population's totals. `complete` are the statistics that
    are now complete in its rows, if that is news.
    """
    messages: list[Message] = [
        (row_key(row.item), ROW.encode(row) if row.support else None) for row in rows
    ]
    if rows:
        messages.append((BASKETS_PREFIX + number.to_bytes(4), NUMBER.encode(view.baskets)))
    if rows and view.item_sums.is_in_use:
        totals = SUM_TOTALS.encode(view.item_sums.totals)
        messages.append((SUM_TOTALS_PREFIX + number.to_bytes(4), totals))
    if complete is not None:
        messages.append((COMPLETE_PREFIX + number.to_bytes(4), NUMBER.encode(complete)))
    return OutgoingRecords(topology.names.rows, number, messages)
