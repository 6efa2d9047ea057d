"""What is known about items apart from baskets, and what the settings say of each."""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import NamedTuple

import msgspec
import numpy as np

from nextevent.events import Listing
from nextevent.kernels.arrays import Ints, Rows, with_room
from nextevent.kernels.texts import texts_of
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.rules.leaders import CELL
from nextevent.settings import CATEGORY, Settings

TRAIT = np.dtype(
    [
        ("price", "f8"),
        ("negations", "i8"),  # Bit n is set if the item falls under `Traits.negated[n]`.
        ("label", "i4"),  # Its display name among `Catalogue.labels`, or 0.
        ("group", "i4"),  # Its category among `Traits.limits`, or 0 if that has no limit.
        ("blocked", "?"),
        ("vetoable", "?"),
    ],
    align=True,
)


class Traits(NamedTuple):
    of: Rows
    limits: Ints
    negated: Ints
    """What may be negated, items and categories alike, as numbers of the vocabulary."""
    vetoable: Ints
    dearest: Rows
    """The items that have a price, the dearest first. Only the revenue prior has them."""


class Catalogue:
    """Field by field, an update overrides the file, and the file what events have said."""

    def __init__(self, settings: Settings, vocabulary: Vocabulary, by_price: bool) -> None:
        self.labels = texts_of([b""])
        self.longest_label = self.passed_over = 0
        self.has_prices = False
        self.listings: dict[str, Listing] = {}
        self.updates: dict[str, Listing] = {}
        self._from_file: dict[str, Listing] = {}
        self._from_events: dict[str, Listing] = {}
        self._label_of: dict[str | None, int] = {None: 0}
        self._settings, self._vocabulary, self._by_price = settings, vocabulary, by_price
        self._blocked, self._vetoed = set(settings.items.block), set(settings.ranking.veto)
        limits = dict(each.rpartition("=")[::2] for each in settings.ranking.category_left)
        self._group_of = {category: number for number, category in enumerate(limits, 1)}
        self.traits = Traits(
            np.zeros(0, TRAIT),
            np.array([3, *map(int, limits.values())], np.int32),
            vocabulary.numbers(settings.ranking.negate),
            np.zeros(0, np.int32),
            np.zeros(0, CELL),
        )
        vocabulary.size_along(self)
        named = {*settings.items.block, *settings.ranking.veto, *settings.ranking.negate}
        self._refresh({name for name in named if not name.startswith(CATEGORY)})

    def fit(self, items: int) -> None:
        known = len(self.traits.of)
        self.traits = self.traits._replace(of=with_room(self.traits.of, items))
        if self._settings.subjects.predict:  # An item is in no category until it is listed.
            self.traits.of["blocked"][known:] = True
            self.passed_over += len(self.traits.of) - known

    def describe(self, listings: Iterable[Listing]) -> None:
        new = {each.item: each for each in listings if self._from_events.get(each.item) != each}
        if new:
            self._from_events |= new
            self._refresh(set(new))

    def is_predicted(self, item: str) -> bool:
        wanted, listing = self._settings.subjects.predict, self.listings.get(item)
        return not wanted or (listing is not None and listing.category in wanted)

    def set_file(self, listings: dict[str, Listing]) -> None:
        old, self._from_file = self._from_file, listings
        self._refresh({item for item in {*old, *listings} if old.get(item) != listings.get(item)})

    def update(self, listings: Mapping[str, Listing | None]) -> None:
        """Each replaces the item's last update. None withdraws it."""
        for item, listing in listings.items():
            if listing is None:
                self.updates.pop(item, None)
            else:
                self.updates[item] = listing
        self._refresh(set(listings))

    def amended(self, changes: Iterable[Listing]) -> dict[str, Listing]:
        """The updates that would make these changes and keep the items' other fields."""
        updates: dict[str, Listing] = {}
        for change in changes:
            standing = updates.get(change.item) or self.updates.get(change.item, change)
            updates[change.item] = standing.overlaid(change)
        return updates

    def price_of(self, item: str) -> float:
        return (listing.price or 0.0) if (listing := self.listings.get(item)) else 0.0

    def _refresh(self, items: set[str]) -> None:
        for item in items:
            sources = self._from_events, self._from_file, self.updates
            if layers := [each[item] for each in sources if item in each]:
                self.listings[item] = reduce(Listing.overlaid, layers)
            else:
                self.listings.pop(item, None)
        listings = [self.listings.get(item) or Listing(item) for item in items]
        self._add_labels({each.name for each in listings if each.name} - self._label_of.keys())
        numbers = self._vocabulary.numbers(items)
        traits = self.traits.of
        traits[numbers] = np.array(list(map(self._traits_of, listings)), TRAIT)
        self.passed_over = int((traits["blocked"] | traits["vetoable"]).sum())
        self.has_prices = bool(traits["price"].any())
        vetoable = np.flatnonzero(traits["vetoable"]).astype(np.int32)
        self.traits = self.traits._replace(vetoable=vetoable, dearest=self._dearest())

    def _traits_of(self, listing: Listing) -> tuple[object, ...]:
        names = {listing.item, f"{CATEGORY}{listing.category or ''}"}
        return (
            listing.price or 0.0,
            sum(
                1 << bit for bit, name in enumerate(self._settings.ranking.negate) if name in names
            ),
            self._label_of[listing.name or None],
            self._group_of.get(listing.category or "", 0),
            listing.available is False
            or not names.isdisjoint(self._blocked)
            or not self.is_predicted(listing.item),
            not names.isdisjoint(self._vetoed),
        )

    def _add_labels(self, new: set[str]) -> None:
        quoted, known = list(map(msgspec.json.encode, new)), len(self._label_of)
        self.labels = texts_of(quoted, self.labels, known)
        self.longest_label = max([self.longest_label, *map(len, quoted)])
        self._label_of.update((label, number) for number, label in enumerate(new, known))

    def _dearest(self) -> Rows:
        listings = self.listings.values() if self._by_price else ()
        priced = sorted((-each.price, each.item) for each in listings if each.price)
        dearest = np.zeros(len(priced), CELL)
        dearest["item"] = self._vocabulary.numbers([item for _, item in priced])
        return dearest
