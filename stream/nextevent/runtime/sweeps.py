"""Deletes the marks that have expired, a few thousand keys a minute.

An expired mark has no effect whether or not it has been swept, so the pace decides only the space.
"""

import time

from nextevent.core.arrival import wall_clock
from nextevent.settings import milliseconds
from nextevent.state import codec
from nextevent.state.codec import Writes
from nextevent.state.store import Store

_SECONDS_BETWEEN = 60.0
_KEYS_AT_ONCE = 4096


class MarkSweep:
    def __init__(self, store: Store, keep_marks: str | None) -> None:
        self._store = store
        self._lifetime = milliseconds(keep_marks) if keep_marks else None
        self._next_key: bytes | None = None
        self._due_at = time.monotonic() + _SECONDS_BETWEEN

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due_at

    def take_writes(self) -> Writes:
        if not self.is_due:
            return {}
        self._due_at = time.monotonic() + _SECONDS_BETWEEN
        found, self._next_key = self._store.page(codec.MARKS, self._next_key, _KEYS_AT_ONCE)
        now = wall_clock()
        marks = ((key, codec.MARK.decode(value)) for key, value in found)
        return {key: None for key, mark in marks if mark.has_expired(now, self._lifetime)}
