"""What a subject has been shown lately, and what it has done in the present experiment.

Both are stored with the subject, as they stand: add fields at the end only, with defaults.
"""

import zlib
from collections.abc import Iterable

from msgspec import Struct

_LISTS_KEPT = 16
_MOST_ITEMS_KEPT = 1000


class Outcomes(Struct, array_like=True, gc=False):
    """Running sums."""

    items: int = 0
    revenue: float = 0.0
    shown: int = 0
    adds: int = 0
    """Those that came from a list that was shown."""
    credited: float = 0.0
    """The revenue of those."""


class Exposure(Struct, array_like=True):
    lists: dict[str, list[int] | None] = {}
    """By id, oldest first: checksums of the items that were seen, or None for all of the list."""
    experiment: int | None = None
    """The serial of the one that `outcomes` belongs to."""
    outcomes: Outcomes | None = None

    def show(self, list_id: str, items: Iterable[str] | None) -> None:
        self.remember(list_id, None if items is None else list(map(_checksum, items)))

    def remember(self, list_id: str, seen: list[int] | None) -> None:
        if list_id in self.lists:
            earlier = self.lists.pop(list_id)
            seen = None if seen is None or earlier is None else list({*earlier, *seen})
        self.lists[list_id] = None if seen is None else sorted(seen)[:_MOST_ITEMS_KEPT]
        if len(self.lists) > _LISTS_KEPT:
            del self.lists[next(iter(self.lists))]

    def has_seen(self, list_id: str, item: str) -> bool:
        seen = self.lists.get(list_id, [])
        return seen is None or _checksum(item) in seen


def _checksum(item: str) -> int:
    return zlib.crc32(item.encode())
