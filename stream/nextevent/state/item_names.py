"""The numbers under which one store keeps items in its population, and their names.

Rows and journal pages hold these numbers, which are much shorter than names. A number is given when
an item is first stored, and is never used again: when nothing counts the item any more, its name is
blanked, so that an erased subject leaves no word behind.
"""

from collections.abc import Iterable

import numpy as np

from nextevent.kernels.arrays import Ints, with_room
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.state.codec import Codec, Writes, numbered_key
from nextevent.state.store import Store

PREFIX = b"qn"
PER_PAGE = 128
_PAGES = Codec(list[str])


class ItemNames:
    def __init__(self, store: Store, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        stored = [name for _, page in store.scan(PREFIX) for name in _PAGES.decode(page)]
        self.item_of: Ints = vocabulary.numbers(stored) if stored else np.zeros(1, np.int32)
        """By stored number. It may be longer than `count`."""
        # The vocabulary's own strings, so that they are held once. Number 0 is not used.
        self._names = list(vocabulary.names_of(self.item_of)) if stored else [""]
        self.stored_as: Ints = np.zeros(1, np.int32)
        """By item: its stored number, or 0 if it has none."""
        vocabulary.size_along(self)
        named = np.flatnonzero([bool(name) for name in self._names])
        self.stored_as[self.item_of[named]] = named

    def fit(self, items: int) -> None:
        self.stored_as = with_room(self.stored_as, items)

    @property
    def count(self) -> int:
        return len(self._names)

    def admit(self, items: Ints, writes: Writes) -> None:
        """Give stored numbers to those that have none, and name them in `writes`."""
        if new := list(dict.fromkeys(items[self.stored_as[items] == 0].tolist())):
            numbers = range(self.count, self.count + len(new))
            self.stored_as[new] = numbers
            self.item_of = with_room(self.item_of, numbers.stop)
            self.item_of[numbers.start : numbers.stop] = new
            self._names += map(self._vocabulary.names.__getitem__, new)
            self._write(numbers, writes)

    def forget(self, items: Ints, writes: Writes) -> None:
        numbers = self.stored_as[items].tolist()
        self.stored_as[items] = 0
        for number in numbers:
            self._names[number] = ""
        self._write(numbers, writes)

    def _write(self, numbers: Iterable[int], writes: Writes) -> None:
        for page in {number // PER_PAGE for number in numbers}:
            names = self._names[page * PER_PAGE : (page + 1) * PER_PAGE]
            writes[numbered_key(PREFIX, page)] = _PAGES.encode(names)
