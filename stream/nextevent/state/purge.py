"""Gets deleted and replaced values off the disk.

In RocksDB a delete only hides a value until its file is rewritten. So whoever deletes something
that must really go adds a note of its key prefix to the same atomic write. A note stays until the
files that can hold the prefix have been rewritten, so a crash loses no purge.

Purging goes in rounds. A round takes all the notes there are, and works through them in key order,
a few files at a time. A note written meanwhile waits for the next round.
"""

import time
from bisect import bisect_right
from collections.abc import Callable, Iterable
from itertools import islice

from nextevent.state.codec import Writes
from nextevent.state.store import Store

NOTES = b"local/purge/"
# A note's key is one of these and then the prefix. A taken note's value is where to go on from.
_URGENT = NOTES + b"u"
_DEFERRED = NOTES + b"p"
_TAKEN = NOTES + b"t"

_NOTES_AT_ONCE = 2000
_FILES_AT_ONCE = 8
_MOST_SECONDS_DEFERRED = 3600.0
# Rests this many times as long as the last purge took, so that purging uses 2% of the time. The
# upper bound keeps one stall of the disk from putting off the next erasure for minutes.
_REST_RATIO = 50
_LEAST_REST = 5.0
_MOST_REST = 30.0


def purge_notes(prefixes: Iterable[bytes], urgent: bool = True) -> Writes:
    """To be stored in the same write as the deletes.

    Notes that are not urgent wait for an urgent one, a clean close, or an hour.
    """
    kind = _URGENT if urgent else _DEFERRED
    return {kind + prefix: b"" for prefix in prefixes}


class Purger:
    """One thread at a time may purge, while another writes and calls `note_written`."""

    def __init__(self, store: Store, clock: Callable[[], float] = time.monotonic) -> None:
        self._store = store
        self._clock = clock
        self._has_urgent = self._store.has_any(_URGENT)
        self._has_deferred = self._store.has_any(_DEFERRED)
        self._is_in_round = self._store.has_any(_TAKEN)
        self._rest_until = clock()
        self._deferred_until = clock() + _MOST_SECONDS_DEFERRED

    def note_written(self, writes: Writes) -> None:
        """Call this after storing writes that may hold notes."""
        for key in writes:
            if key.startswith(_URGENT):
                self._has_urgent = True
            elif key.startswith(_DEFERRED):
                self._has_deferred = True

    @property
    def is_needed(self) -> bool:
        return self._is_in_round or self._has_urgent or self._has_deferred

    @property
    def is_due(self) -> bool:
        now = self._clock()
        is_overdue = self._has_deferred and now >= self._deferred_until
        return (self._is_in_round or self._has_urgent or is_overdue) and now >= self._rest_until

    def purge(self) -> None:
        """Blocks while a bounded number of files are rewritten. More may be needed after it."""
        started = self._clock()
        try:
            if not self._is_in_round:
                self._begin_round()
            self._rewrite_some()
            self._is_in_round = self._store.has_any(_TAKEN)
        finally:
            ended = self._clock()
            rest = _REST_RATIO * (ended - started)
            self._rest_until = ended + min(_MOST_REST, max(_LEAST_REST, rest))

    def finish(self) -> None:
        """Blocks until no note is left. For a clean close."""
        while self.is_needed:
            self.purge()

    def _begin_round(self) -> None:
        """Rename the notes, so that finishing one cannot remove a later note of the same prefix."""
        self._is_in_round = True
        # Cleared before the scans: a note that they miss is announced after this.
        self._has_urgent = False
        self._has_deferred = False
        self._deferred_until = self._clock() + _MOST_SECONDS_DEFERRED
        try:
            # The urgent ones last, so that they bring the others along even after a crash.
            for kind in (_DEFERRED, _URGENT):
                notes = self._store.scan(kind)
                while keys := [key for key, _ in islice(notes, _NOTES_AT_ONCE)]:
                    taken: Writes = {_TAKEN + key.removeprefix(kind): b"" for key in keys}
                    self._store.write(taken | dict.fromkeys(keys))
        except BaseException:
            self._has_urgent = True
            raise

    def _rewrite_some(self) -> None:
        notes = list(islice(self._store.scan(_TAKEN), _NOTES_AT_ONCE))
        if not notes:
            return
        self._store.flush()
        ranges, progress = _plan(notes, self._store.file_boundaries())
        for start, end in ranges:
            self._store.rewrite(start, end)
        self._store.write(progress)


def _plan(
    notes: list[tuple[bytes, bytes]], boundaries: list[bytes]
) -> tuple[list[tuple[bytes, bytes]], Writes]:
    """The key ranges to rewrite now, and what becomes of the notes once that is done.

    File n lies between boundaries n - 1 and n. Notes in the same file share a range.
    """
    ranges: list[tuple[bytes, bytes]] = []
    progress: Writes = {}
    files: set[int] = set()
    for key, resume_at in notes:
        prefix = key.removeprefix(_TAKEN)
        start = resume_at or prefix
        end = _after(prefix)
        first = bisect_right(boundaries, start)
        joins_previous = first in files
        if not joins_previous and len(files) >= _FILES_AT_ONCE:
            break
        files.add(first)
        last = bisect_right(boundaries, end)
        last_affordable = first + max(0, _FILES_AT_ONCE - len(files))
        is_unfinished = last > last_affordable
        if is_unfinished:
            end = boundaries[last_affordable]
        files.update(range(first, min(last, last_affordable) + 1))
        if joins_previous:
            previous_start, previous_end = ranges.pop()
            start = min(start, previous_start)
            ranges.append((start, max(end, previous_end)))
        else:
            ranges.append((start, end))
        progress[key] = end if is_unfinished else None
        if is_unfinished:
            break
    return ranges, progress


def _after(prefix: bytes) -> bytes:
    """A key above all that begin with the prefix. No stored key begins with 0xff."""
    stem = prefix.rstrip(b"\xff")
    return stem[:-1] + bytes([stem[-1] + 1]) if stem else b"\xff"
