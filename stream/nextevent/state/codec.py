"""The stored format, which RocksDB and the changelog share. docs/state.md describes it.

A value is one version byte and then MessagePack. Records are arrays, so a later release may add
fields at the end of one, with defaults, and nothing else without a new version.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, Generic, TypeAlias, TypeVar

import msgspec
from msgspec import Struct

from nextevent.baskets.cart import Cart
from nextevent.baskets.history import ClosedBasket, History
from nextevent.core.accuracy.totals import Totals
from nextevent.core.events import Listing
from nextevent.core.subjects.claim import Claim
from nextevent.core.subjects.exposure import Exposure
from nextevent.core.subjects.ledger import Ledger
from nextevent.core.subjects.mark import Mark
from nextevent.core.subjects.placing import identity_hash
from nextevent.core.subjects.recent_ids import CHUNK, RecentIds
from nextevent.core.subjects.scorecard import Scorecard
from nextevent.core.subjects.subject import Subject
from nextevent.core.subjects.trend_clock import TrendClock
from nextevent.errors import CorruptStateError, StateError
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.timelines.names.wordings import Wording, Wordings
from nextevent.timelines.timeline import Occurrence, Progress, Timeline

FORMAT = 3

Writes: TypeAlias = dict[bytes, bytes | None]
"""Values by key. None deletes."""
Read: TypeAlias = Callable[[bytes], bytes | None]

SUBJECTS = b"s"
HEAD_KEY_BYTES = 17
TOTALS_KEY = b"t"
MARKS = b"m"
CLAIMS = b"r"
LOCAL = b"local/"
"""Keys that concern one store alone, and never enter a changelog."""
SHARED_PLACES = (b"j", b"qj", b"qn", b"qv", b"vt", CLAIMS)
"""Where an erased subject can have left values beyond its own keys: patches, the journal, item
names, item sums, tallies of wordings and claims."""
UNIT_KEY = b"u"
LEARNED_KEY = b"w"
CLOCK_KEY = b"h"
LISTINGS = b"k"
DESCRIPTIONS = b"n"
# The parts of a subject, whose keys go on from its own.
_CART = b"c"
_SEGMENT = b"h"
_EVENT_IDS = b"e"
_SPENT_BASKETS = b"x"
_OCCURRENCES = b"o"
_WORDINGS = b"w"

_NUMBER_BYTES = 5

T = TypeVar("T")
_VERSION = bytes([FORMAT])
_pack = msgspec.msgpack.Encoder().encode


class Codec(Generic[T]):
    """Turns one type into stored values and back."""

    def __init__(self, stored_type: type[T]) -> None:
        self._unpack = msgspec.msgpack.Decoder(stored_type).decode

    def encode(self, value: T) -> bytes:
        return _VERSION + _pack(value)

    def decode(self, data: bytes | None) -> T:
        if not data:
            raise CorruptStateError("A stored record is missing. Restore the state from a backup.")
        if data[0] > FORMAT:
            raise StateError(
                f"The state holds a record of format {data[0]}, and this release reads up to "
                f"format {FORMAT}. Upgrade nextevent."
            )
        return self.decode_part(memoryview(data)[1:])

    def encode_part(self, value: T) -> msgspec.Raw:
        """Without the version, to stand within other values."""
        return msgspec.Raw(_pack(value))

    def decode_part(self, data: bytes | memoryview) -> T:
        try:
            return self._unpack(data)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise CorruptStateError(
                f"A stored record cannot be read ({error}). Restore the state from a backup."
            ) from None


class _Ids(Struct, array_like=True, gc=False):
    total: int
    chunks: int
    tail: list[str]


class Head(Struct, array_like=True, gc=False):
    """The value under a subject's own key, which leads to all its other parts."""

    subject: str
    last_time: int | None
    baskets_begun: int
    carts: list[int]
    segments: list[int]
    event_ids: _Ids
    spent_baskets: _Ids
    timeline: tuple[list[int], Progress] | None = None
    counted: int | None = None
    patched_from: int = 0
    later_segments: int = 0
    """So many more follow the last of `segments`, with consecutive numbers."""
    exposure: Exposure | None = None
    wordings: tuple[int, ...] = ()
    is_guest: bool = False
    last_arrival: int | None = None
    ledger: Ledger | None = None

    @property
    def all_segments(self) -> Iterator[int]:
        yield from self.segments
        if self.segments:
            first = self.segments[-1] + 1
            yield from range(first, first + self.later_segments)


class _Cart(Struct, array_like=True, gc=False):
    id: str
    token: str
    opened: int | None
    touched: int | None
    lists_emitted: int
    quantities: dict[str, float]
    removed: list[str]
    cards: dict[str, Scorecard]
    flags_emitted: int
    period: int = 0
    store: str | None = None
    credited: dict[str, str] = {}
    added: list[str] = []


HEAD = Codec(Head)
MARK = Codec(Mark)
CLAIM = Codec(Claim)
TOTALS = Codec(Totals)
LISTING = Codec(Listing)
_CARTS = Codec(_Cart)
_SEGMENTS = Codec(list[ClosedBasket])
_CHUNKS = Codec(list[str])
_TIMELINE_SEGMENTS = Codec(list[Occurrence])
WORDINGS = Codec(list[Wording])
CLOCK = Codec(TrendClock)
UNIT = Codec(str)
LEARNED = Codec(dict[str, Any])


def subject_key(subject_id: str) -> bytes:
    """A hash, because keys outlive their values: in tombstones, and in RocksDB's own files."""
    return SUBJECTS + identity_hash(subject_id)


def mark_key(key: bytes) -> bytes:
    """From a subject's own key."""
    return MARKS + key.removeprefix(SUBJECTS)


def numbered_key(prefix: bytes, number: int) -> bytes:
    return prefix + number.to_bytes(_NUMBER_BYTES)


def key_number(key: bytes) -> int:
    return int.from_bytes(key[-_NUMBER_BYTES:])


def _part(key: bytes, kind: bytes, number: int) -> bytes:
    return key + kind + number.to_bytes(_NUMBER_BYTES)


def _id_lists(subject: Subject) -> tuple[tuple[bytes, RecentIds], ...]:
    return (_EVENT_IDS, subject.event_ids), (_SPENT_BASKETS, subject.spent_baskets)


def read_subject(
    subject_id: str, key: bytes, read: Read, vocabulary: Vocabulary, ids_kept: int
) -> Subject:
    try:
        subject = _read_subject(subject_id, key, read, vocabulary, ids_kept)
    except OverflowError:
        raise CorruptStateError(
            "A stored subject names parts that cannot exist. Restore the state from a backup."
        ) from None
    if stored := read(mark_key(key)):
        subject.mark = MARK.decode(stored)
    return subject


def _read_subject(
    subject_id: str, key: bytes, read: Read, vocabulary: Vocabulary, ids_kept: int
) -> Subject:
    if (stored := read(key)) is None:
        return Subject(subject_id, History({}, vocabulary), ids_kept)
    head = HEAD.decode(stored)
    segments = {n: _SEGMENTS.decode(read(_part(key, _SEGMENT, n))) for n in head.all_segments}
    subject = Subject(subject_id, History(segments, vocabulary), ids_kept)
    subject.exists = True
    subject.needs_whole_write = False
    subject.counted = head.counted
    subject.is_guest = head.is_guest
    subject.last_arrival = head.last_arrival
    subject.exposure = head.exposure
    if head.ledger is not None:
        subject.ledger = head.ledger
    subject.patched_from = head.patched_from
    subject.last_time = head.last_time
    subject.baskets_begun = head.baskets_begun
    for number in head.carts:
        cart = _CARTS.decode(read(_part(key, _CART, number)))
        subject.carts[cart.id] = Cart(number, *msgspec.structs.astuple(cart))

    def read_ids(kind: bytes, ids: _Ids) -> RecentIds:
        numbers = range(ids.total // CHUNK - ids.chunks, ids.total // CHUNK)
        chunks = {n: _CHUNKS.decode(read(_part(key, kind, n))) for n in numbers}
        return RecentIds(ids_kept, ids.total, chunks, ids.tail)

    subject.event_ids = read_ids(_EVENT_IDS, head.event_ids)
    subject.spent_baskets = read_ids(_SPENT_BASKETS, head.spent_baskets)
    if head.timeline:
        numbers, progress = head.timeline
        timeline_segments = {
            n: _TIMELINE_SEGMENTS.decode(read(_part(key, _OCCURRENCES, n))) for n in numbers
        }
        subject.timeline = Timeline(progress, timeline_segments)
    if head.wordings:
        subject.wordings = Wordings(
            {n: WORDINGS.decode(read(_part(key, _WORDINGS, n))) for n in head.wordings}
        )
    return subject


def write_changes(subject: Subject, key: bytes, stored_carts: list[int], writes: Writes) -> None:
    """Add the subject's head and changed parts to `writes`, given the carts that are stored now."""
    for number in stored_carts:
        if number in subject.changed_carts:
            writes[_part(key, _CART, number)] = None
    for cart in subject.carts.values():
        if cart.number in subject.changed_carts:
            fields = msgspec.structs.astuple(cart)[1:]
            writes[_part(key, _CART, cart.number)] = _CARTS.encode(_Cart(*fields))
    subject.changed_carts.clear()
    subject.needs_whole_write = False
    subject.has_reshaped_cart = False

    history = subject.history
    _write_parts(key, _SEGMENT, _SEGMENTS, history.segments, history.changed, writes)
    id_lists = []
    for kind, ids in _id_lists(subject):
        _write_parts(key, kind, _CHUNKS, ids.chunks, ids.changed, writes)
        id_lists.append(_Ids(ids.total, len(ids.chunks), ids.tail))

    carts = [cart.number for cart in subject.carts.values()]
    segments, later_segments = _without_last_run(list(history.segments))
    event_ids, spent = id_lists
    head = Head(
        subject.id, subject.last_time, subject.baskets_begun, carts, segments, event_ids, spent
    )
    if timeline := subject.timeline:
        _write_parts(
            key, _OCCURRENCES, _TIMELINE_SEGMENTS, timeline.segments, timeline.changed, writes
        )
        head.timeline = list(timeline.segments), timeline.progress
    if (wordings := subject.wordings) is not None:
        _write_parts(key, _WORDINGS, WORDINGS, wordings.segments, wordings.changed, writes)
        head.wordings = tuple(wordings.segments)
    head.later_segments = later_segments
    head.counted = subject.counted
    head.is_guest = subject.is_guest
    head.last_arrival = subject.last_arrival
    head.exposure = subject.exposure
    head.ledger = subject.ledger
    head.patched_from = subject.patched_from
    writes[key] = HEAD.encode(head)


def _without_last_run(numbers: list[int]) -> tuple[list[int], int]:
    """Less those at the end that each follow the one before, and how many those are."""
    if not numbers:
        return [], 0
    last = len(numbers) - 1
    start = bisect_left(range(last), numbers[last] - last, key=lambda place: numbers[place] - place)
    return numbers[: start + 1], last - start


def _write_parts(
    key: bytes, kind: bytes, codec: Codec[T], parts: dict[int, T], changed: set[int], writes: Writes
) -> None:
    for number in changed:
        writes[_part(key, kind, number)] = codec.encode(parts[number]) if number in parts else None
    changed.clear()


def heads(stored: Iterable[tuple[bytes, bytes]]) -> Iterator[Head]:
    """Those among some of the subjects' stored keys and values."""
    return (HEAD.decode(value) for key, value in stored if len(key) == HEAD_KEY_BYTES)


def subjects_in(
    stored: Iterable[tuple[bytes, bytes]], read: Read, vocabulary: Vocabulary
) -> Iterator[Subject]:
    """Those whose heads are among these keys and values, read whole."""
    for head in heads(stored):
        yield read_subject(head.subject, subject_key(head.subject), read, vocabulary, ids_kept=1)


def histories(stored: Iterable[tuple[bytes, bytes]]) -> Iterator[list[ClosedBasket]]:
    """Each subject's baskets, from subjects' stored keys and values in the order of the keys."""
    segments = (each for each in stored if each[0][HEAD_KEY_BYTES:].startswith(_SEGMENT))
    for _, own in groupby(segments, lambda each: each[0][:HEAD_KEY_BYTES]):
        yield [basket for _, value in own for basket in _SEGMENTS.decode(value)]


def wordings_in(stored: Iterable[tuple[bytes, bytes]]) -> Iterator[Wording]:
    """Those of all patients, from subjects' stored keys and values."""
    for key, value in stored:
        if key[HEAD_KEY_BYTES:].startswith(_WORDINGS):
            yield from WORDINGS.decode(value)


def keys_of(subject: Subject, key: bytes, stored_carts: list[int]) -> Iterator[bytes]:
    """Every key under which a part of the subject may be stored."""
    yield key
    yield from (_part(key, _CART, number) for number in stored_carts)
    history = subject.history
    yield from (_part(key, _SEGMENT, n) for n in history.segments.keys() | history.changed)
    for kind, ids in _id_lists(subject):
        yield from (_part(key, kind, n) for n in ids.chunks.keys() | ids.changed)
    if timeline := subject.timeline:
        numbers = timeline.segments.keys() | timeline.changed
        yield from (_part(key, _OCCURRENCES, n) for n in numbers)
    if (wordings := subject.wordings) is not None:
        yield from (_part(key, _WORDINGS, n) for n in wordings.segments.keys() | wordings.changed)
