"""The numbers under which one store keeps items in its population, and their names.

Rows and journal pages hold these numbers, which are much shorter than names. A number is given when
an item is first stored, and is never used again: when nothing counts the item any more, its name is
blanked, so that an erased subject leaves no word behind.
"""

from collections.abc import Iterator

import numpy as np

from nextevent.kernels.arrays import Bools, Ints, with_room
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
        self.count = len(stored) or 1
        """Of the numbers that have been given, and 0, which is not used."""
        self.stored_as: Ints = np.zeros(1, np.int32)
        """By item: its stored number, or 0 if it has none."""
        vocabulary.size_along(self)
        named = np.flatnonzero([bool(name) for name in stored])
        self.stored_as[self.item_of[named]] = named

    def fit(self, items: int) -> None:
        self.stored_as = with_room(self.stored_as, items)

    def admit(self, items: Ints, writes: Writes) -> None:
        """Give stored numbers to those that have none, and name them in `writes`."""
        if new := list(dict.fromkeys(items[self.stored_as[items] == 0].tolist())):
            first = self.count
            self.count += len(new)
            self.stored_as[new] = range(first, self.count)
            self.item_of = with_room(self.item_of, self.count)
            self.item_of[first : self.count] = new
            self._write(self.stored_as[new], writes)

    def forget(self, items: Ints, writes: Writes) -> None:
        numbers = self.stored_as[items]
        self.stored_as[items] = 0
        self._write(numbers, writes)

    def pages_with(self, numbers: Ints) -> Iterator[tuple[int, Ints, Bools]]:
        """Each page's own number, its items, and whether each still has its number there."""
        for page in set((numbers // PER_PAGE).tolist()):
            on_page = np.arange(page * PER_PAGE, min(self.count, (page + 1) * PER_PAGE))
            items = self.item_of[on_page]
            # An item that was forgotten may have come back, under another number.
            yield page, items, (self.stored_as[items] == on_page) & (on_page > 0)

    def _write(self, numbers: Ints, writes: Writes) -> None:
        for page, items, is_named in self.pages_with(numbers):
            names = zip(self._vocabulary.names_of(items), is_named.tolist(), strict=True)
            kept = [name if is_kept else "" for name, is_kept in names]
            writes[numbered_key(PREFIX, page)] = _PAGES.encode(kept)
