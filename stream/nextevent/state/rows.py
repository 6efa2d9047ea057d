"""The population's rows on disk: a snapshot of each, and a table of every item's support.

A snapshot is read only when its row is needed. The supports are needed from the start, so they are
kept apart, in pages, as they stood before the updates that the journal still holds.
"""

import numpy as np
from msgspec import Struct

from nextevent.core.population.counts import PairCounts
from nextevent.core.population.exact_rows import NO_SNAPSHOT, Snapshot, packed
from nextevent.core.population.statistics import statistics_in
from nextevent.kernels.arrays import Ints, Longs
from nextevent.state.codec import Codec, Writes, key_number, numbered_key
from nextevent.state.item_names import PER_PAGE, ItemNames
from nextevent.state.store import Store

_ROWS = b"qr"
_SUPPORTS = b"qs"
_INT = np.dtype("<i4")
_LONG = np.dtype("<i8")


class _Row(Struct, array_like=True, gc=False):
    next_page: int
    support: int = 0
    """Format 1 only."""
    unpacked: dict[int, tuple[bytes, bytes]] = {}
    """Format 1 only. By statistic: the right-hand items, and their counts."""
    packed: dict[int, bytes] = {}


_ROW = Codec(_Row)
_SUPPORT_PAGE: Codec[tuple[bytes, bytes]] = Codec(tuple[bytes, bytes])


class StoredRows:
    """The `Snapshots` of one store."""

    def __init__(self, store: Store, names: ItemNames, counts: PairCounts) -> None:
        self._store = store
        self._names = names
        self._counts = counts
        self._unstored: Writes = {}
        """The latest writes, which may still be on their way to the store."""

    @property
    def item_of(self) -> Ints:
        return self._names.item_of

    def snapshot_of(self, left: int) -> Snapshot:
        number = self._names.stored_as.item(left)
        key = numbered_key(_ROWS, number)
        stored = self._unstored[key] if key in self._unstored else self._store.get(key)
        if stored is None:
            return NO_SNAPSHOT
        row = _ROW.decode(stored)
        for statistic, (numbers, counts) in row.unpacked.items():
            row.packed[statistic] = packed(_ints(numbers), _ints(counts))
        return Snapshot(row.next_page, row.packed)

    def begin_commit(self) -> None:
        """The last commit's snapshots are in the store by now."""
        self._unstored = {}

    def write_snapshot(self, left: int, next_page: int, writes: Writes) -> int:
        """Every update so far must be on a page before `next_page`. Returns the bytes written."""
        old = self.snapshot_of(left)
        row = _Row(next_page)
        for statistic in statistics_in(self._counts.mask):
            items, counts = self._counts.row(statistic, left, old)
            if len(items):
                row.packed[statistic.number] = packed(self._names.stored_as[items], counts)
        key = numbered_key(_ROWS, self._names.stored_as.item(left))
        value = writes[key] = self._unstored[key] = _ROW.encode(row)
        return len(value)

    def delete(self, items: Ints, writes: Writes) -> None:
        for number in self._names.stored_as[items].tolist():
            writes[numbered_key(_ROWS, number)] = None

    def write_supports(self, items: Ints, writes: Writes) -> None:
        """Write the pages that hold these items."""
        names = self._names
        supports, mentions = self._counts.before_log()
        for page in set((names.stored_as[items] // PER_PAGE).tolist()):
            numbers = np.arange(page * PER_PAGE, min(names.count, (page + 1) * PER_PAGE))
            held = names.item_of[numbers]
            is_named = names.stored_as[held] == numbers
            value = (
                (supports[held] * is_named).astype(_INT).tobytes(),
                (mentions[held] * is_named).astype(_LONG).tobytes(),
            )
            writes[numbered_key(_SUPPORTS, page)] = _SUPPORT_PAGE.encode(value)

    def read_supports(self) -> tuple[Ints, Longs]:
        """By stored number: the supports and the mentions, before the journal's updates."""
        supports = np.zeros(self._names.count, np.int32)
        mentions = np.zeros(self._names.count, np.int64)
        for key, value in self._store.scan(_SUPPORTS):
            start = key_number(key) * PER_PAGE
            some_supports, some_mentions = _SUPPORT_PAGE.decode(value)
            end = start + len(some_supports) // _INT.itemsize
            supports[start:end] = np.frombuffer(some_supports, _INT)
            mentions[start:end] = np.frombuffer(some_mentions, _LONG)
        return supports, mentions

    def read_format_1_supports(self) -> tuple[Ints, Longs]:
        """By stored number: the support in each snapshot, and the first page that it leaves out."""
        supports = np.zeros(self._names.count, np.int32)
        next_pages = np.zeros(self._names.count, np.int64)
        for key, value in self._store.scan(_ROWS):
            row = _ROW.decode(value)
            supports[key_number(key)] = row.support
            next_pages[key_number(key)] = row.next_page
        return supports, next_pages


def _ints(stored: bytes) -> Ints:
    return np.frombuffer(stored, _INT).astype(np.int32)
