"""Turns a backup's records into the state of some number of shards.

Every subject comes out counted in no statistic, and each shard is marked as restored, so whoever
opens it counts the population before serving. A subject that was erased after the backup was made
is left out, if its mark is at hand.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from nextevent.core.accuracy.totals import Totals
from nextevent.core.subjects.exposure import Exposure
from nextevent.core.subjects.mark import Mark
from nextevent.core.subjects.placing import home_partition
from nextevent.errors import InputError, StateError
from nextevent.runtime import recount, remembering
from nextevent.runtime.backups.erasures import erasures_among, erasures_end, marks_in
from nextevent.runtime.backups.snapshot import (
    MADE_AT,
    MADE_AT_KEY,
    SCRATCH_MEMORY,
    Snapshot,
    snapshot_of_folder,
)
from nextevent.settings import Settings, milliseconds
from nextevent.settings.stored import StoredSettings, changes_between, with_stored
from nextevent.state import codec, inbox, migrations
from nextevent.state.backup import read_backup
from nextevent.state.codec import Writes
from nextevent.state.folder import DATABASE, StateFolder
from nextevent.state.store import Store, StoreMemory
from nextevent.state.subjects import HEAD

SHARED = -1
"""In place of a shard's number, for a record that belongs to none."""
_CLOCKS_APART = 86_400_000
_RECORDS_A_PIECE = 512

_Piece = Mapping[bytes, bytes | None]


class Restored(NamedTuple):
    subjects: int
    erasures_end: float
    """The time up to which it knows of erasures. Infinite if it has them all."""
    changes: list[str]
    """How its settings differ from those of the state that it has replaced."""


class Resharder:
    def __init__(self, shards: int, later_marks: Mapping[bytes, Mark]) -> None:
        """`later_marks` are of erasures that the backup may not know of, by key."""
        self.subjects = [0] * shards
        self._shards = shards
        self._later_marks = dict(later_marks)
        self._made_at = 0
        self._totals = Totals()
        self._erased: list[tuple[str, Exposure]] = []
        """Subjects that are left out, and must leave the experiment once the totals are read."""
        self._home: int | None = None
        """That of the subject whose parts are being read. None if it is left out."""

    def placed(self, records: Iterable[_Piece]) -> Iterator[dict[int, Writes]]:
        """The records of each piece of a backup, by shard, and then those that close each shard."""
        for piece in records:
            placed: dict[int, Writes] = {}
            for key, value in piece.items():
                for number, new_value in self._place(key, value or b""):
                    placed.setdefault(number, {})[key] = new_value
            yield placed
        closing_records = {number: self._closing(number) for number in range(self._shards)}
        for key, mark in self._later_marks.items():
            closing_records[mark.placing_hash % self._shards][key] = codec.MARK.encode(mark)
        yield closing_records

    def _place(self, key: bytes, value: bytes) -> Iterator[tuple[int, bytes]]:
        if key.startswith(codec.SUBJECTS):
            if len(key) == codec.HEAD_KEY_BYTES:
                value = self._place_subject(key, value)
            if self._home is not None:
                yield self._home, value
        elif key.startswith(codec.MARKS):
            mark = codec.MARK.decode(value)
            later = self._later_marks.get(key)
            if later is None or mark.removed_at >= (later.erased_at or 0):
                self._later_marks.pop(key, None)
                yield mark.placing_hash % self._shards, value
        elif key.startswith(inbox.PREFIX):
            in_flight = inbox.IN_FLIGHT.decode(value)
            if codec.mark_key(codec.subject_key(in_flight.subject)) not in self._later_marks:
                yield in_flight.place % self._shards, value
        elif key.startswith(codec.CLAIMS):
            claim = codec.CLAIM.decode(value)
            if codec.MARKS + (claim.holder or b"") not in self._later_marks:
                yield claim.place % self._shards, value
        elif key == MADE_AT_KEY:
            self._made_at = MADE_AT.decode(value)
        elif key == remembering.KEY:
            self._drop_expired_marks(remembering.STORED.decode(value))
            yield SHARED, value
        elif key == codec.TOTALS_KEY:
            self._totals = codec.TOTALS.decode(value)
        elif key in (codec.LEARNED_KEY, codec.CLOCK_KEY):
            yield from ((number, value) for number in range(self._shards))
        elif not key.startswith(migrations.NOT_RESTORED):
            yield SHARED, value

    def _drop_expired_marks(self, stored: StoredSettings) -> None:
        """A subject whose mark had expired by the time of the backup may be in a new life there.

        Any other mark that the backup lacks is news to it, however old: the state that it was made
        of may itself have been restored without that erasure.
        """
        keep = with_stored(Settings(), stored, ["keep_marks"]).limits.keep_marks
        lifetime = milliseconds(keep) if keep else None
        self._later_marks = {
            key: mark
            for key, mark in self._later_marks.items()
            if not mark.has_expired(self._made_at - _CLOCKS_APART, lifetime)
        }

    def _place_subject(self, key: bytes, value: bytes) -> bytes:
        head = HEAD.decode(value)
        self._home = None
        if codec.mark_key(key) not in self._later_marks:
            self._home = home_partition(head.subject, self._shards)
            self.subjects[self._home] += not head.is_visitor
        elif head.exposure:
            self._erased.append((head.subject, head.exposure))
        head.counted = 0
        head.patched_from = 0
        return HEAD.encode(head)

    def _closing(self, number: int) -> Writes:
        """The first shard takes over the whole pipeline's sums, which have no subject to go by.

        The baskets are shared out, since by them each shard knows whether a model needs training.
        """
        whole = self._totals
        while self._erased:
            whole.experiment.withdraw(*self._erased.pop())
        totals = replace(whole) if number == 0 else whole.remainder()
        totals.subjects = self.subjects[number]
        totals.baskets = whole.baskets // self._shards + (number < whole.baskets % self._shards)
        return {
            codec.TOTALS_KEY: codec.TOTALS.encode(totals),
            recount.KEY: recount.PROGRESS.encode(recount.RESTORED),
        }


def restore_folder(
    file: Path, state: Path, newer: Sequence[Path], may_replace: bool, report: Callable[[int], None]
) -> Restored:
    """`newer` are states and backups whose erasures hold too. `report` gets the bytes read."""
    if not file.is_file():
        raise InputError(f"{file}: There is no such file. Check the path.")
    marks = [mark for source in newer for mark in marks_in(source)]
    ends = list(map(erasures_end, newer))
    replaced = None
    with closing(StateFolder(state, "embedded", is_for_restore=True)) as folder:
        if (state / DATABASE).exists():
            with snapshot_of_folder(state) as old:
                if not may_replace:
                    _require_nothing_to_lose(old, state)
                replaced = remembering.stored_in(old.shared)
            marks += marks_in(state)
            ends.append(erasures_end(state))
        resharder = Resharder(1, erasures_among(marks))
        changes = _fill(folder, resharder, read_backup(file, report), replaced)
    return Restored(sum(resharder.subjects), max([erasures_end(file), *ends]), changes)


def _require_nothing_to_lose(old: Snapshot, state: Path) -> None:
    if old.shared.has_any(codec.SUBJECTS):
        held = f"state, of {old.subject_count():,} subjects"
    elif old.shared.has_any(codec.LISTINGS) or old.shared.has_any(codec.CAMPAIGNS):
        held = "a catalogue or campaigns"
    else:
        return
    raise StateError(
        f"{state} already holds {held}. Pass --yes to replace it, which keeps its erasures, or "
        "restore into a new folder."
    )


def restore_snapshot(snapshot: Snapshot, state: Path, report: Callable[[int], None]) -> None:
    """Into a new folder. `report` gets the number of subjects so far."""
    resharder = Resharder(1, {})
    records = snapshot.records()

    def pieces() -> Iterator[_Piece]:
        while piece := dict(islice(records, _RECORDS_A_PIECE)):
            yield piece
            report(resharder.subjects[0])

    with closing(StateFolder(state, "embedded", is_for_restore=True)) as folder:
        _fill(folder, resharder, pieces(), None)


def _fill(
    folder: StateFolder,
    resharder: Resharder,
    pieces: Iterable[_Piece],
    replaced: StoredSettings | None,
) -> list[str]:
    """Returns how the settings have changed from those `replaced`."""
    changes = []
    with (
        folder.new_database() as draft,
        closing(Store(draft, StoreMemory(SCRATCH_MEMORY))) as store,
    ):
        for placed in resharder.placed(pieces):
            for writes in placed.values():
                store.write(writes)
        if replaced and (stored := remembering.stored_in(store)):
            stored = stored.with_guards_of(replaced)
            store.write({remembering.KEY: remembering.STORED.encode(stored)})
            changes = changes_between(replaced, stored)
        store.sync()
    return changes
