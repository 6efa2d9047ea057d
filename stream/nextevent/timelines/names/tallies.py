"""How a shard stores its tallies of patients' wordings, which `shared_names` adds up.

Tallies can always be counted again from the patients. So a backup leaves them out, and a store that
lacks `COUNTED_KEY` has them counted when it is opened.
"""

from collections.abc import Iterable, Iterator
from hashlib import blake2b

from nextevent.core.events import Listing
from nextevent.state import codec
from nextevent.state.codec import Codec, Writes
from nextevent.state.purge import purge_notes
from nextevent.state.store import Store
from nextevent.timelines.names.shared_names import Tally
from nextevent.timelines.names.wordings import Wording

PREFIX = b"vt"
COUNTED_KEY = b"vc"
_PUBLISHED_TALLY = b"t"
TALLY = Codec(Tally)
_COUNTED = Codec(bool)
_WORDING = Codec(Wording)


def are_in(store: Store) -> bool:
    return store.get(COUNTED_KEY) is not None


def stored_in(store: Store) -> Iterator[Tally | Listing]:
    """With the listings that formats 1 and 2 kept in their place."""
    yield from (codec.LISTING.decode(value) for _, value in store.scan(codec.DESCRIPTIONS))
    yield from (TALLY.decode(value) for _, value in store.scan(PREFIX))


def writes_for(changes: Iterable[Tally | Listing], are_first: bool) -> Writes:
    """`are_first` if they come from counting the whole store."""
    writes: Writes = {COUNTED_KEY: _COUNTED.encode(True)} if are_first else {}
    for record in changes:
        key = stored_key(record)
        writes[key] = stored_value(record)
        # A listing changes only by losing words. Those, like a deleted tally's, may name a patient.
        if isinstance(record, Listing) or not record.patients:
            writes |= purge_notes([key[:1]], urgent=False)
    return writes


def published(changes: Iterable[Tally | Listing]) -> Writes:
    """Keys are hashes here too."""
    return {
        _PUBLISHED_TALLY + each.shard.to_bytes(4) + stored_key(each)
        if isinstance(each, Tally)
        else codec.row_key(each.item): stored_value(each)
        for each in changes
    }


def read_published(key: bytes, value: bytes | None) -> Tally | Listing | None:
    if value is None:
        return None
    return TALLY.decode(value) if key.startswith(_PUBLISHED_TALLY) else codec.LISTING.decode(value)


def stored_key(record: Tally | Listing) -> bytes:
    """That of a tally is a hash, because a key outlives its value."""
    if isinstance(record, Listing):
        return codec.DESCRIPTIONS + record.item.encode()
    return PREFIX + blake2b(_WORDING.encode_part(record.wording), digest_size=16).digest()


def stored_value(record: Tally | Listing) -> bytes | None:
    """None for one that no longer says anything."""
    if isinstance(record, Listing):
        return codec.LISTING.encode(record) if record.name or record.category else None
    return TALLY.encode(record) if record.patients else None
