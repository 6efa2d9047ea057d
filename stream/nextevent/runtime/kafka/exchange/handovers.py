"""Merged subjects and claims, on their way to the partition of the subject that they are for.

Each record carries its sender's clock, so that a backup can tell what was in flight.
"""

from collections.abc import Iterable

from nextevent.core.subjects.claim import Claim
from nextevent.core.subjects.handover import Handover
from nextevent.runtime.kafka.client.batches import Record
from nextevent.runtime.kafka.client.sending import Outbox
from nextevent.runtime.kafka.commits.checkpoint import Stamp
from nextevent.runtime.kafka.topics.topology import Topology
from nextevent.state.codec import CLAIM, Codec

_CLAIM_KEY = b"claim"
HANDOVER = Codec(Handover)


def write_handovers(
    outbox: Outbox,
    handovers: Iterable[Handover | Claim],
    sender: int,
    clock: int,
    topology: Topology,
) -> None:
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
