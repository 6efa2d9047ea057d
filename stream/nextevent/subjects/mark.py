"""What is left of a subject that was erased or merged: hashes and times, which name nobody.

A mark makes the removal stick. With it, these change nothing: an event whose id the subject had
sent, one timed no later than its last event, and backfill that is not timed after the removal.
Anything else starts a new subject, beside which the mark stays until it expires.

A mark also holds the ids of events that changed nothing for a subject that does not exist, so that
they change nothing when they come again either.
"""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Literal

from msgspec import Struct

from nextevent.events import ERASED, MERGED, Event

_HASH_BYTES = 8
# A subject can be erased again and again. Its mark keeps the ids of about so many lives.
_LIVES_KEPT = 4


def _hash(identifier: str) -> bytes:
    return blake2b(identifier.encode(), digest_size=_HASH_BYTES).digest()


def _latest(one: int | None, other: int | None) -> int | None:
    return other if one is None else one if other is None else max(one, other)


class Mark(Struct, array_like=True):
    """Stored as it stands: add fields at the end only, with defaults. Times are in milliseconds.

    An event's *time* is its own field. Its *arrival* is the timestamp of its Kafka record, if any.
    """

    placing_hash: int
    changed_at: int = 0
    """By our clock. The mark expires some time after this."""
    event_ids: bytes = b""
    """Hashes, end to end, oldest first."""
    closed_baskets: bytes = b""
    """Likewise: baskets whose close came before any add."""
    last_time: int | None = None
    removal_time: int | None = None
    """The time of the erasure or the merge, or our clock's if it had none."""
    erased_at: int | None = None
    """By our clock. None if the subject was only merged."""
    erasure_arrival: int | None = None
    reset_at: int | None = None
    """When `reset` carried it over. Records from before then are being read for the second time."""

    def why_ignored(
        self, event: Event, arrival: int | None
    ) -> Literal["repeated-id", "erased"] | None:
        if self.is_reread(arrival):
            if self.erased_at is None:
                return None  # The merge will come again, and must find the guest's baskets.
            if arrival is not None and arrival <= self.erased_at:
                return None if event.type == ERASED else "erased"
        # It was sent before the erasure, which overtook it by another partition.
        if arrival is not None and arrival < (self.erasure_arrival or 0):
            return "erased"
        if event.id is not None and _hash(event.id) in self.event_ids:
            return "repeated-id"
        if self.removal_time is None:
            return None
        limit = self.last_time
        if event.backfill or event.type in (ERASED, MERGED):
            if event.time is None:
                return "erased" if event.backfill else None
            limit = _latest(limit, self.removal_time)
        is_older = event.time is not None and limit is not None and event.time <= limit
        return "erased" if is_older else None

    def is_reread(self, arrival: int | None) -> bool:
        return self.reset_at is not None and arrival is not None and arrival <= self.reset_at

    def has_closed(self, basket_id: str) -> bool:
        return bool(self.closed_baskets) and _hash(basket_id) in self.closed_baskets

    def remember(self, event_ids: Iterable[str], closed_baskets: Iterable[str], most: int) -> None:
        kept = _LIVES_KEPT * most * _HASH_BYTES
        self.event_ids = (self.event_ids + b"".join(map(_hash, event_ids)))[-kept:]
        self.closed_baskets = (self.closed_baskets + b"".join(map(_hash, closed_baskets)))[-kept:]

    def note_removal(
        self, event: Event, last_time: int | None, arrival: int | None, now: int
    ) -> None:
        """The subject, whose latest event was at `last_time`, has been erased or merged."""
        self.closed_baskets = b""
        self.last_time = _latest(self.last_time, last_time)
        self.removal_time = _latest(self.removal_time, now if event.time is None else event.time)
        if event.type == ERASED:
            self.erasure_arrival = _latest(self.erasure_arrival, arrival)
            if not (self.is_reread(arrival) and self.erased_at is not None):
                self.erased_at = now
