"""What was on its way between partitions when a backup was cut.

A restored shard applies these before any new event, and deletes them in the same commit.
"""

from typing import Any

from msgspec import Struct

from nextevent.core.subjects.claim import Claim
from nextevent.core.subjects.handover import Handover
from nextevent.core.subjects.placing import placing_hash
from nextevent.state.codec import Codec

PREFIX = b"i"


class InFlight(Struct, array_like=True):
    """One of `event`, `handover` and `claim` is given. A claim has no subject."""

    subject: str
    event: Any = None
    """Of the domain's class."""
    arrival: int | None = None
    handover: Handover | None = None
    claim: Claim | None = None

    @property
    def place(self) -> int:
        addressed = self.claim or self.handover
        return addressed.place if addressed else placing_hash(self.subject)


IN_FLIGHT = Codec(InFlight)
