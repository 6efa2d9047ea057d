"""The population's rows on disk: a snapshot of each, which is read only when the row is needed.

A popular item meets most of the catalogue, so its snapshot may be too long for one Kafka record. It
is then cut into pieces, which are always written together.
"""

from msgspec import Struct

from nextevent.core.population.counts import PairCounts
from nextevent.core.population.exact_rows import NO_SNAPSHOT, Snapshot, Snapshots, packed
from nextevent.kernels.arrays import Ints
from nextevent.state.codec import Codec, Writes, numbered_key
from nextevent.state.item_names import ItemNames
from nextevent.state.store import Store

_ROWS = b"qr"
_PIECES = b"qp"
# Half of what a Kafka topic takes by default.
_PIECE_BYTES = 2**19


class _Row(Struct, array_like=True, gc=False):
    """A `Snapshot`. If it has pieces, they hold all that is packed."""

    next_page: int
    packed: dict[int, bytes]
    pieces: int = 0


_ROW = Codec(_Row, "Snapshot")
_PIECE = Codec(tuple[int, bytes])
"""A statistic's key, and more of its packed row."""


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
        return self._read(self._names.stored_as.item(left))[0]

    def begin_commit(self) -> None:
        """The last commit's snapshots are in the store by now."""
        self._unstored = {}

    def write_snapshot(self, left: int, next_page: int, writes: Writes) -> int:
        """Every update so far must be on a page before `next_page`. Returns the bytes written."""
        number = self._names.stored_as.item(left)
        old, old_pieces = self._read(number)
        whole = {
            statistic.key: packed(self._names.stored_as.take(items), counts)
            for statistic, items, counts in self._counts.whole_rows(left, old)
            if len(items)
        }
        size = sum(map(len, whole.values()))
        pieces = [
            (key, row[start : start + _PIECE_BYTES])
            for key, row in (whole.items() if size > _PIECE_BYTES else ())
            for start in range(0, len(row), _PIECE_BYTES)
        ]
        head = _Row(next_page, {} if pieces else whole, len(pieces))
        records: Writes = {numbered_key(_ROWS, number): _ROW.encode(head)}
        for place in range(max(len(pieces), old_pieces)):
            value = _PIECE.encode(pieces[place]) if place < len(pieces) else None
            records[_piece_key(number, place)] = value
        self._unstored |= records
        writes |= records
        return size

    def delete(self, items: Ints, writes: Writes) -> None:
        """Their last snapshots must be empty."""
        for number in self._names.stored_as[items].tolist():
            writes[numbered_key(_ROWS, number)] = None

    def _read(self, number: int) -> tuple[Snapshot, int]:
        """With the number of its pieces."""
        if (stored := self._get(numbered_key(_ROWS, number))) is None:
            return NO_SNAPSHOT, 0
        row = _ROW.decode(stored)
        for place in range(row.pieces):
            key, more = _PIECE.decode(self._get(_piece_key(number, place)))
            row.packed[key] = row.packed.get(key, b"") + more
        return Snapshot(row.next_page, row.packed), row.pieces

    def _get(self, key: bytes) -> bytes | None:
        return self._unstored[key] if key in self._unstored else self._store.get(key)


def _piece_key(number: int, place: int) -> bytes:
    return numbered_key(numbered_key(_PIECES, number), place)
