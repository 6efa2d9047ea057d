"""A patient's own words for their items: the name and the category that their events gave each.

Such words may hold anything, a person's name too. So they are stored with the patient, and are
merged and erased with them. `shared_names` decides which of them others may see.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Protocol

from msgspec import Struct

WITHOUT_CODE = "uncoded "
"""Starts the category of an item that is free text, because its record had no code."""
WORDINGS = b"w"
"""Their kind, among a patient's stored parts."""
_PER_SEGMENT = 32


class Wording(Struct, array_like=True, frozen=True, gc=False):
    """Stored and sent as it stands: add fields at the end only, with defaults."""

    item: str
    name: str | None = None
    category: str | None = None


def is_uncoded(category: str | None) -> bool:
    return category is not None and category.startswith(WITHOUT_CODE)


class HasWordings(Protocol):
    """A patient, whether with a timeline or with visits."""

    needs_whole_write: bool
    wordings: "Wordings"


class Wordings:
    """At most one for each item. They are in segments, so that a change rewrites only its own."""

    __slots__ = ("_segment_of", "changed", "segments")

    def __init__(self, segments: dict[int, list[Wording]]) -> None:
        self.segments = segments
        self.changed: set[int] = set()
        self._segment_of = {each.item: n for n, held in segments.items() for each in held}

    def __iter__(self) -> Iterator[Wording]:
        return chain.from_iterable(self.segments.values())

    def __len__(self) -> int:
        return len(self._segment_of)

    def names(self) -> dict[str, str]:
        return {each.item: each.name for each in self if each.name}

    def footprint(self) -> int:
        return 400 * len(self)

    def of(self, item: str) -> Wording | None:
        if item not in self._segment_of:
            return None
        return next(each for each in self.segments[self._segment_of[item]] if each.item == item)

    def add(self, wording: Wording) -> None:
        """Its item must have none yet."""
        number = next(reversed(self.segments), 0)
        if len(self.segments.get(number, ())) >= _PER_SEGMENT:
            number += 1
        self.segments.setdefault(number, []).append(wording)
        self._segment_of[wording.item] = number
        self.changed.add(number)

    def remove(self, wording: Wording) -> None:
        number = self._segment_of.pop(wording.item)
        self.segments[number].remove(wording)
        self.changed.add(number)
        if not self.segments[number]:
            del self.segments[number]
