"""Rows of a fixed size for some of the items, in arrays that kernels can read.

A row gets its *place* in the arrays when it is first written, so an item without one costs 4 bytes.
Place 0 stays empty, and stands for every row that is not held. The arrays grow and shrink in place,
because a copy would double the peak of a large one: so hold no view of them between calls.
"""

from collections.abc import Sequence
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from nextevent.kernels.arrays import Ints, Records
from nextevent.kernels.jit import compiled
from nextevent.kernels.vocabulary import Vocabulary

_MOVED_AT_ONCE = 1024


class PlacedArrays(Protocol):
    """A named tuple: `place_of` by item, `last_place` with one number, and then arrays by place."""

    @property
    def place_of(self) -> Ints: ...

    @property
    def last_place(self) -> Ints: ...

    def __getitem__(self, fields: slice, /) -> tuple[Records, ...]: ...


A = TypeVar("A", bound=PlacedArrays)


@compiled
def claim_place(rows: PlacedArrays, left: int) -> int:
    """The place of the item's row, which is given one if it has none. There must be room."""
    if not rows.place_of[left]:
        rows.last_place[0] += 1
        rows.place_of[left] = rows.last_place[0]
    return int(rows.place_of[left])


class RowTable(Generic[A]):
    """Gives rows their places. What a row holds is up to the subclass."""

    def __init__(self, vocabulary: Vocabulary, arrays: A) -> None:
        self.arrays = arrays
        self._vocabulary = vocabulary
        vocabulary.size_along(self)

    def fit(self, items: int) -> None:
        self.arrays.place_of.resize(items, refcheck=False)

    @property
    def bytes_held(self) -> int:
        return sum(each.nbytes for each in self._by_place)

    def make_room(self, new_rows: int) -> None:
        places = self.arrays.last_place.item() + 1 + new_rows
        if places > len(self._by_place[0]):
            self._resize(places + places // 8)

    def copy_from(self, source: Self, lefts: Ints) -> None:
        places = source.arrays.place_of[lefts]
        self._put(lefts, [each.take(places, axis=0) for each in source._by_place])

    def keep_only(self, lefts: Ints) -> None:
        """Drop every other row, and give back the memory."""
        place_of = self.arrays.place_of
        lefts = lefts[place_of[lefts] > 0]
        # In this order rows only move down, so none is overwritten before it has been read.
        lefts = lefts[np.argsort(place_of[lefts])]
        places = place_of[lefts]
        place_of.fill(0)
        self.arrays.last_place[0] = 0
        for start in range(0, len(lefts), _MOVED_AT_ONCE):
            some = slice(start, start + _MOVED_AT_ONCE)
            self._put(lefts[some], [each.take(places[some], axis=0) for each in self._by_place])
        self._resize(1 + len(lefts))

    @property
    def _by_place(self) -> tuple[Records, ...]:
        return self.arrays[2:]

    def _put(self, lefts: Ints, rows: Sequence[Records]) -> None:
        """Set these items' rows. `rows` are like the arrays by place, or else padded with 0."""
        place_of = self.arrays.place_of
        if new := list(dict.fromkeys(lefts[place_of[lefts] == 0].tolist())):
            self.make_room(len(new))
            place_of[new] = self.arrays.last_place + 1 + np.arange(len(new))
            self.arrays.last_place[0] += len(new)
        places = place_of[lefts]
        for array, values in zip(self._by_place, rows, strict=True):
            if values.shape[1:] != array.shape[1:]:
                array[places] = 0
            # As integers, because numpy copies records field by field, ten times as slowly.
            plain = f"i{array.itemsize}"
            given: tuple[Ints | slice, ...] = (places, *(slice(n) for n in values.shape[1:]))
            array.view(plain)[given] = values.view(plain)

    def _resize(self, places: int) -> None:
        for each in self._by_place:
            each.resize((places, *each.shape[1:]), refcheck=False)
