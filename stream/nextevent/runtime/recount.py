"""Counts a statistic that the population lacks, from the stored histories, while events go on.

Each subject notes the statistics that it is counted in. One that lacks some is counted into them
before any event changes it, and a scan finds the rest. So every basket is counted exactly once,
whatever arrives meanwhile, and a recount that is interrupted goes on from its last commit.

On Kafka, a partition tells all the others when it starts and when it has finished. A statistic is
*complete* in a partition's rows once it has heard the last from every partition.
"""

import logging
import time
from collections.abc import Callable, Sequence
from functools import reduce
from operator import and_

from msgspec import Struct

from nextevent.core.arrival import wall_clock
from nextevent.core.population.statistic import numbers_in
from nextevent.core.population.update_log import ShardId
from nextevent.core.population.updates import CountUpdate
from nextevent.core.subjects.subject import Subject
from nextevent.state import codec
from nextevent.state.cache import SubjectCache
from nextevent.state.codec import Codec, Writes
from nextevent.state.store import Store
from nextevent.state.subjects import HEAD

log = logging.getLogger(__name__)

KEY = b"c"
_STEP_SECONDS = 0.05
_REVIEW_MS = 3_600_000
_UNNEEDED_MS = 12 * _REVIEW_MS
_MOST_KEYS_A_STEP = 4096
_UPDATES_AT_ONCE = 256


class Progress(Struct, array_like=True):
    """Sets of statistics are masks."""

    first: int
    """Those that counting began with. A subject or an update that names none is in these."""
    wanted: int
    next_key: bytes | None = None
    """Where the scan goes on. None if every subject is counted in all that is wanted."""
    finished: dict[int, int] = {}
    """By partition: those that it has finished sending."""
    is_restored: bool = False
    """Whether the state came from a backup, and has yet to be counted at all."""
    are_shares_bounded: bool = False
    """Whether a scan has held every stored history to its share, since it may have come whole."""
    needed_at: dict[int, int] = {}
    """By a statistic's number: when some process last said that it needs it, by our clock."""


PROGRESS = Codec(Progress)
RESTORED = Progress(first=0, wanted=0, is_restored=True)


class Recounter:
    def __init__(
        self,
        store: Store,
        cache: SubjectCache,
        first: int,
        shard_id: ShardId,
        send: Callable[[Sequence[CountUpdate]], None],
    ) -> None:
        """`send` takes updates to the population. One with no items is for every partition."""
        self._stored = store.get(KEY)
        self.progress = PROGRESS.decode(self._stored) if self._stored else Progress(first, first)
        if not self.progress.are_shares_bounded and not self.is_scanning:
            if store.has_any(codec.SUBJECTS):
                self.progress.next_key = codec.SUBJECTS
            else:
                self.progress.are_shares_bounded = True
        self._store = store
        self._cache = cache
        self._shard_id = shard_id
        self._send = send
        self._review_at = wall_clock() + _REVIEW_MS
        cache.counted = self.progress.wanted
        cache.recount = self._recount_subject

    @property
    def is_scanning(self) -> bool:
        return self.progress.next_key is not None

    @property
    def share_done(self) -> float:
        """Keys are hashes, so the scan's place among them says how far it has come."""
        if self.progress.next_key is None:
            return 1.0
        return int.from_bytes(self.progress.next_key[1:3].ljust(2, b"\0")) / 2**16

    @property
    def complete(self) -> int:
        """The statistics that every partition has finished sending, as a mask."""
        progress = self.progress
        numbers = range(self._shard_id.partitions)
        return reduce(and_, (progress.finished.get(n, progress.first) for n in numbers))

    @property
    def is_complete(self) -> bool:
        return not self.progress.wanted & ~self.complete

    def want(self, statistics: int) -> None:
        """Count these from now on, until a `review` finds that nobody needs them."""
        progress = self.progress
        if statistics & ~progress.wanted:
            self._cache.counted = progress.wanted = progress.wanted | statistics
            progress.next_key = codec.SUBJECTS
            self._send([CountUpdate((), statistics=progress.wanted)])

    @property
    def is_review_due(self) -> bool:
        return wall_clock() >= self._review_at

    def review(self, needed: int) -> None:
        """Tell all partitions what this process needs, and drop what none has needed for hours.

        Dropping is a recount in reverse: the same scan subtracts each subject.
        """
        progress = self.progress
        now = wall_clock()
        self._review_at = now + _REVIEW_MS
        self._note_need(needed)
        self._send([CountUpdate((), statistics=needed)])
        unneeded = sum(
            1 << number
            for number in numbers_in(progress.wanted)
            if now - progress.needed_at.setdefault(number, now) > _UNNEEDED_MS
        )
        if unneeded and not self.is_scanning:
            for number in numbers_in(unneeded):
                del progress.needed_at[number]
            self._cache.counted = progress.wanted = progress.wanted & ~unneeded
            progress.next_key = codec.SUBJECTS
            # They stop being complete now, and not only when the last subject has left them.
            self._announce_finished()

    def hear(self, notice: CountUpdate) -> None:
        """Take an update that has no items."""
        statistics = notice.statistics or 0
        if notice.finished_by is not None:
            self.progress.finished[notice.finished_by] = statistics
        elif self.progress.needed_at:
            # Until the first review no time is stored, so that a replay gives the same bytes.
            self._note_need(statistics)
        self.want(statistics)

    def step(self) -> None:
        """Scan on for a moment. Every earlier change must be in the store."""
        progress = self.progress
        if progress.next_key is None:
            return
        deadline = time.monotonic() + _STEP_SECONDS
        is_first = progress.next_key == codec.SUBJECTS
        updates: list[CountUpdate] = []

        def recount(subject: Subject) -> None:
            updates.extend(self._changes_of(subject))
            if not progress.are_shares_bounded:
                updates.extend(subject.trim_share())

        is_finished = True
        for count, (key, value) in enumerate(self._store.scan(codec.SUBJECTS, progress.next_key)):
            if count == _MOST_KEYS_A_STEP or (count and time.monotonic() > deadline):
                progress.next_key = key
                is_finished = False
                break
            if is_first and not count:
                log.info("recounting", extra={"partition": self._shard_id.number})
            if len(key) == codec.HEAD_KEY_BYTES:
                head = HEAD.decode(value)
                may_exceed_share = not progress.are_shares_bounded and head.part_count > 1
                if head.counted != progress.wanted or may_exceed_share:
                    self._cache.revise(head, key, recount)
            if len(updates) >= _UPDATES_AT_ONCE:
                self._send(updates.copy())
                updates.clear()
        self._send(updates)
        if is_finished:
            progress.next_key = None
            progress.are_shares_bounded = True
            self._announce_finished()

    def take_writes(self) -> Writes:
        value = PROGRESS.encode(self.progress)
        if value == self._stored:
            return {}
        self._stored = value
        return {KEY: value}

    def _announce_finished(self) -> None:
        """Tell every partition that this one has sent all of what is wanted, and no more."""
        number = self._shard_id.number
        self._send([CountUpdate((), statistics=self.progress.wanted, finished_by=number)])

    def _note_need(self, statistics: int) -> None:
        self.progress.needed_at |= dict.fromkeys(numbers_in(statistics), wall_clock())

    def _recount_subject(self, subject: Subject) -> None:
        """The cache calls this before a subject changes, if it is not counted as is wanted."""
        self._send(self._changes_of(subject))

    def _changes_of(self, subject: Subject) -> list[CountUpdate]:
        """What makes it counted as is wanted. The caller must send them."""
        counted = self.progress.first if subject.counted is None else subject.counted
        updates = []
        if (lacking := self.progress.wanted & ~counted) and subject.exists:
            updates += subject.updates_for(lacking)
        if (dropped := counted & ~self.progress.wanted) and subject.exists:
            updates += subject.updates_undoing(dropped, erases=False)
        subject.counted = self.progress.wanted
        subject.needs_whole_write = True
        return updates
