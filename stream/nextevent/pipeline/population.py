"""The population stage: counts every subject's baskets, sharded by left-hand item."""

import zlib
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from nextevent.kernels.arrays import Ints
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.kinds import Kind
from nextevent.rules.census import NEVER, Census
from nextevent.rules.population import Population
from nextevent.settings import Settings


class Lesson(Struct, array_like=True, gc=False):
    """A basket to add to the counts or, with a sign of -1, to subtract. It names no subject.

    Patients count piece by piece. With `lefts`, only the pairs from so many first items to the
    rest are counted or, if there is no rest, only the supports. A lesson without it counts the
    patient too.
    """

    items: tuple[str, ...]
    sign: int = 1
    erases: bool = False
    lefts: int = 0

    @property
    def left_items(self) -> tuple[str, ...]:
        return self.items[: self.lefts or None]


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
        self.census = Census(vocabulary, kinds, settings.limits.max_row_pairs)
        self.vocabulary = vocabulary
        self.erasures = 0
        self.changes: list[tuple[Ints, int, int]] = []
        """The items, signs and lefts of the lessons that the journal has yet to take."""
        self.unpublished: dict[int, None] = {}
        self._urgent: dict[int, None] = {}
        self._noted = 0
        self._share = share

    def learn(self, lesson: Lesson, numbers: Ints | None = None) -> None:
        if numbers is None:
            numbers = self.vocabulary.numbers(lesson.items)
        if self._share:
            self.note_new_items()
            # An emptied row must go out in this commit: nothing stored would recall it later.
            waiting = self.unpublished if lesson.sign > 0 else self._urgent
            waiting.update(dict.fromkeys(self.own(numbers[: lesson.lefts or None]).tolist()))
        self.census.count(numbers, lesson.sign, lesson.lefts)
        self.erasures += lesson.erases
        self.changes.append((numbers, lesson.sign, lesson.lefts))

    def own(self, items: Ints) -> Ints:
        """Those whose rows are here."""
        return items.compress(self.census.counts_from[items] != NEVER)

    def note_new_items(self) -> None:
        if self._share and (new := self.vocabulary.names[self._noted :]):
            number, parts = self._share
            moments = [0 if share_of(item, parts) == number else NEVER for item in new]
            self.census.counts_from[self._noted : self._noted + len(new)] = moments
            self._noted += len(new)

    def take_rows(self, most: int) -> list[Row]:
        """The rows that have lost counts, and so many of those that have waited longest."""
        items, self._urgent = self._urgent | dict.fromkeys(islice(self.unpublished, most)), {}
        population, rows = self.census.population, []
        for left in items:
            self.unpublished.pop(left, None)
            item = self.vocabulary.names[left]
            tops = {int(kind): population.row(kind, left) for kind in self.census.kinds}
            rows.append(Row(item, population.popularity.support.item(left), tops))
        return rows
