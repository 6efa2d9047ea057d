"""What a shard keeps beside its patients for their risks: its clock, its agendas, and who is where.

All of it can be found again from the patients, so a backup leaves it out. A store that lacks it, or
was counted with other competing events, has every patient visited once: that is its *round*.
"""

from collections.abc import Iterator

from msgspec import Struct

from nextevent.core.models.toolkit import Toolkit
from nextevent.core.subjects.placing import identity_hash
from nextevent.state import codec
from nextevent.state.codec import Codec, Writes
from nextevent.state.purge import purge_notes
from nextevent.state.store import Store
from nextevent.timelines.names.shared_names import SharedNames
from nextevent.timelines.names.tallies import Tallies
from nextevent.timelines.risk.agenda import Agenda
from nextevent.timelines.risk.clock import FeedClock, Votes

PUBLISHED_VOTES = b"k"
VOTES = Codec(Votes)
_HEAD_KEY = b"vh"
_LOCATIONS = b"vl"
_LOCATED = Codec(tuple[str, str], "Located")
_PAGE = 1024


class _Head(Struct, array_like=True):
    competing: tuple[str, ...]
    votes: Votes
    next_key: bytes | None = codec.SUBJECTS
    """Where the round goes on."""


_HEAD = Codec(_Head, "Register")


class Register(Tallies):
    def __init__(self, toolkit: Toolkit, store: Store, shard: int) -> None:
        super().__init__(toolkit.shared(SharedNames), store, shard)
        self.competing = tuple(sorted(set(toolkit.settings.subjects.competing)))
        self.clock = toolkit.shared(FeedClock)
        self.bins = Agenda(store, b"vb")
        """For the windows, by the clock of the whole feed."""
        self.forecasts = Agenda(store, b"vf")
        """By this shard's own clock. A forecast is judged only once, so it must wait for a shard
        that is behind."""
        self._store = store
        self._stored_head = store.get(_HEAD_KEY)
        head = _HEAD.decode(self._stored_head) if self._stored_head else _Head((), Votes())
        is_same = self._stored_head and head.competing == self.competing
        self._head = head if is_same else _Head(self.competing, head.votes)
        self._take_own_votes()

    @property
    def is_on_its_round(self) -> bool:
        return self._head.next_key is not None

    @property
    def is_due(self) -> bool:
        return (
            self.is_on_its_round
            or self.bins.is_due(self.clock.settled)
            or self.forecasts.is_due(self.settled_here)
        )

    def next_of_round(self) -> bytes | None:
        """A patient's hash. None ends the round."""
        assert self._head.next_key
        found = next(self._store.scan(codec.SUBJECTS, self._head.next_key), None)
        head_key = found and found[0][: codec.HEAD_KEY_BYTES]
        self._head.next_key = head_key + b"\xff" if head_key else None
        return head_key.removeprefix(codec.SUBJECTS) if head_key else None

    def vote(self, subject_id: str, time: int, is_future: bool) -> None:
        if self._head.votes.vote(subject_id, time, is_future):
            self._take_own_votes()
            key = PUBLISHED_VOTES + self._shard.to_bytes(4)
            self._unpublished[key] = VOTES.encode(self._head.votes)

    def locate(self, subject_id: str, location: str) -> None:
        key = _LOCATIONS + identity_hash(subject_id)
        self._unstored[key] = _LOCATED.encode((subject_id, location)) if location else None

    def erase_location(self, subject_id: str) -> None:
        self.locate(subject_id, "")
        self._unstored |= purge_notes([_LOCATIONS])

    def located(self) -> Iterator[tuple[str, str]]:
        """Each patient who is somewhere, and where. The store may be written meanwhile."""
        start: bytes | None = _LOCATIONS
        while start:
            found, start = self._store.page(_LOCATIONS, start, _PAGE)
            yield from (_LOCATED.decode(value) for _, value in found)

    def take_writes(self) -> Writes:
        writes = super().take_writes() | self.bins.take_writes() | self.forecasts.take_writes()
        if (head := _HEAD.encode(self._head)) != self._stored_head:
            self._stored_head = writes[_HEAD_KEY] = head
        return writes

    def _take_own_votes(self) -> None:
        self.clock.hear(self._head.votes)
        self.settled_here = self.clock.settled_by(self._head.votes)
