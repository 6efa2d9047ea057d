"""Byte strings laid end to end, which is how kernels read text."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextevent.kernels.arrays import Bytes, Ints, with_room
from nextevent.kernels.jit import inlined, part


class Texts(NamedTuple):
    """Text n is `data[ends[n] : ends[n + 1]]`."""

    data: Bytes
    ends: Ints


class Names(NamedTuple):
    """Items' names, to be compared. `starts` has the first 8 bytes of each, as a number."""

    utf8: Texts
    starts: NDArray[np.uint64]


def texts_of(new: Sequence[bytes], earlier: Texts | None = None, kept: int = 0) -> Texts:
    """The first `kept` of the earlier texts, and then the new ones."""
    data, ends = earlier or (np.zeros(1, np.uint8), np.zeros(1, np.int32))
    new_ends = list(accumulate(map(len, new), initial=ends.item(kept)))
    ends, data = with_room(ends, kept + len(new_ends)), with_room(data, new_ends[-1])
    ends[kept : kept + len(new_ends)] = new_ends
    data.data[new_ends[0] : new_ends[-1]] = b"".join(new)
    return Texts(data, ends)


@inlined
def text_at(texts: Texts, index: int) -> Bytes:
    return texts.data[texts.ends[index] : texts.ends[index + 1]]


@part
def _spelled_before(texts: Texts, index: int, other: int) -> bool:
    text, other_text = text_at(texts, index), text_at(texts, other)
    for offset in range(min(len(text), len(other_text))):
        if text[offset] != other_text[offset]:
            return bool(text[offset] < other_text[offset])
    return len(text) < len(other_text)


@part
def sorts_before(names: Names, index: int, other: int) -> bool:
    """UTF-8 bytes sort as their code points do."""
    if names.starts[index] != names.starts[other]:
        return bool(names.starts[index] < names.starts[other])
    return _spelled_before(names.utf8, index, other)
