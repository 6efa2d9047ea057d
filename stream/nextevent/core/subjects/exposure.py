"""What a subject has been shown lately, and what it has done in an experiment.

All this is stored with the subject, as it stands: add fields at the end only, with defaults.
"""

import zlib
from collections.abc import Iterable
from typing import TypeAlias

from msgspec import Struct

from nextevent.core.subjects.sums import SubjectSums

_LISTS_KEPT = 16
_MOST_ITEMS_KEPT = 1000

Stamp: TypeAlias = tuple[int, int]
"""Names an experiment in any partition: a checksum of its arms, and the second of its start."""


class Outcomes(Struct, array_like=True, gc=False):
    """Running sums."""

    items: int = 0
    revenue: float = 0.0
    shown: int = 0
    adds: int = 0
    """Those that came from a list that was shown."""
    credited: float = 0.0
    """The revenue of those."""
    orders: int = 0


class Enrolment(Struct, array_like=True, gc=False):
    """A subject's part in one experiment."""

    stamp: Stamp
    outcomes: Outcomes


class Sale(Struct, array_like=True, gc=False):
    """What a closed basket was counted as, at that day's prices, for a refund to take back."""

    revenue: float
    credited: dict[str, float]
    """By placement."""
    stamp: Stamp | None
    """Of the experiment that it was counted in."""
    campaigns: dict[str, float] = {}
    """The part of `credited` that is a campaign's, by its id."""


class Figures(Struct, array_like=True):
    """What a merged subject takes along of its part in the totals."""

    sums: SubjectSums
    enrolment: Enrolment | None


class Exposure(Struct, array_like=True):
    lists: dict[str, list[int] | None] = {}
    """By id, oldest first: checksums of the items that were seen, or None for all of the list."""
    enrolments: list[Enrolment] = []
    """In the experiment that is running, and in those that may yet be resumed."""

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
