"""One shard's tallies: how many of its patients have each wording. `shared_names` adds them up.

Tallies can always be counted again from the patients. So a backup leaves them out, and a store that
lacks `COUNTED_KEY` has them counted when it is opened. Their keys are hashes, because a key
outlives its value.

A store may also hold *inherited* listings, which nothing writes any more: see `shared_names`.
"""

from collections import Counter
from hashlib import blake2b
from itertools import chain

from nextevent.core.events import Listing
from nextevent.core.side_table import SideTable
from nextevent.state import codec
from nextevent.state.codec import Codec, Writes
from nextevent.state.purge import purge_notes
from nextevent.state.store import Store
from nextevent.state.subjects import parts_in
from nextevent.timelines.names.shared_names import SharedNames, Tally, harmless
from nextevent.timelines.names.wordings import WORDINGS, Wording

PREFIX = b"vt"
COUNTED_KEY = b"vc"
TALLY = Codec(Tally)
_PUBLISHED_TALLY = b"t"
_WORDING = Codec(Wording)


class Tallies(SideTable):
    def __init__(self, names: SharedNames, store: Store | None, shard: int) -> None:
        """With no store they are of nobody. Else the process goes by them from now on."""
        self.names = names
        self._shard = shard
        self._patients: Counter[Wording] = Counter()
        self._inherited: set[str] = set()
        self._unstored: Writes = {}
        self._unpublished: Writes = {}
        if store is not None:
            self._read(store)

    def _read(self, store: Store) -> None:
        for _, value in store.scan(codec.DESCRIPTIONS):
            listing = codec.LISTING.decode(value)
            self._inherited.add(listing.item)
            self.names.inherit(listing)
            if (kept := harmless(listing)) != listing:
                self._rewrite(kept)
        for _, value in store.scan(PREFIX):
            tally = TALLY.decode(value)
            self._patients[tally.wording] = tally.patients
        self.names.hold(self._shard, self._patients)
        if store.get(COUNTED_KEY) is None:
            self._unstored[COUNTED_KEY] = codec.encode(True)
            for segments in parts_in(store, WORDINGS, list[Wording]):
                for wording in chain.from_iterable(segments):
                    self.count(wording, 1)
        self.names.settle()

    @property
    def has_changes(self) -> bool:
        return bool(self._unpublished)

    def to_publish(self) -> Writes:
        return self._unpublished

    def take_writes(self) -> Writes:
        writes, self._unstored, self._unpublished = self._unstored, {}, {}
        return writes

    def close(self) -> None:
        self.names.release(self._shard, self._patients)

    def count(self, wording: Wording, sign: int) -> None:
        """One patient more has the wording, or one fewer."""
        self.names.shift(wording, sign)
        patients = self._patients[wording] = self._patients[wording] + sign
        key = PREFIX + blake2b(_WORDING.encode_part(wording), digest_size=16).digest()
        value = TALLY.encode(Tally(wording, patients, self._shard)) if patients else None
        self._unstored[key] = value
        self._unpublished[_PUBLISHED_TALLY + self._shard.to_bytes(4) + key] = value
        if not patients:  # Its words may name the patient, so they must leave the disk too.
            del self._patients[wording]
            self._unstored |= purge_notes([key[:1]], urgent=False)

    def disinherit(self, item: str) -> None:
        """Delete the inherited listing of an item whose last patient is being erased."""
        if item in self._inherited:
            self._inherited.remove(item)
            self.names.inherit(Listing(item))
            self._rewrite(Listing(item))

    def _rewrite(self, listing: Listing) -> None:
        """An inherited listing changes only by losing words, which may name a patient."""
        value = codec.LISTING.encode(listing) if listing.name or listing.category else None
        self._unstored[codec.DESCRIPTIONS + listing.item.encode()] = value
        self._unpublished[codec.row_key(listing.item)] = value
        self._unstored |= purge_notes([codec.DESCRIPTIONS], urgent=False)


def read_published(key: bytes, value: bytes | None) -> Tally | Listing | None:
    if value is None:
        return None
    return TALLY.decode(value) if key.startswith(_PUBLISHED_TALLY) else codec.LISTING.decode(value)
