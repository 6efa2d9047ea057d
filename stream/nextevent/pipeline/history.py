"""A subject's closed baskets, oldest first, in segments so that a close rewrites only the last."""

from collections.abc import Iterator
from itertools import chain, islice

from msgspec import Struct

from nextevent.kernels.arrays import Ints
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.rules.table import EMPTY, extended, table_of, without

# A segment takes baskets until it holds this many items.
SEGMENT_ITEMS = 192


class ClosedBasket(Struct, array_like=True, gc=False):
    """Stored as it stands: add fields at the end only, with defaults."""

    id: str
    items: tuple[str, ...]
    opened: int | None = None
    closed: int | None = None
    in_population: bool = False


class History:
    """The baskets, and the support table that indexes them."""

    __slots__ = ("_last_items", "changed", "items", "segment_of", "segments", "table")

    def __init__(self, segments: dict[int, list[ClosedBasket]], vocabulary: Vocabulary) -> None:
        self.segments = segments
        self.segment_of = {b.id: number for number, held in self.segments.items() for b in held}
        self.items = sum(len(basket.items) for basket in self)
        self.changed: set[int] = set()
        self._last_items = self._count_last_segment()
        self.table = EMPTY
        if segments:
            numbers = vocabulary.numbers([item for basket in self for item in basket.items])
            self.table = table_of(numbers, [len(b.items) for b in self], vocabulary)
            names = iter(vocabulary.names_of(numbers))
            for basket in self:
                basket.items = tuple(islice(names, len(basket.items)))

    def __len__(self) -> int:
        return len(self.segment_of)

    def __iter__(self) -> Iterator[ClosedBasket]:
        return chain.from_iterable(self.segments.values())

    def oldest(self) -> str:
        return next(iter(self.segment_of))

    def latest(self) -> str | None:
        return next(reversed(self.segment_of), None)

    def learn(self, basket: ClosedBasket, numbers: Ints, vocabulary: Vocabulary) -> None:
        number = next(reversed(self.segments), 0)
        if self._last_items >= SEGMENT_ITEMS:
            number, self._last_items = number + 1, 0
        self.segments.setdefault(number, []).append(basket)
        self.segment_of[basket.id] = number
        self.changed.add(number)
        self.items += len(basket.items)
        self._last_items += len(basket.items)
        self.table = extended(self.table, numbers, vocabulary)

    def joined(self, others: list[ClosedBasket], vocabulary: Vocabulary) -> "History":
        """Both sets of baskets: in order of time if all have one, and else the others last."""
        baskets = [*self, *others]
        if all(basket.closed is not None for basket in baskets):
            baskets.sort(key=lambda basket: basket.closed or 0)
        joined = History({}, vocabulary)
        joined.changed = self.changed | self.segments.keys()
        for basket in baskets:
            joined.learn(basket, vocabulary.numbers(basket.items), vocabulary)
        return joined

    def unlearn(self, basket_id: str, vocabulary: Vocabulary) -> ClosedBasket:
        index, basket = next((i, b) for i, b in enumerate(self) if b.id == basket_id)
        number = self.segment_of.pop(basket_id)
        self.segments[number].remove(basket)
        if not self.segments[number]:
            del self.segments[number]
        self.changed.add(number)
        self.items -= len(basket.items)
        self._last_items = self._count_last_segment()
        self.table = without(self.table, index, vocabulary)
        return basket

    def _count_last_segment(self) -> int:
        last = next(reversed(self.segments.values()), [])
        return sum(len(basket.items) for basket in last)
