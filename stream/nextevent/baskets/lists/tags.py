"""The end of a list's id, which says which entries a campaign moved.

Nothing is stored when a list is served, so its id is all that an impression or an add can go by.
It has one *tag* for each such entry: a dot, and checksums of the campaign's id and of the item.
"""

import zlib
from base64 import urlsafe_b64encode
from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import blake2b

MOST = 20
"""So that an id stays within the 256 bytes that an event may send back."""
ITEM_DIGITS = 4
ITEM_VALUES = 10**ITEM_DIGITS
_CAMPAIGN_CHARACTERS = 6


def campaign_tag(campaign: str) -> str:
    """With which each of its tags starts."""
    digest = urlsafe_b64encode(blake2b(campaign.encode(), digest_size=6).digest())
    return "." + digest[:_CAMPAIGN_CHARACTERS].decode()


@lru_cache(maxsize=4096)
def item_tag(item: str) -> str:
    """Kernels find the same from `Vocabulary.row_hashes`."""
    return f"{zlib.crc32(item.encode()) % ITEM_VALUES:0{ITEM_DIGITS}}"


def tags_in(list_id: str, seen: Iterable[str] | None) -> Iterator[str]:
    """The `campaign_tag` of each tagged entry, or of those among the items that were `seen`."""
    tagged = list_id.split(".")[1:]
    wanted = None if seen is None or not tagged else set(map(item_tag, seen))
    for tag in tagged:
        if wanted is None or tag[_CAMPAIGN_CHARACTERS:] in wanted:
            yield "." + tag[:_CAMPAIGN_CHARACTERS]
