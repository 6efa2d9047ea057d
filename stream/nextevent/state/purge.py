"""Gets erased subjects off the disk.

In RocksDB a delete only hides a value until its file is rewritten, so an erasure is followed by a
compaction of the whole store. That is slow, so purges are spaced out, and one covers all the
erasures before it.
"""

import time
from collections.abc import Callable

from nextevent.state.codec import Codec
from nextevent.state.store import Store

_PURGED_KEY = b"local/purged"
_COUNT = Codec(int)
_LEAST_REST = 5.0
# Rests this many times as long as the last purge took, so that purging uses 2% of the time.
_REST_RATIO = 50


class Purger:
    """Compares the erasures so far with those at the last purge, so a crash loses no purge."""

    def __init__(self, store: Store, count_erasures: Callable[[], int]) -> None:
        self._store = store
        self._count_erasures = count_erasures
        stored = store.get(_PURGED_KEY)
        self._purged = _COUNT.decode(stored) if stored else 0
        self._rest_until = 0.0

    @property
    def erasures(self) -> int:
        return self._count_erasures()

    @property
    def is_needed(self) -> bool:
        return self.erasures != self._purged

    @property
    def is_due(self) -> bool:
        return self.is_needed and time.monotonic() >= self._rest_until

    def purge(self, erasures: int) -> None:
        """Blocks while the store is rewritten. The first `erasures` must be in the store."""
        started = time.monotonic()
        self._store.purge()
        self._store.write({_PURGED_KEY: _COUNT.encode(erasures)})
        self._purged = erasures
        ended = time.monotonic()
        self._rest_until = ended + max(_LEAST_REST, _REST_RATIO * (ended - started))
