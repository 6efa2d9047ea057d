"""The subjects of one store that are in memory, least recently used first.

A subject that is evicted is encoded first, and reads see what has been encoded and not yet stored.
So the budget changes only the speed, never a result.
"""

from collections import OrderedDict
from collections.abc import Callable
from itertools import islice

from msgspec import Struct

from nextevent.core.domain import Domain
from nextevent.core.subjects.claim import Claim
from nextevent.core.subjects.mark import Mark
from nextevent.core.subjects.subject import Stored, Subject
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.state import codec, patches
from nextevent.state.codec import Read, Writes
from nextevent.state.patches import PatchLog
from nextevent.state.purge import purge_notes
from nextevent.state.subjects import HEAD, Head, SubjectReader, keys_of, write_changes

# Measuring a subject costs as much as patching it. It is measured when it is next written whole.
_BYTES_PER_PATCH = 1000


class _Entry(Struct, gc=False):
    subject: Subject
    key: bytes
    size: int = 0


class SubjectCache:
    """Changes collect as writes, which reads see, until the runtime takes and stores them."""

    def __init__(
        self,
        read: Read,
        domain: Domain,
        vocabulary: Vocabulary,
        ids_kept: int,
        budget: int,
        patch_log: PatchLog | None = None,
    ) -> None:
        self.budget = budget
        self.size = 0
        self.counted = 0
        """The statistics that every subject should be counted in, as a mask."""
        self.recount: Callable[[Subject], None] = lambda _: None
        """Called for a subject that is not, before anything changes it."""
        self._read_stored = read
        self._reader = SubjectReader(Stored(domain, vocabulary, ids_kept), self._read)
        self._passing = SubjectReader(Stored(domain, vocabulary, ids_kept, True), read)
        self._patch_log = patch_log
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._updated: dict[str, Subject] = {}
        self._patched: dict[str, _Entry] = {}
        """Those that are newer than their own keys in the store."""
        self._must_clear_patches = False
        self._writes: Writes = {}
        self._taken: Writes = {}
        for number, patch in patch_log.take_stored() if patch_log else ():
            entry = self._entry(patch[0])
            if entry.subject.exists and number >= entry.subject.patched_from:
                entry.subject.apply_patch(patch)
                self._patched[entry.subject.id] = entry

    @property
    def is_over_budget(self) -> bool:
        return self.size > self.budget

    def for_update(self, subject_id: str) -> Subject:
        subject = self._updated.get(subject_id)
        if subject is None:
            subject = self._updated[subject_id] = self._entry(subject_id).subject
        if subject.counted != self.counted:
            self.recount(subject)
        return subject

    def revise(self, head: Head, key: bytes, change: Callable[[Subject], None]) -> None:
        """Recount a subject whose head was just read from the store.

        One that is not in memory only passes through, and displaces none that is in use.
        """
        if head.subject in self._entries or key in self._writes:
            change(self.for_update(head.subject))
        else:
            change(subject := self._passing.with_head(head, key))
            write_changes(subject, key, self._writes)

    def for_reading(self, subject_id: str) -> Subject:
        self.trim()
        return self._entry(subject_id).subject

    def recent(self, count: int) -> list[Subject]:
        latest = islice(reversed(self._entries.values()), count)
        return [entry.subject for entry in latest if entry.subject.exists]

    def store_mark(self, subject: Subject) -> None:
        assert subject.mark
        key = codec.mark_key(codec.subject_key(subject.id))
        self._writes[key] = codec.MARK.encode(subject.mark)

    def with_hash(self, identity: bytes) -> Subject | None:
        """As `for_update`, for a subject that exists."""
        key = codec.SUBJECTS + identity
        unwritten = (
            name
            for name, each in self._updated.items()
            if (each.exists or not each.is_blank) and self._entries[name].key == key
        )
        stored = self._read(key)
        subject_id = HEAD.decode(stored).subject if stored else next(unwritten, None)
        return None if subject_id is None else self.for_update(subject_id)

    def mark_of(self, identity: bytes) -> Mark | None:
        stored = self._read(codec.MARKS + identity)
        return codec.MARK.decode(stored) if stored else None

    def claim_on(self, record: bytes) -> Claim | None:
        stored = self._read(codec.CLAIMS + record)
        return codec.CLAIM.decode(stored) if stored else None

    def store_claim(self, claim: Claim) -> None:
        """A claim that `is_released` deletes the one that stands."""
        key = codec.CLAIMS + claim.record
        if claim.is_released:
            self._writes[key] = None
            self._writes |= purge_notes([key], urgent=False)
        else:
            self._writes[key] = codec.CLAIM.encode(claim)

    def remove(self, subject: Subject, is_erasure: bool) -> None:
        """Delete all of the subject but its mark, and note that it must leave the disk."""
        entry = self._entries.pop(subject.id)
        self._updated.pop(subject.id, None)
        self._patched.pop(subject.id, None)
        self.size -= entry.size
        if subject.exists:
            self._writes.update(dict.fromkeys(keys_of(subject, entry.key)))
            self._writes |= purge_notes([entry.key], urgent=is_erasure)
            self._must_clear_patches |= is_erasure

    def trim(self) -> None:
        """Get back within the budget. Nobody may hold a subject across this call."""
        if self.size > self.budget:
            self._encode_updates()
            # With room to spare, so that the next few events do not bring it here again.
            while self.size > self.budget - self.budget // 32 and self._entries:
                subject_id, entry = self._entries.popitem(last=False)
                if subject_id in self._patched:
                    self._write_whole(entry)
                self.size -= entry.size

    def take_writes(self, whole: bool = False) -> Writes:
        """Every change so far. Store them before the next call, or discard the cache.

        With `whole`, no patch is left to be applied after these.
        """
        self._encode_updates()
        self.trim()
        if log := self._patch_log:
            clears = whole or self._must_clear_patches or log.should_be_cleared
            for entry in list(self._patched.values()) if clears else ():
                self._write_whole(entry)
            log.write(self._writes, clears)
            if self._must_clear_patches:
                self._writes |= purge_notes([patches.PREFIX])
        self._must_clear_patches = False
        # Reads go on while these are being committed, and must see them.
        self._taken = self._writes
        self._writes = {}
        return dict(self._taken)

    def _entry(self, subject_id: str) -> _Entry:
        if entry := self._entries.get(subject_id):
            self._entries.move_to_end(subject_id)
            return entry
        key = codec.subject_key(subject_id)
        subject = self._reader.subject(subject_id, key)
        entry = self._entries[subject_id] = _Entry(subject, key)
        self._measure(entry)
        return entry

    def _read(self, key: bytes) -> bytes | None:
        for writes in (self._writes, self._taken):
            if key in writes:
                return writes[key]
        return self._read_stored(key)

    def _encode_updates(self) -> None:
        log = self._patch_log
        for subject_id, subject in self._updated.items():
            if not subject.exists:
                continue
            entry = self._entries[subject_id]
            if log and (patch := subject.take_patch()):
                log.add(patch)
                self._patched[subject_id] = entry
                entry.size += _BYTES_PER_PATCH
                self.size += _BYTES_PER_PATCH
            else:
                self._write_whole(entry)
        self._updated.clear()

    def _write_whole(self, entry: _Entry) -> None:
        subject = entry.subject
        if self._patch_log:
            subject.patched_from = self._patch_log.next_number
        write_changes(subject, entry.key, self._writes)
        self._measure(entry)
        self._patched.pop(subject.id, None)

    def _measure(self, entry: _Entry) -> None:
        size = entry.subject.footprint()
        self.size += size - entry.size
        entry.size = size
