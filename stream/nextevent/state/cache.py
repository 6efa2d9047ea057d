"""The subjects of one store that are in memory, least recently used first.

A subject that is evicted is encoded first, and reads see what has been encoded and not yet stored.
So the budget changes only the speed, never a result.
"""

from collections import OrderedDict
from itertools import islice

from nextevent.kernels.vocabulary import Vocabulary
from nextevent.state import codec
from nextevent.state.codec import Writes
from nextevent.state.store import Store
from nextevent.subjects.subject import Subject


class _Entry:
    __slots__ = ("key", "size", "stored_carts", "subject")

    def __init__(self, subject: Subject, key: bytes) -> None:
        self.subject = subject
        self.key = key
        self.stored_carts = [cart.number for cart in subject.carts.values()]
        self.size = 0


class SubjectCache:
    """Changes collect in `writes`, which reads see, until the runtime takes and stores them."""

    def __init__(self, store: Store, vocabulary: Vocabulary, ids_kept: int, budget: int) -> None:
        self.budget = budget
        self.size = 0
        self._store = store
        self._vocabulary = vocabulary
        self._ids_kept = ids_kept
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._updated: dict[str, Subject] = {}
        self._writes: Writes = {}
        self._taken: Writes = {}

    @property
    def is_over_budget(self) -> bool:
        return self.size > self.budget

    def for_update(self, subject_id: str) -> Subject:
        subject = self._updated.get(subject_id)
        if subject is None:
            subject = self._updated[subject_id] = self._entry(subject_id).subject
        return subject

    def for_reading(self, subject_id: str) -> Subject:
        self.trim()
        return self._entry(subject_id).subject

    def recent(self, count: int) -> list[Subject]:
        latest = islice(reversed(self._entries.values()), count)
        return [entry.subject for entry in latest if entry.subject.exists]

    def erase(self, subject: Subject) -> None:
        entry = self._entries.pop(subject.id)
        self._writes.update(dict.fromkeys(codec.keys_of(subject, entry.key, entry.stored_carts)))
        self._updated.pop(subject.id, None)
        self.size -= entry.size

    def trim(self) -> None:
        """Get back within the budget. Nobody may hold a subject across this call."""
        if self.size > self.budget:
            self._encode_updates()
            while self.size > self.budget and self._entries:
                self.size -= self._entries.popitem(last=False)[1].size

    def take_writes(self) -> Writes:
        """Every change so far. Store them before the next call, or discard the cache."""
        self._encode_updates()
        self.trim()
        # Reads go on while these are being committed, and must see them.
        self._taken = self._writes
        self._writes = {}
        return dict(self._taken)

    def _entry(self, subject_id: str) -> _Entry:
        if entry := self._entries.get(subject_id):
            self._entries.move_to_end(subject_id)
            return entry
        key = codec.subject_key(subject_id)
        subject = codec.read_subject(subject_id, key, self._read, self._vocabulary, self._ids_kept)
        entry = self._entries[subject_id] = _Entry(subject, key)
        self._measure(entry)
        return entry

    def _read(self, key: bytes) -> bytes | None:
        for writes in (self._writes, self._taken):
            if key in writes:
                return writes[key]
        return self._store.get(key)

    def _encode_updates(self) -> None:
        for subject_id, subject in self._updated.items():
            if subject.exists:
                entry = self._entries[subject_id]
                entry.stored_carts = codec.write_changes(
                    subject, entry.key, entry.stored_carts, self._writes
                )
                self._measure(entry)
        self._updated.clear()

    def _measure(self, entry: _Entry) -> None:
        size = footprint(entry.subject)
        self.size += size - entry.size
        entry.size = size


def footprint(subject: Subject) -> int:
    """Roughly the bytes that a subject takes, its support table included. Errs on the high side."""
    history = subject.history
    size = 4_000 + 300 * len(history) + 45 * history.item_count
    for ids in (subject.event_ids, subject.spent_baskets):
        size += len(ids) * (130 + (len(ids.tail[0]) if ids.tail else 40))
    for cart in subject.carts.values():
        size += 800 * (1 + len(cart.cards)) + 150 * (len(cart.quantities) + len(cart.removed))
    return size + (2_000 + 600 * subject.timeline.size if subject.timeline else 0)
