"""What was on its way between partitions when a backup was cut.

A restored shard applies these before any new event, and deletes them in the same commit.
"""

from msgspec import Struct

from nextevent.events import Event
from nextevent.state.codec import Codec
from nextevent.subjects.merging import Handover

PREFIX = b"i"


class InFlight(Struct, array_like=True):
    """One of `event` and `handover` is given."""

    subject: str
    event: Event | None = None
    arrival: int | None = None
    handover: Handover | None = None


IN_FLIGHT = Codec(InFlight)
