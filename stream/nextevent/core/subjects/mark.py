"""What is left of a subject that was erased or merged: hashes and times, which name nobody.

A mark makes the removal stick. After an erasure, only an event that is known to be later starts a
new subject. After a merge, an event from before it belongs to the subject that was joined. An
erasure itself is ignored only if it is the very same one again, so no date and no id can stop it.

A mark also holds the ids of events that changed nothing for a subject that does not exist, so that
they change nothing when they come again either.
"""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from nextevent.core.arrival import MOST_AHEAD, latest, latest_possible, possible
from nextevent.core.events import Event
from nextevent.core.subjects.placing import identity_hash, placing_hash
from nextevent.settings.values import DAY

_HASH_BYTES = 8
# A subject can be removed again and again. Its mark keeps what it needs of about so many lives.
_LIVES_KEPT = 4
_ERASURES_KEPT = 100
_ERASED_BASKETS_KEPT = 4096
_YEAR = 365 * DAY


def _hashes(identifiers: Iterable[str]) -> bytes:
    return b"".join(
        blake2b(each.encode(), digest_size=_HASH_BYTES).digest() for each in identifiers
    )


def _holds(hashes: bytes, identifier: str | None) -> bool:
    return bool(hashes) and identifier is not None and _hashes([identifier]) in hashes


def _fingerprint(erasure: Event) -> str | None:
    """What tells an erasure that is delivered again from a new one, if anything does."""
    if erasure.id is None and erasure.own_time is None:
        return None
    return f"erasure\0{erasure.id}\0{erasure.own_time}"


class Merge(Struct, array_like=True):
    """Where one life of the subject went. Stored as it stands: add fields at the end only."""

    identity: bytes
    place: int
    """These two hashes find the subject that it joined."""
    time: int
    """Events up to this time are of that life."""
    made_at: int
    """By our clock."""
    baskets: bytes
    """Hashes of the ids of the baskets that went there, end to end."""

    def has_moved(self, basket_id: str | None) -> bool:
        return _holds(self.baskets, basket_id)

    def note_moved(self, basket_id: str) -> None:
        if not self.has_moved(basket_id):
            self.baskets += _hashes([basket_id])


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
    """That of the erased subject's latest event."""
    erasure_time: int | None = None
    """The erasure's own, or our clock's if it had none.

    With no `erased_at`, it is that of a merge into a subject that is not known.
    """
    erased_at: int | None = None
    """By our clock. None if the subject was only merged."""
    erasure_arrival: int | None = None
    reset_at: int | None = None
    """When `reset` carried it over. Records from before then are being read for the second time."""
    was_erased_in_a_file: bool = False
    """If so, an undated event that follows in a file is taken to be later."""
    merges: list[Merge] = []
    """Since the last erasure, oldest first."""
    erasures: bytes = b""
    """Hashes of the latest, to know one that is delivered again."""
    was_only_idle: bool = False
    """Whether nobody asked for the erasure: it was by `--forget-after`."""
    erased_baskets: bytes = b""
    """Hashes of their ids, by which a retry that has no time and no id of its own is known."""

    def has_expired(self, now: int, lifetime: int | None) -> bool:
        """With no `lifetime`, an erasure that was asked for holds for good."""
        if lifetime is None and self.erased_at is not None and not self.was_only_idle:
            return False
        return now - self.changed_at > (lifetime or _YEAR)

    @property
    def is_of_a_removal(self) -> bool:
        return self.erasure_time is not None or bool(self.merges)

    @property
    def removed_at(self) -> int:
        """By our clock: when the subject was last erased or merged, or else 0."""
        return max([self.erased_at or 0, *(merge.made_at for merge in self.merges)])

    def has_erased(self, merge: Merge) -> bool:
        """Whether what that merge brought to this subject has been erased with it."""
        if self.erased_at is None:
            return False
        return self.erased_at > merge.made_at or self._erased_up_to() >= merge.time

    def for_an_older_state(self, lost_by: Merge | None) -> "Mark":
        """Only the erasure, or else the merge by which it was erased as part of another subject.

        That state has yet to get the events of any later life, so their ids must not be known.
        """
        has_later_life = bool(self.merges) and self.merges[-1] is not lost_by
        mark = replace(self, merges=[], event_ids=b"" if has_later_life else self.event_ids)
        if lost_by:
            mark.erasure_time = lost_by.time
            mark.erased_at = lost_by.made_at
        return mark

    def why_ignored(
        self, event: Event, arrival: int | None, now: int
    ) -> Literal["repeated-id", "erased"] | None:
        """For any event but an erasure."""
        if self._is_reread(arrival):
            if self.erased_at is None:
                return None  # The merge will come again, and must find the guest's baskets.
            if arrival is not None and arrival <= self.erased_at:
                return "erased"
        if self.has_seen(event.id):
            return "repeated-id"
        return "erased" if self.may_precede_erasure(event, arrival, now) else None

    def may_precede_erasure(self, event: Event, arrival: int | None, now: int) -> bool:
        # It was sent before the erasure, which overtook it by another partition.
        if arrival is not None and arrival < (self.erasure_arrival or 0):
            return True
        if self.erasure_time is None:
            return False
        if event.own_time is None:
            if _holds(self.erased_baskets, event.basket):
                return True
            return event.backfill or not (event.is_live or self.was_erased_in_a_file)
        # A date that is shifted into the future says nothing about what came first.
        return not self._erased_up_to() < event.own_time <= now + MOST_AHEAD

    def has_obeyed(self, erasure: Event, arrival: int | None) -> bool:
        """Whether this very erasure has come before."""
        return not self._is_reread(arrival) and _holds(self.erasures, _fingerprint(erasure))

    def merge_after(self, event: Event, arrival: int | None) -> Merge | None:
        """The merge that the event should have come before, if it is late."""
        if not self.merges or self._is_reread(arrival):
            return None
        if event.own_time is None:
            moved = (merge for merge in self.merges if merge.has_moved(event.basket))
            return next(moved, self.merges[0] if event.backfill else None)
        return next((merge for merge in self.merges if event.own_time <= merge.time), None)

    def has_seen(self, event_id: str | None) -> bool:
        return _holds(self.event_ids, event_id)

    def has_closed(self, basket_id: str) -> bool:
        return _holds(self.closed_baskets, basket_id)

    def remember(self, event_ids: Iterable[str], closed_baskets: Iterable[str], most: int) -> None:
        kept = _LIVES_KEPT * most * _HASH_BYTES
        self.event_ids = (self.event_ids + _hashes(event_ids))[-kept:]
        self.closed_baskets = (self.closed_baskets + _hashes(closed_baskets))[-kept:]

    def note_erasure(
        self, event: Event, last_time: int | None, arrival: int | None, now: int
    ) -> None:
        """The subject's latest event was at `last_time`."""
        earlier = None if self.erasure_time is None else self._erased_up_to()
        self.last_time = latest(earlier, last_time, *(merge.time for merge in self.merges))
        self.erasure_time = now if event.time is None else possible(event.time, now)
        self.erasure_arrival = latest(self.erasure_arrival, arrival)
        if not (self._is_reread(arrival) and self.erased_at is not None):
            self.erased_at = now
        self.was_erased_in_a_file = not event.is_live
        self.erasures += _hashes(filter(None, [_fingerprint(event)]))
        self.erasures = self.erasures[-_ERASURES_KEPT * _HASH_BYTES :]
        self.erased_baskets += b"".join(merge.baskets for merge in self.merges)
        self.closed_baskets = b""
        self.merges = []

    def note_erased_baskets(self, basket_ids: Iterable[str]) -> None:
        kept = _ERASED_BASKETS_KEPT * _HASH_BYTES
        self.erased_baskets = (self.erased_baskets + _hashes(basket_ids))[-kept:]

    def note_merge(
        self, event: Event, last_time: int | None, basket_ids: Iterable[str], now: int
    ) -> None:
        """The subject, which had these baskets, has joined `event.into`."""
        assert event.into
        time = latest(last_time, now if event.time is None else possible(event.time, now)) or 0
        merge = Merge(
            identity_hash(event.into), placing_hash(event.into), time, now, _hashes(basket_ids)
        )
        self.merges = [*self.merges, merge][-_LIVES_KEPT:]
        self.closed_baskets = b""

    def _is_reread(self, arrival: int | None) -> bool:
        return self.reset_at is not None and arrival is not None and arrival <= self.reset_at

    def _erased_up_to(self) -> int:
        """A date far in the future is not believed: it would switch the id off for decades."""
        removed_at = self.erased_at or self.changed_at
        assert self.erasure_time is not None
        erasure_time = possible(self.erasure_time, removed_at)
        return latest_possible(self.last_time, erasure_time, removed_at) or 0
