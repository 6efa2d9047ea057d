"""A subject's closed baskets, oldest first, in segments so that a close rewrites only the last."""

from collections.abc import Iterator
from itertools import chain

from msgspec import Struct

from nextevent.rules.table import Table, extended, without
from nextevent.rules.vocabulary import Vocabulary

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
    """The baskets, and the support table that is derived from them when first needed."""

    __slots__ = ("_last_items", "_table", "changed", "items", "segment_of", "segments")

    def __init__(self, segments: dict[int, list[ClosedBasket]] | None = None) -> None:
        self.segments = segments or {}
        self.segment_of = {b.id: number for number, held in self.segments.items() for b in held}
        self.items = sum(len(basket.items) for basket in self)
        self.changed: set[int] = set()
        self._table: Table | None = None
        self._count_last_segment()

    def __len__(self) -> int:
        return len(self.segment_of)

    def __iter__(self) -> Iterator[ClosedBasket]:
        return chain.from_iterable(self.segments.values())

    def table(self, vocabulary: Vocabulary) -> Table:
        if self._table is None:
            self._table = extended(None, [basket.items for basket in self], vocabulary)
        return self._table

    def oldest(self) -> str:
        return next(iter(self.segment_of))

    def latest(self) -> str | None:
        return next(reversed(self.segment_of), None)

    def learn(self, basket: ClosedBasket, vocabulary: Vocabulary) -> None:
        number = next(reversed(self.segments), 0)
        if self._last_items >= SEGMENT_ITEMS:
            number, self._last_items = number + 1, 0
        self.segments.setdefault(number, []).append(basket)
        self.segment_of[basket.id] = number
        self.changed.add(number)
        self.items += len(basket.items)
        self._last_items += len(basket.items)
        if self._table is not None:
            self._table = extended(self._table, (basket.items,), vocabulary)

    def unlearn(self, basket_id: str, vocabulary: Vocabulary) -> ClosedBasket:
        index, basket = next((i, b) for i, b in enumerate(self) if b.id == basket_id)
        number = self.segment_of.pop(basket_id)
        self.segments[number].remove(basket)
        if not self.segments[number]:
            del self.segments[number]
        self.changed.add(number)
        self.items -= len(basket.items)
        self._count_last_segment()
        if self._table is not None:
            self._table = without(self._table, index, vocabulary)
        return basket

    def _count_last_segment(self) -> None:
        last = next(reversed(self.segments.values()), [])
        self._last_items = sum(len(basket.items) for basket in last)
