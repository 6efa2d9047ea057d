"""What single stores say of items: their own availability and prices.

Where a store says nothing, the listing that names no store holds.
"""

from typing import NamedTuple

import numpy as np

from nextevent.core.events import Listing
from nextevent.kernels.arrays import Bools, Ints, Records
from nextevent.kernels.vocabulary import Vocabulary

# Each takes two bytes an item. One that is dropped is quickly made again.
_MOST_DERIVED = 128


class Stock(NamedTuple):
    """By item, in one store."""

    unavailable: Bools
    blocked: Bools


class Stores:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.has_prices = False
        self.revision = 0
        """Rises with every change of a store's listing."""
        self._vocabulary = vocabulary
        self._by_store: dict[str, dict[str, Listing]] = {}
        self._stated: dict[str, tuple[Ints, Bools]] = {}
        """By store: the items whose availability it states, and whether each is unavailable."""
        self._derived: dict[str, Stock] = {}

    def knows(self, store: str | None) -> bool:
        return store in self._by_store

    def listing(self, store: str | None, item: str) -> Listing | None:
        return self._by_store.get(store or "", {}).get(item)

    def prices(self, store: str | None) -> dict[str, float]:
        """By item: those that the store states."""
        stated = self._by_store.get(store or "", {}).values()
        return {each.item: each.price for each in stated if each.price is not None}

    def set(self, store: str, item: str, listing: Listing | None) -> None:
        """None withdraws the store's listing. Number the item before any ranking."""
        if listing:
            self._by_store.setdefault(store, {})[item] = listing
            self.has_prices = self.has_prices or bool(listing.price)
        else:
            self._by_store.get(store, {}).pop(item, None)
        self.revision += 1
        self._stated.pop(store, None)
        self._derived.pop(store, None)

    def forget_derived(self) -> None:
        """Call this when the items' traits change."""
        self._derived.clear()

    def stock(self, store: str, traits: Records) -> Stock:
        """For a store that it knows."""
        if store not in self._derived:
            items, lacks = self._stated.get(store) or self._gather(store)
            unavailable = traits["unavailable"].copy()
            unavailable[items] = lacks
            blocked = unavailable | traits["forbidden"] | traits["sensitive"]
            self._derived[store] = Stock(unavailable, blocked)
            if len(self._derived) > _MOST_DERIVED:
                del self._derived[next(iter(self._derived))]
        return self._derived[store]

    def _gather(self, store: str) -> tuple[Ints, Bools]:
        stated = [each for each in self._by_store[store].values() if each.available is not None]
        items = self._vocabulary.numbers([each.item for each in stated])
        self._stated[store] = items, np.array([not each.available for each in stated], np.bool_)
        return self._stated[store]
