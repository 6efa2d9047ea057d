"""The population's rows on disk: a snapshot of each, which is read only when the row is needed."""

from nextevent.core.population.counts import PairCounts
from nextevent.core.population.exact_rows import NO_SNAPSHOT, Snapshot, Snapshots, packed
from nextevent.kernels.arrays import Ints
from nextevent.state.codec import Codec, Writes, numbered_key
from nextevent.state.item_names import ItemNames
from nextevent.state.store import Store

_ROWS = b"qr"
_SNAPSHOT = Codec(Snapshot)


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
        return NO_SNAPSHOT if stored is None else _SNAPSHOT.decode(stored)

    def begin_commit(self) -> None:
        """The last commit's snapshots are in the store by now."""
        self._unstored = {}

    def write_snapshot(self, left: int, next_page: int, writes: Writes) -> int:
        """Every update so far must be on a page before `next_page`. Returns the bytes written."""
        old = self.snapshot_of(left)
        row = Snapshot(next_page, {})
        for statistic, items, counts in self._counts.whole_rows(left, old):
            if len(items):
                row.packed[statistic.key] = packed(self._names.stored_as[items], counts)
        key = numbered_key(_ROWS, self._names.stored_as.item(left))
        value = writes[key] = self._unstored[key] = _SNAPSHOT.encode(row)
        return len(value)

    def delete(self, items: Ints, writes: Writes) -> None:
        for number in self._names.stored_as[items].tolist():
            writes[numbered_key(_ROWS, number)] = None
