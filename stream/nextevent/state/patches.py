"""What a worker stores for a small change, such as an add to a cart: a patch, not the subject.

All of a commit's patches share one record, which costs Kafka and RocksDB a fraction of two records
an event. Every few seconds the patched subjects are written whole and the records deleted, so a new
owner has few to apply. Patches are numbered, and a subject's head says from which number they are
still to be applied to it.

The same record holds the count updates that have not been sent yet, which go out twice a second.
"""

import time
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from nextevent.core.population.updates import CountUpdate
from nextevent.state.codec import Writes, key_number, numbered_key
from nextevent.state.compressed import CompressedCodec
from nextevent.state.store import Store

PREFIX = b"j"
_MOST_SECONDS = 10.0
_MOST_PATCHES = 50_000
_MOST_RECORD_BYTES = 900_000


class _Record(Struct, array_like=True, gc=False):
    first_number: int
    patches: list[Any]
    updates: list[CountUpdate]
    has_sent: bool
    """Whether the updates of the earlier records were sent in this commit."""


# Patches are much alike, so together they shrink to less than half.
_RECORD = CompressedCodec(_Record)


def _in_pieces(record: _Record) -> Iterator[bytes]:
    """Encoded. One that is too large for Kafka becomes several, which read as the whole would."""
    encoded = _RECORD.encode(record)
    patches = record.patches
    updates = record.updates
    half = (len(patches) + len(updates)) // 2
    if len(encoded) <= _MOST_RECORD_BYTES or not half:
        yield encoded
        return
    early = patches[:half]
    cut = half - len(early)
    yield from _in_pieces(_Record(record.first_number, early, updates[:cut], record.has_sent))
    later = _Record(record.first_number + len(early), patches[half:], updates[cut:], False)
    yield from _in_pieces(later)


class PatchLog:
    def __init__(self, store: Store) -> None:
        self.next_number = 1
        self.unsent_updates: list[CountUpdate] = []
        self._keys: list[int] = []
        """The numbers of the stored records."""
        self._stored: list[_Record] = []
        for key, value in store.scan(PREFIX):
            record = _RECORD.decode(value)
            self._keys.append(key_number(key))
            self._stored.append(record)
            self.next_number = record.first_number + len(record.patches)
            if record.has_sent:
                self.unsent_updates = []
            self.unsent_updates += record.updates
        self._new: list[Any] = []
        self._updates_stored = len(self.unsent_updates)
        self._has_sent = False
        self._first_held = self._stored[0].first_number if self._stored else self.next_number
        self._cleared_at = time.monotonic()

    def take_stored(self) -> Iterator[tuple[int, list[Any]]]:
        """The patches that the store held, in order, with their numbers."""
        for record in self._stored:
            yield from enumerate(record.patches, record.first_number)
        self._stored = []

    def add(self, patch: object) -> None:
        self._new.append(patch)
        self.next_number += 1

    def take_updates(self) -> list[CountUpdate]:
        """The caller must send them in the commit that stores the next writes."""
        updates = self.unsent_updates
        self.unsent_updates = []
        self._has_sent = self._has_sent or self._updates_stored > 0
        self._updates_stored = 0
        return updates

    @property
    def should_be_cleared(self) -> bool:
        held = self.next_number - self._first_held
        is_old = time.monotonic() - self._cleared_at > _MOST_SECONDS
        return held > _MOST_PATCHES or (is_old and (held > 0 or len(self._keys) > 1))

    def write(self, writes: Writes, clears: bool) -> None:
        """`clears` if every patched subject is written whole in these same writes."""
        if not (
            clears or self._new or self._has_sent or len(self.unsent_updates) > self._updates_stored
        ):
            return
        key = self._keys[-1] + 1 if self._keys else 0
        if clears:
            writes.update((numbered_key(PREFIX, number), None) for number in self._keys)
            self._keys = []
            self._new = []
            self._updates_stored = 0
            self._first_held = self.next_number
            self._cleared_at = time.monotonic()
        updates = self.unsent_updates[self._updates_stored :]
        record = _Record(self.next_number - len(self._new), self._new, updates, self._has_sent)
        for number, piece in enumerate(_in_pieces(record), key):
            writes[numbered_key(PREFIX, number)] = piece
            self._keys.append(number)
        self._new = []
        self._updates_stored = len(self.unsent_updates)
        self._has_sent = False
