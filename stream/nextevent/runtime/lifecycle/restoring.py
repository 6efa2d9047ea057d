"""Turns a backup's records into the state of some number of shards.

Every subject comes out counted in no statistic, and each shard is marked as restored, so whoever
opens it counts the population before serving. A subject that was erased after the backup was made
is left out, if its mark is at hand.
"""

import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path

from nextevent.errors import StateError
from nextevent.evaluation.experiment import Experiment
from nextevent.evaluation.totals import Totals
from nextevent.runtime import recount
from nextevent.runtime.lifecycle.snapshot import SCRATCH_MEMORY
from nextevent.state import codec, inbox, journal
from nextevent.state.backup import read_backup
from nextevent.state.codec import Writes
from nextevent.state.folder import DATABASE, StateFolder
from nextevent.state.store import Store, StoreMemory
from nextevent.subjects.mark import Mark
from nextevent.subjects.placing import home_partition

SHARED = -1
"""In place of a shard's number, for a record that belongs to none."""


class Resharder:
    def __init__(self, shards: int, later_marks: Mapping[bytes, Mark]) -> None:
        """`later_marks` are of erasures that the backup may not know of, by key."""
        self.subjects = [0] * shards
        self._shards = shards
        self._later_marks = dict(later_marks)
        self._totals = Totals()
        self._home: int | None = None
        """That of the subject whose parts are being read. None if it is left out."""

    def placed(self, records: Iterable[Writes]) -> Iterator[dict[int, Writes]]:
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
            if later is None or (mark.erased_at or 0) >= (later.erased_at or 0):
                self._later_marks.pop(key, None)
                yield mark.placing_hash % self._shards, value
        elif key.startswith(inbox.PREFIX):
            in_flight = inbox.IN_FLIGHT.decode(value)
            if codec.mark_key(codec.subject_key(in_flight.subject)) not in self._later_marks:
                yield in_flight.place % self._shards, value
        elif key.startswith(codec.CLAIMS):
            yield codec.CLAIM.decode(value).place % self._shards, value
        elif key == codec.TOTALS_KEY:
            self._totals = codec.TOTALS.decode(value)
        elif key in (codec.LEARNED_KEY, codec.CLOCK_KEY):
            yield from ((number, value) for number in range(self._shards))
        elif not key.startswith((journal.PREFIX, b"local/purge")):  # Format 1 held these too.
            yield SHARED, value

    def _place_subject(self, key: bytes, value: bytes) -> bytes:
        head = codec.HEAD.decode(value)
        self._home = None
        if codec.mark_key(key) not in self._later_marks:
            self._home = home_partition(head.subject, self._shards)
            self.subjects[self._home] += 1
        head.counted = 0
        head.patched_from = 0
        return codec.HEAD.encode(head)

    def _closing(self, number: int) -> Writes:
        """The first shard takes over the whole pipeline's sums, which have no subject to go by."""
        whole = self._totals
        totals = whole if number == 0 else Totals(model=whole.model, period=whole.period)
        if number:
            totals.experiment = Experiment(whole.experiment.design, whole.experiment.serial)
        totals.subjects = self.subjects[number]
        return {
            codec.TOTALS_KEY: codec.TOTALS.encode(totals),
            recount.KEY: recount.PROGRESS.encode(recount.RESTORED),
        }


def restore_folder(file: Path, state: Path, report: Callable[[int], None]) -> int:
    """From a backup. `report` gets the bytes read so far. Returns the number of subjects."""
    return restore_records(read_backup(file, report), state)


def restore_records(pieces: Iterable[Writes], state: Path) -> int:
    """The database appears only when it is whole. Returns the number of subjects."""
    draft = state / f"{DATABASE}.partial"
    resharder = Resharder(1, {})
    with closing(StateFolder(state, "embedded")) as folder:
        if (state / DATABASE).exists():
            raise StateError(f"{state} already holds state. Restore into a new or empty folder.")
        shutil.rmtree(draft, ignore_errors=True)
        try:
            with closing(Store(draft, StoreMemory(SCRATCH_MEMORY))) as store:
                for placed in resharder.placed(pieces):
                    for writes in placed.values():
                        store.write(writes)
                store.sync()
            draft.rename(state / DATABASE)
            folder.note_database()
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return sum(resharder.subjects)
