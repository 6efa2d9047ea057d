"""Item names as small integers, which is how kernels know items.

The numbers live in one process and are never stored. No result depends on them: ties go by name.
"""

import zlib
from collections.abc import Callable, Collection, Iterable
from itertools import count
from typing import Protocol
from weakref import WeakSet

import msgspec
import numpy as np

from nextevent.kernels.arrays import Ints, with_room
from nextevent.kernels.texts import SortKeys, texts_of

NO_ITEMS: Ints = np.zeros(0, np.int32)


class IndexedByItem(Protocol):
    """Holds arrays with an element for each item, which must grow with the vocabulary."""

    def fit(self, items: int) -> None:
        """Make the arrays that are indexed by item at least this long."""


class Vocabulary:
    """Numbers each name when it is first seen, and keeps what kernels need to know of it."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.number_of: dict[str, int] = {}
        self.sort_keys = SortKeys(texts_of([]), np.zeros(1, np.uint64))
        self.json = texts_of([])
        """Each name as a JSON string."""
        self.longest_json = 0
        self.row_hashes = np.zeros(1, np.uint32)
        """The CRC-32 of each name, which decides the partition of its row in the population."""
        self.scratch: Ints = np.zeros(1, np.int32)
        """One integer per item, never negative, for any kernel to overwrite."""
        self.on_new_names: Callable[[list[str]], None] | None = None
        """Called once they have their numbers, and so before any of them can be ranked."""
        self._followers: WeakSet[IndexedByItem] = WeakSet()

    def __len__(self) -> int:
        return len(self.names)

    def size_along(self, follower: IndexedByItem) -> None:
        """Call its `fit` now, and whenever there are more items."""
        self._followers.add(follower)
        follower.fit(len(self.scratch))

    def numbers(self, names: Collection[str]) -> Ints:
        """In order. Names that are new get numbers, which may replace any array by item."""
        try:
            return np.fromiter(map(self.number_of.__getitem__, names), np.int32, len(names))
        except KeyError:
            self.admit(set(names))
            return self.numbers(names)

    def known(self, names: Iterable[str]) -> Ints:
        """The numbers of those that it has met, once each. A question must not make it grow."""
        numbers = dict.fromkeys(map(self.number_of.get, names))
        numbers.pop(None, None)
        return np.fromiter(numbers, np.int32, len(numbers)) if numbers else NO_ITEMS

    def names_of(self, numbers: Ints) -> tuple[str, ...]:
        """The vocabulary's own strings, so that holding them costs no more than a pointer."""
        return tuple(map(self.names.__getitem__, numbers.tolist()))

    def admit(self, names: set[str]) -> None:
        """Number the new ones among these names. Many at once is much cheaper than each alone."""
        new = list(names.difference(self.number_of))
        if not new:
            return
        known = len(self.names)
        total = known + len(new)

        encoded = list(map(str.encode, new))
        prefixes = with_room(self.sort_keys.prefixes, total)
        prefixes[known:total] = np.array(encoded, "S8").view(">u8")
        self.sort_keys = SortKeys(texts_of(encoded, self.sort_keys.utf8, known), prefixes)

        self.row_hashes = with_room(self.row_hashes, total)
        self.row_hashes[known:total] = list(map(zlib.crc32, encoded))

        quoted = list(map(msgspec.json.encode, new))
        self.json = texts_of(quoted, self.json, known)
        self.longest_json = max(self.longest_json, *map(len, quoted))

        if total > len(self.scratch):
            self.scratch = with_room(self.scratch, total)
            for follower in self._followers:
                follower.fit(len(self.scratch))
        self.number_of.update(zip(new, count(known)))
        self.names += new
        if self.on_new_names:
            self.on_new_names(new)
