"""The population stage: counts every subject's baskets, sharded by left-hand item."""

import zlib
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from nextevent.kinds import Kind
from nextevent.rules.arrays import Flags
from nextevent.rules.census import Census, Change
from nextevent.rules.population import Population
from nextevent.rules.vocabulary import Vocabulary
from nextevent.settings import Settings


class Lesson(Struct, array_like=True, gc=False):
    """A basket to add to the counts or, with a sign of -1, to subtract. It names no subject."""

    items: tuple[str, ...]
    sign: int = 1
    erases: bool = False


class Row(Struct, array_like=True, gc=False):
    """What is published of one item: #a, and by kind the items with the largest #(a and b)."""

    item: str
    support: int
    tops: dict[int, tuple[tuple[str, ...], list[int]]]


class Share(NamedTuple):
    """One of the parts into which the left-hand items are divided."""

    number: int
    parts: int


@lru_cache(maxsize=2**17)
def share_of(item: str, parts: int) -> int:
    return zlib.crc32(item.encode()) % parts


def take_in_rows(
    population: Population, vocabulary: Vocabulary, rows: list[Row], baskets: int
) -> None:
    """Bring a copy of the population up to date."""
    lefts = vocabulary.numbers([row.item for row in rows])
    for kind in Kind:
        if population.tops[kind].last.item() or any(kind in row.tops for row in rows):
            population.set_rows(kind, lefts, [row.tops.get(kind, ((), ())) for row in rows])
    population.set_supports(lefts, (row.support for row in rows), baskets)


class PopulationStage:
    """With a share it holds only those items' rows, and notes which are yet to be published."""

    def __init__(
        self, settings: Settings, vocabulary: Vocabulary, kinds: Iterable[Kind], share: Share | None
    ) -> None:
        self.census = Census(vocabulary, kinds, settings.max_row_pairs)
        self.vocabulary = vocabulary
        self.erasures = 0
        self.changes: list[Change] = []
        """Those that the journal has yet to take."""
        self.unpublished: dict[str, None] = {}
        self._urgent: dict[str, None] = {}
        self._share = share

    def learn(self, lesson: Lesson) -> None:
        items, population = lesson.items, self.census.population
        change = Change(self.vocabulary.numbers(items), self.owned(items), lesson.sign)
        self.census.count(change)
        # One share counts each basket, so the shares' counts add up.
        population.baskets += lesson.sign * change.owned.item(0)
        self.erasures += lesson.erases
        self.changes.append(change)
        if self._share:
            # An emptied row must go out in this commit: nothing stored would recall it later.
            waiting = self.unpublished if lesson.sign > 0 else self._urgent
            waiting.update((i, None) for i, own in zip(items, change.owned, strict=True) if own)

    def owned(self, items: tuple[str, ...]) -> Flags:
        if self._share is None:
            return np.ones(len(items), np.bool_)
        number, parts = self._share
        return np.array([share_of(item, parts) == number for item in items])

    def take_rows(self, most: int) -> list[Row]:
        """The rows that have lost counts, and so many of those that have waited longest."""
        items, self._urgent = self._urgent | dict.fromkeys(islice(self.unpublished, most)), {}
        population, rows = self.census.population, []
        for item in items:
            self.unpublished.pop(item, None)
            left = self.vocabulary.number_of[item]
            tops = {int(kind): population.row(kind, left) for kind in self.census.kinds}
            rows.append(Row(item, population.popularity.support.item(left), tops))
        return rows
