"""Byte strings laid end to end, which is how kernels read, compare and copy text."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextevent.kernels.arrays import Bytes, Ints, with_room
from nextevent.kernels.jit import compiled, slicing


class Texts(NamedTuple):
    """Text n is `data[ends[n] : ends[n + 1]]`."""

    data: Bytes
    ends: Ints


class SortKeys(NamedTuple):
    """Items' names, to break ties by."""

    utf8: Texts
    prefixes: NDArray[np.uint64]
    """The first 8 bytes of each, as a number. Most comparisons end there."""


def texts_of(new: Sequence[bytes], earlier: Texts | None = None, kept: int = 0) -> Texts:
    """The first `kept` of the earlier texts, and then the new ones."""
    data, ends = earlier or Texts(np.zeros(1, np.uint8), np.zeros(1, np.int32))
    new_ends = list(accumulate(map(len, new), initial=ends.item(kept)))
    ends = with_room(ends, kept + len(new_ends))
    ends[kept : kept + len(new_ends)] = new_ends
    data = with_room(data, new_ends[-1])
    data.data[new_ends[0] : new_ends[-1]] = b"".join(new)
    return Texts(data, ends)


@slicing
def text_at(texts: Texts, index: int) -> Bytes:
    """A view of its bytes, not a copy."""
    return texts.data[texts.ends[index] : texts.ends[index + 1]]


@compiled
def _spelled_before(texts: Texts, index: int, other: int) -> bool:
    """Compares byte by byte. A text comes before any longer one that begins with it."""
    text = text_at(texts, index)
    other_text = text_at(texts, other)
    for offset in range(min(len(text), len(other_text))):
        if text[offset] != other_text[offset]:
            return bool(text[offset] < other_text[offset])
    return len(text) < len(other_text)


@compiled
def sorts_before(keys: SortKeys, item: int, other: int) -> bool:
    """By code point, which is how UTF-8 bytes sort."""
    if keys.prefixes[item] != keys.prefixes[other]:
        return bool(keys.prefixes[item] < keys.prefixes[other])
    return _spelled_before(keys.utf8, item, other)
