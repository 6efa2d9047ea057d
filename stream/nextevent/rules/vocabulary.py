"""Item names as small integers. The numbers live in one process and are never stored."""

from collections.abc import Iterable
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from nextevent.rules.arrays import Ints, with_room
from nextevent.rules.jit import kernel


class Vocabulary(dict[str, int]):
    """Maps a name to its number, and gives an unseen name the next one.

    The names are also kept as UTF-8, end to end, so that kernels can break ties by text.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        self._text: NDArray[np.uint8] = np.zeros(1024, np.uint8)
        self._ends: Ints = np.zeros(64, np.int32)
        self._spelled = 0
        self._scratch: Ints = np.zeros(64, np.int32)

    def __missing__(self, name: str) -> int:
        number = self[name] = len(self.names)
        self.names.append(name)
        return number

    def numbers(self, names: Iterable[str]) -> Ints:
        return np.fromiter(map(self.__getitem__, names), np.int32)

    def shared(self, names: Iterable[str]) -> tuple[str, ...]:
        """The same names as the vocabulary's own strings, so that holding them costs nothing."""
        return tuple(map(self.names.__getitem__, map(self.__getitem__, names)))

    def scratch(self) -> Ints:
        """One integer per item, never negative, for any kernel to overwrite."""
        self._scratch = with_room(self._scratch, len(self.names))
        return self._scratch

    def spelling(self) -> tuple[NDArray[np.uint8], Ints]:
        """All names' bytes, and offsets such that name n is `text[ends[n] : ends[n + 1]]`."""
        done, size = self._spelled, len(self.names)
        if done < size:
            encoded = [name.encode() for name in self.names[done:]]
            start = int(self._ends[done])
            ends = list(accumulate(map(len, encoded), initial=start))
            self._ends = with_room(self._ends, size + 1)
            self._ends[done : size + 1] = ends
            self._text = with_room(self._text, ends[-1])
            self._text.data[start : ends[-1]] = b"".join(encoded)
            self._spelled = size
        return self._text, self._ends


@kernel
def spelled_before(text: NDArray[np.uint8], ends: Ints, item: int, other: int) -> bool:
    """Whether `item`'s name sorts first. UTF-8 bytes sort as their code points do."""
    start, other_start = ends[item], ends[other]
    length, other_length = ends[item + 1] - start, ends[other + 1] - other_start
    for offset in range(min(length, other_length)):
        if text[start + offset] != text[other_start + offset]:
            return bool(text[start + offset] < text[other_start + offset])
    return bool(length < other_length)
