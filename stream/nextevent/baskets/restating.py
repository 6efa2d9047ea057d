"""Brings the stored histories into line with the catalogue's replacements.

A basket keeps what was bought, and is counted and read under the latest ids. When a replacement is
made or undone, each basket that it touches is subtracted from the population and added again. So
every count stays exact, and no model need know. A shopper is restated before any event changes it,
and this table's scan finds the rest. It goes on from its last commit after a restart.
"""

from collections import deque

from msgspec import Struct

from nextevent.baskets.history import ClosedBasket
from nextevent.baskets.shopper import HISTORY
from nextevent.core.catalogue.succession import Succession
from nextevent.core.side_table import SideTable
from nextevent.state import codec
from nextevent.state.codec import HEAD_KEY_BYTES, Codec, Writes
from nextevent.state.store import Store

_KEY = b"y"
_KEYS_A_STEP = 256


class _Progress(Struct, array_like=True, frozen=True):
    digest: bytes = b""
    """Of the replacements that the scan is for."""
    next_key: bytes | None = None
    """Where it goes on. None if it has finished."""


_PROGRESS = Codec(_Progress)
_SEGMENT = Codec(list[ClosedBasket])


class Restating(SideTable):
    def __init__(self, succession: Succession, store: Store) -> None:
        self._succession = succession
        self._store = store
        stored = store.get(_KEY)
        self._progress = self._stored = _PROGRESS.decode(stored) if stored else _Progress()
        self._waiting: deque[bytes] = deque()
        """The keys of outdated segments, from the stretch that was last read."""
        self._read_to: bytes | None = None

    @property
    def is_due(self) -> bool:
        progress = self._progress
        return progress.next_key is not None or progress.digest != self._succession.digest

    @property
    def has_changes(self) -> bool:
        return self._progress != self._stored

    def next_outdated(self) -> bytes | None:
        """The hash of a subject, which the caller must restate now, if this step finds one."""
        digest = self._succession.digest
        if self._progress.digest != digest:
            self._progress = _Progress(digest, codec.SUBJECTS)
            self._waiting.clear()
        if not self._waiting:
            self._read_on()
        key = self._waiting.popleft() if self._waiting else None
        self._progress = _Progress(digest, self._waiting[0] if self._waiting else self._read_to)
        return key[len(codec.SUBJECTS) : HEAD_KEY_BYTES] if key else None

    def take_writes(self) -> Writes:
        if not self.has_changes:
            return {}
        self._stored = self._progress
        return {_KEY: _PROGRESS.encode(self._progress)}

    def _read_on(self) -> None:
        start = self._progress.next_key
        found, self._read_to = self._store.page(codec.SUBJECTS, start, _KEYS_A_STEP)
        for key, value in found:
            if key[HEAD_KEY_BYTES:].startswith(HISTORY) and any(
                basket.is_outdated(self._succession) for basket in _SEGMENT.decode(value)
            ):
                self._waiting.append(key)
