"""Ranked lists as arrays, and the kernel that writes them as JSON.

Building an object for each item of each list took longer than everything else together, so lists
go from arrays straight to text. The text is that of `records.Recommendations`; a test checks it.
"""

from typing import NamedTuple

import msgspec
import numpy as np

from nextevent.rules.arrays import NOTHING, Bytes, Ints, Row, Rows, with_room
from nextevent.rules.jit import kernel
from nextevent.rules.texts import Texts, text_at, texts_of
from nextevent.rules.vocabulary import Vocabulary

ENTRY = np.dtype(
    [
        ("score", "f8"),
        ("item", "i4"),
        ("left", "i4"),
        ("together", "i4"),
        ("support", "i4"),
        ("start", "i4"),  # Where its text is in the output, once written.
        ("end", "i4"),
    ],
    align=True,
)
_USED = np.dtype([("entries", "i8"), ("picks", "i8"), ("lists", "i8")])
# Enough for an entry's or a record's punctuation and numbers.
_MARGIN = 256


class Lists(NamedTuple):
    """List n is `picks[ends[n] : ends[n + 1]]`, as indexes into `entries`."""

    entries: Rows
    picks: Ints
    ends: Ints
    used: Rows


class Run(NamedTuple):
    """Consecutive lists of one basket. The serial number and the step count up through them."""

    token: str
    subject: str
    basket: str
    serial: int
    step: int
    length: int


class _Sources(NamedTuple):
    names: Texts
    scores: Texts
    runs: Texts
    """Three JSON strings a run: the token, the subject and the basket."""


@kernel
def _put(out: Bytes, at: int, text: Bytes | bytes) -> int:
    target = out[at : at + len(text)]
    for offset in range(len(text)):
        target[offset] = text[offset]
    return at + len(text)


@kernel
def _put_whole(out: Bytes, at: int, number: int) -> int:
    end, rest = at + 1, number // 10
    while rest:
        end, rest = end + 1, rest // 10
    for place in range(end - 1, at - 1, -1):
        out[place] = 48 + number % 10
        number //= 10
    return end


@kernel
def _put_entry(out: Bytes, at: int, entry: Row, score: Bytes, names: Texts) -> int:
    at = _put(out, _put(out, at, b'{"item":'), text_at(names, entry.item))
    at = _put(out, _put(out, at, b',"score":'), score)
    at = _put(out, at, b',"because":{"if":[')
    if entry.left != NOTHING:
        at = _put(out, at, text_at(names, entry.left))
    at = _put_whole(out, _put(out, at, b'],"together":'), entry.together)
    at = _put_whole(out, _put(out, at, b',"support":'), entry.support)
    return _put(out, at, b',"source":"personal"}}')


@kernel
def _put_list(out: Bytes, at: int, lists: Lists, number: int, sources: _Sources) -> int:
    at = _put(out, at, b"[")
    for pick in range(lists.ends[number], lists.ends[number + 1]):
        if pick > lists.ends[number]:
            at = _put(out, at, b",")
        index = lists.picks[pick]
        entry = lists.entries[index]
        if entry.end:
            at = _put(out, at, out[entry.start : entry.end])
        else:
            entry.start = at
            score = text_at(sources.scores, index)[:-1]
            at = entry.end = _put_entry(out, at, entry, score, sources.names)
    return _put(out, at, b"]")


@kernel
def _put_records(out: Bytes, lists: Lists, runs: Ints, sources: _Sources) -> int:
    """One line for each list. A row of `runs` is a serial number, a step and a length."""
    at, number, texts = 0, 0, sources.runs
    for run in range(len(runs)):
        for offset in range(runs[run, 2]):
            at = _put(out, _put(out, at, b'{"id":'), text_at(texts, 3 * run)[:-1])
            at = _put_whole(out, _put(out, at, b"-"), runs[run, 0] + offset)
            at = _put(out, _put(out, at, b'","subject":'), text_at(texts, 3 * run + 1))
            at = _put(out, _put(out, at, b',"basket":'), text_at(texts, 3 * run + 2))
            at = _put_whole(out, _put(out, at, b',"step":'), runs[run, 1] + offset)
            at = _put_list(out, _put(out, at, b',"items":'), lists, number, sources)
            at = _put(out, at, b"}\n")
            number += 1
    return at


def _as_json(numbers: list[float]) -> Texts:
    """Each number's shortest exact text, followed by one byte of punctuation."""
    data = np.frombuffer(bytearray(b"0" + msgspec.json.encode(numbers)[1:]), np.uint8)
    ends = np.flatnonzero((data == ord(",")) | (data == ord("]")))
    return Texts(data[1:], np.append(0, ends).astype(np.int32))


class Publisher:
    """Collects the lists that kernels publish, until they are taken as text."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._runs: list[Run] = []
        self._reserved = 0
        self._out: Bytes = np.zeros(0, np.uint8)
        ints = np.zeros(1, np.int32)
        self.lists = Lists(np.zeros(1, ENTRY), ints, ints.copy(), np.zeros(1, _USED))

    def expect(self, run: Run, top: int) -> None:
        """Make room for the lists that the next kernel call will publish."""
        self._runs.append(run)
        self._reserved += run.length * top
        if self._reserved >= len(self.lists.picks):
            entries, picks, ends = (with_room(a, self._reserved + 1) for a in self.lists[:3])
            self.lists = Lists(entries, picks, ends, self.lists.used)

    def take(self) -> tuple[bytes, list[Run]]:
        """The records since the last call, as JSON Lines, and whose they are."""
        runs, vocabulary = self._runs, self._vocabulary
        if not runs:
            return b"", []
        entry_count, picks, records = self.lists.used.item(0)
        entries = self.lists.entries[:entry_count]
        entries["end"] = 0
        texts = [msgspec.json.encode(text) for run in runs for text in run[:3]]
        sources = _Sources(vocabulary.json, _as_json(entries["score"].tolist()), texts_of(texts))
        most = picks * (_MARGIN + 2 * vocabulary.longest_json)
        self._out = with_room(self._out, most + records * (_MARGIN + 3 * max(map(len, texts))))
        numbers = np.array([run[3:] for run in runs], np.int32)
        size = _put_records(self._out, self.lists, numbers, sources)
        self.discard()
        return self._out[:size].tobytes(), runs

    def discard(self) -> None:
        self._runs, self._reserved, self.lists.used[0] = [], 0, (0, 0, 0)
