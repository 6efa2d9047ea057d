"""The patients of one shard who must be visited when a time has passed, earliest first.

It is stored as keys of a time and a patient's hash. Memory holds only the earliest, and those that
are not yet stored. An entry may be out of date or come twice, so a visit must do no harm.
"""

from heapq import heapify, heappop, heappush

from nextevent.core.subjects.placing import identity_hash
from nextevent.state import codec
from nextevent.state.codec import Writes
from nextevent.state.store import Store

_PAGE = 1024
_MOST_HELD = 2**16
_TIME_BYTES = 8
_PRESENT = codec.encode(True)


class Agenda:
    def __init__(self, store: Store, prefix: bytes) -> None:
        self._store = store
        self._prefix = prefix
        self._writes: Writes = {}
        self._held: list[tuple[bytes, str]] = []
        """A heap of keys, each with the patient's id if that is at hand."""
        self._unread: bytes | None = prefix
        """Every earlier key is held. None if all are."""

    def put(self, time: int, subject_id: str) -> None:
        key = self._start_of(time) + identity_hash(subject_id)
        self._writes[key] = _PRESENT
        heappush(self._held, (key, subject_id))

    def drop(self, time: int, subject_id: str) -> None:
        self._writes[self._start_of(time) + identity_hash(subject_id)] = None

    def is_due(self, time: int | None) -> bool:
        """It may block on the disk."""
        while self._unread and not (self._held and self._held[0][0] < self._unread):
            found, self._unread = self._store.page(self._prefix, self._unread, _PAGE)
            for key, _ in found:
                if key not in self._writes:
                    heappush(self._held, (key, ""))
        return time is not None and bool(self._held) and self._held[0][0] < self._start_of(time + 1)

    def take(self) -> tuple[bytes, str]:
        """The earliest patient's hash and perhaps their id, once `is_due` has said that one is."""
        key, subject_id = heappop(self._held)
        self._writes[key] = None
        return key[len(self._prefix) + _TIME_BYTES :], subject_id

    def take_writes(self) -> Writes:
        writes, self._writes = self._writes, {}
        if len(self._held) > _MOST_HELD:
            self._held = [each for each in self._held if writes.get(each[0])]
            heapify(self._held)
            self._unread = self._prefix
        return writes

    def _start_of(self, time: int) -> bytes:
        return self._prefix + (time + 2**63).to_bytes(_TIME_BYTES)
