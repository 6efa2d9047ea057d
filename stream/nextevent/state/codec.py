"""The stored format, which RocksDB and the changelog share. docs/state.md describes it.

A value is one version byte and then MessagePack. Records are arrays, so a later release may add
fields at the end of one, with defaults, and nothing else without a new version.
"""

from collections.abc import Callable, Iterable, Mapping
from hashlib import blake2b
from typing import Any, Generic, TypeAlias, TypeVar

import msgspec

from nextevent.core.accuracy.totals import Totals
from nextevent.core.catalogue.campaign import Campaign
from nextevent.core.events import Listing
from nextevent.core.subjects.claim import Claim
from nextevent.core.subjects.mark import Mark
from nextevent.core.subjects.placing import identity_hash
from nextevent.core.subjects.trend_clock import TrendClock
from nextevent.errors import UNREADABLE, CorruptStateError, StateError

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
SHARED_PLACES = (b"j", b"qj", b"qn", b"qv", b"vt", b"vl", CLAIMS)
"""Where an erased subject can have left values beyond its own keys: patches, the journal, item
names, item sums, tallies of wordings, locations and claims."""
UNIT_KEY = b"u"
LEARNED_KEY = b"w"
CLOCK_KEY = b"h"
LISTINGS = b"k"
CAMPAIGNS = b"g"
DESCRIPTIONS = b"n"
ROWS = b"r"
"""In the topic of published rows, which has keys of its own."""
_NUMBER_BYTES = 5

T = TypeVar("T")
_VERSION = bytes([FORMAT])
_pack = msgspec.msgpack.Encoder().encode


def encode(value: object) -> bytes:
    return _VERSION + _pack(value)


def unreadable(error: Exception) -> CorruptStateError:
    return CorruptStateError(
        f"A stored record cannot be read ({error}). Restore the state from a backup."
    )


class Codec(Generic[T]):
    """Turns one type into stored values and back."""

    def __init__(self, stored_type: type[T], name: str | None = None) -> None:
        """`name` is that by which `migrations` knows the type, if not its class's."""
        self._name = name or stored_type.__name__
        self._unpack = msgspec.msgpack.Decoder(stored_type).decode

    def encode(self, value: T) -> bytes:
        return encode(value)

    def decode(self, data: bytes | None) -> T:
        if not data:
            raise CorruptStateError("A stored record is missing. Restore the state from a backup.")
        if data[0] > FORMAT:
            raise StateError(
                f"The state holds a record of format {data[0]}, and this release reads up to "
                f"format {FORMAT}. Upgrade nextevent."
            )
        if data[0] < FORMAT:
            from nextevent.state.migrations import upgraded

            return self.decode_part(upgraded(self._name, data))
        return self.decode_part(memoryview(data)[1:])

    def encode_part(self, value: T) -> msgspec.Raw:
        """Without the version, to stand within other values."""
        return msgspec.Raw(_pack(value))

    def decode_part(self, data: bytes | memoryview) -> T:
        try:
            return self._unpack(data)
        except UNREADABLE as error:
            raise unreadable(error) from None


MARK = Codec(Mark)
CLAIM = Codec(Claim)
TOTALS = Codec(Totals)
LISTING = Codec(Listing)
CAMPAIGN = Codec(Campaign)
CLOCK = Codec(TrendClock)
UNIT = Codec(str)
LEARNED = Codec(dict[str, Any], "Learned")


def subject_key(subject_id: str) -> bytes:
    """A hash, because keys outlive their values: in tombstones, and in RocksDB's own files."""
    return SUBJECTS + identity_hash(subject_id)


def mark_key(key: bytes) -> bytes:
    """From a subject's own key."""
    return MARKS + key.removeprefix(SUBJECTS)


def campaign_writes(campaigns: Mapping[str, Campaign | None]) -> Writes:
    return {
        CAMPAIGNS + name.encode(): CAMPAIGN.encode(campaign) if campaign else None
        for name, campaign in campaigns.items()
    }


def campaigns_in(stored: Iterable[tuple[bytes, bytes | None]]) -> dict[str, Campaign]:
    """Among some stored keys and values."""
    own = ((key, value) for key, value in stored if key.startswith(CAMPAIGNS))
    return {key.removeprefix(CAMPAIGNS).decode(): CAMPAIGN.decode(value) for key, value in own}


def numbered_key(prefix: bytes, number: int) -> bytes:
    return prefix + number.to_bytes(_NUMBER_BYTES)


def key_number(key: bytes) -> int:
    return int.from_bytes(key[-_NUMBER_BYTES:])


def row_key(item: str) -> bytes:
    """Under which an item's top rows are published. A hash, because a key outlives its value."""
    return ROWS + blake2b(item.encode(), digest_size=12).digest()
