"""How a subject is stored: its head under its own key, and each numbered part under a longer one.

The head lists the parts, so a subject is read without a scan. What the parts hold is up to the
domain: see `core.subjects.subject`.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import groupby
from typing import Any, TypeAlias, TypeVar

import msgspec
from msgspec import Struct

from nextevent.core.domain import Domain
from nextevent.core.subjects.exposure import Exposure
from nextevent.core.subjects.handover import typed
from nextevent.core.subjects.recent_ids import IdsHead
from nextevent.core.subjects.subject import Stored, Subject
from nextevent.core.subjects.sums import SubjectSums
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.state import codec
from nextevent.state.codec import HEAD_KEY_BYTES, Codec, Read, Writes, numbered_key, unreadable
from nextevent.state.store import Store

T = TypeVar("T")
_Numbers: TypeAlias = tuple[list[int], int]
"""Some numbers, and how many more follow the last of them one by one."""


class Head(Struct, array_like=True, gc=False):
    """Add fields at the end only, with defaults."""

    subject: str
    last_time: int | None
    last_arrival: int | None
    event_ids: IdsHead
    parts: dict[bytes, _Numbers]
    """By kind."""
    own: Any
    counted: int | None
    patched_from: int
    exposure: Exposure | None
    sums: SubjectSums | None
    is_visitor: bool = False

    @property
    def part_count(self) -> int:
        return sum(len(numbers) + more for numbers, more in self.parts.values())


HEAD = Codec(Head)
_codec_of: Callable[[Any], Codec[Any]] = cache(Codec)


class _Stored(Stored):
    def __init__(self, blank: Stored, head: Head, key: bytes, read: Read) -> None:
        super().__init__(blank.domain, blank.vocabulary, blank.ids_kept, blank.is_for_recount)
        self.event_ids = head.event_ids
        self._head = head
        self._key = key
        self._read = read

    def own(self, own_type: type[T]) -> T:
        return typed(self._head.own, own_type)

    def parts(self, kind: bytes, part_type: type[T]) -> dict[int, T]:
        numbers, more = self._head.parts.get(kind, ([], 0))
        later = range(numbers[-1] + 1, numbers[-1] + 1 + more) if numbers else ()
        decode = _codec_of(part_type).decode
        keys = ((n, numbered_key(self._key + kind, n)) for each in (numbers, later) for n in each)
        return {number: decode(self._read(key)) for number, key in keys}


class SubjectReader:
    def __init__(self, blank: Stored, read: Read) -> None:
        self._domain = blank.domain
        self._read = read
        self._blank = blank

    def subject(self, subject_id: str, key: bytes) -> Subject:
        """A blank one, if none is stored. Either may have a mark."""
        if (stored := self._read(key)) is None:
            subject = self._domain.subject(subject_id, self._blank)
        else:
            subject = self.with_head(HEAD.decode(stored), key)
        if stored := self._read(codec.mark_key(key)):
            subject.mark = codec.MARK.decode(stored)
        return subject

    def with_head(self, head: Head, key: bytes) -> Subject:
        try:
            subject = self._domain.subject(
                head.subject, _Stored(self._blank, head, key, self._read)
            )
        except (OverflowError, msgspec.ValidationError) as error:
            raise unreadable(error) from None
        subject.exists = True
        subject.is_visitor = head.is_visitor
        subject.needs_whole_write = False
        subject.last_time = head.last_time
        subject.last_arrival = head.last_arrival
        subject.counted = head.counted
        subject.patched_from = head.patched_from
        subject.exposure = head.exposure
        subject.sums = head.sums or subject.sums
        return subject


def write_changes(subject: Subject, key: bytes, writes: Writes) -> None:
    """Add the subject's head and its changed parts to `writes`."""
    listed = {}
    for kind, (parts, changed) in subject.parts().items():
        for number in changed:
            value = codec.encode(parts[number]) if number in parts else None
            writes[numbered_key(key + kind, number)] = value
        changed.clear()
        if parts:
            listed[kind] = _shortened(list(parts))
    head = Head(
        subject.id,
        subject.last_time,
        subject.last_arrival,
        subject.event_ids.head,
        listed,
        subject.own(),
        subject.counted,
        subject.patched_from,
        subject.exposure,
        subject.sums,
        subject.is_visitor,
    )
    writes[key] = HEAD.encode(head)
    subject.note_written()


def _shortened(numbers: list[int]) -> _Numbers:
    """Most end in a long run, so a head does not grow with the history."""
    last = len(numbers) - 1
    start = bisect_left(range(last), numbers[last] - last, key=lambda place: numbers[place] - place)
    is_run = numbers[start:] == list(range(numbers[start], numbers[last] + 1))
    return (numbers[: start + 1], last - start) if is_run else (numbers, 0)


def keys_of(subject: Subject, key: bytes) -> Iterator[bytes]:
    """Every key under which a part of the subject may be stored."""
    yield key
    for kind, (parts, changed) in subject.parts().items():
        yield from (numbered_key(key + kind, number) for number in changed.union(parts))


def heads(stored: Iterable[tuple[bytes, bytes]]) -> Iterator[Head]:
    """Those among some of the subjects' stored keys and values."""
    return (HEAD.decode(value) for key, value in stored if len(key) == HEAD_KEY_BYTES)


def subjects_in(store: Store, domain: Domain, vocabulary: Vocabulary) -> Iterator[Subject]:
    """Each is read whole, and none is kept."""
    reader = SubjectReader(Stored(domain, vocabulary, ids_kept=1), store.get)
    for head in heads(store.scan(codec.SUBJECTS)):
        yield reader.subject(head.subject, codec.subject_key(head.subject))


def parts_in(store: Store, kind: bytes, part_type: type[T]) -> Iterator[list[T]]:
    """For each subject that has any: its parts of this kind, in the order of their numbers."""
    stored = store.scan(codec.SUBJECTS)
    parts = (each for each in stored if each[0][HEAD_KEY_BYTES:].startswith(kind))
    for _, own in groupby(parts, lambda each: each[0][:HEAD_KEY_BYTES]):
        yield [_codec_of(part_type).decode(value) for _, value in own]
