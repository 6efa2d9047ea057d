"""Many item names as one string of bytes, and back to numbers, with no Python object for each.

Each name is in UTF-8 and ends with the byte 0xFF, which UTF-8 never uses.
"""

import numpy as np

from nextevent.kernels.arrays import NOTHING, Bytes, Ints
from nextevent.kernels.jit import Pinned, compiled, kernel
from nextevent.kernels.texts import Texts, text_at
from nextevent.kernels.vocabulary import Vocabulary

_END = 0xFF
_FNV_OFFSET = 2166136261
_FNV_PRIME = 16777619


@compiled
def append_name(names: Texts, item: int, out: Bytes, at: int) -> int:
    """Returns where the next one goes."""
    for byte in text_at(names, item):
        out[at] = byte
        at += 1
    out[at] = _END
    return at + 1


@compiled
def _is_same(one: Bytes, other: Bytes) -> bool:
    if len(one) != len(other):
        return False
    difference = 0
    for offset in range(len(one)):
        difference |= one[offset] ^ other[offset]
    return difference == 0


@compiled
def _slot_for(slots: Ints, names: Texts, name: Bytes) -> int:
    """The slot that holds this name's item, or the vacant one where it belongs."""
    code = _FNV_OFFSET
    for byte in name:
        code = (code ^ byte) * _FNV_PRIME & 0xFFFFFFFF
    mask = len(slots) - 1
    at = (code ^ code >> 15) & mask
    while slots[at] != NOTHING and not _is_same(text_at(names, slots[at]), name):
        at = (at + 1) & mask
    return at


@kernel
def _enter(slots: Ints, names: Texts, first: int, last: int) -> None:
    for item in range(first, last):
        slots[_slot_for(slots, names, text_at(names, item))] = item


@kernel
def _look_up(slots: Ints, names: Texts, data: Bytes, numbers: Ints, starts: Ints) -> None:
    count = 0
    for at in range(len(data)):
        if data[at] == _END:
            numbers[count] = slots[_slot_for(slots, names, data[starts[count] : at])]
            count += 1
            starts[count] = at + 1


_ENTER = Pinned(_enter)
_LOOK_UP = Pinned(_look_up)


class NameIndex:
    """A hash table of the vocabulary's names, at most half full, that kernels can search."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._slots: Ints = np.full(1, NOTHING, np.int32)
        self._entered = 0

    def numbers(self, data: bytes) -> Ints:
        """As `Vocabulary.numbers`."""
        self._enter_new_names()
        vocabulary = self._vocabulary
        numbers = np.empty(data.count(_END), np.int32)
        starts = np.zeros(len(numbers) + 1, np.int32)
        text = np.frombuffer(bytearray(data), np.uint8)
        _LOOK_UP.call(self._slots, vocabulary.sort_keys.utf8, text, numbers, starts)
        if len(new := np.flatnonzero(numbers == NOTHING)):
            spans = zip(starts[new].tolist(), starts[new + 1].tolist(), strict=True)
            numbers[new] = vocabulary.numbers([data[a : b - 1].decode() for a, b in spans])
        return numbers

    def _enter_new_names(self) -> None:
        count = len(self._vocabulary)
        if 2 * count > len(self._slots):
            self._slots = np.full(4 << count.bit_length(), NOTHING, np.int32)
            self._entered = 0
        _ENTER.call(self._slots, self._vocabulary.sort_keys.utf8, self._entered, count)
        self._entered = count
