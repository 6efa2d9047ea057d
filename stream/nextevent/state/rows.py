"""The population's rows on disk: a snapshot of each, which is read only when the row is needed."""

import numpy as np
from msgspec import Struct

from nextevent.core.population.counts import PairCounts
from nextevent.core.population.exact_rows import NO_SNAPSHOT, Snapshot, Snapshots, packed
from nextevent.kernels.arrays import Ints
from nextevent.state.codec import Codec, Writes, numbered_key
from nextevent.state.item_names import ItemNames
from nextevent.state.store import Store

_ROWS = b"qr"
_INT = np.dtype("<i4")


class _Row(Struct, array_like=True, gc=False):
    next_page: int
    support: int = 0
    """Format 1 only."""
    unpacked: dict[int, tuple[bytes, bytes]] = {}
    """Format 1 only. By statistic: the right-hand items, and their counts."""
    packed: dict[int, bytes] = {}


_ROW = Codec(_Row)


class StoredRows(Snapshots):
    """Those of one store."""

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
        for statistic in self._counts.statistics:
            items, counts = self._counts.row(statistic, left, old)
            if len(items):
                row.packed[statistic.number] = packed(self._names.stored_as[items], counts)
        key = numbered_key(_ROWS, self._names.stored_as.item(left))
        value = writes[key] = self._unstored[key] = _ROW.encode(row)
        return len(value)

    def delete(self, items: Ints, writes: Writes) -> None:
        for number in self._names.stored_as[items].tolist():
            writes[numbered_key(_ROWS, number)] = None


def _ints(stored: bytes) -> Ints:
    return np.frombuffer(stored, _INT).astype(np.int32)
