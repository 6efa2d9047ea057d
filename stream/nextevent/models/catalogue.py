"""What is known about items apart from baskets, and what the settings say of each.

Field by field, an update overrides the catalogue file, and the file what events have said. The
result is kept twice: as listings for Python, and as *traits* by item number for the kernels.
"""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import NamedTuple

import msgspec
import numpy as np

from nextevent.events import Listing
from nextevent.kernels.arrays import Ints, Records, with_room
from nextevent.kernels.texts import texts_of
from nextevent.kernels.top_counts import ITEM_COUNT
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.settings import CATEGORY, ModelSettings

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
_LONGEST_LEFT_SIDE = 3


class Traits(NamedTuple):
    of: Records
    limits: Ints
    """By group: the most of its items that one left side may hold."""
    negated: Ints
    """What may be negated, items and categories alike, as numbers of the vocabulary."""
    vetoable: Ints
    dearest: Records
    """The items that have a price, the dearest first. Empty until `keep_dearest` is called."""


class Catalogue:
    def __init__(
        self,
        vocabulary: Vocabulary,
        ranking: ModelSettings,
        blocked: Iterable[str] = (),
        predicted_categories: Iterable[str] = (),
    ) -> None:
        """With `predicted_categories`, only their items are listed and scored."""
        self.listings: dict[str, Listing] = {}
        self.updates: dict[str, Listing] = {}
        self.labels = texts_of([b""])
        """Display names, as JSON strings."""
        self.longest_label = 0
        self.passed_over = 0
        """How many items a list may have to skip."""
        self.has_prices = False

        self._vocabulary = vocabulary
        self._from_file: dict[str, Listing] = {}
        self._from_events: dict[str, Listing] = {}
        self._label_of: dict[str | None, int] = {None: 0}
        self._keeps_dearest = False
        self._blocked = set(blocked)
        self._vetoed = set(ranking.veto)
        self._negated = ranking.negate
        self._predicted = set(predicted_categories)
        limits = dict(each.rsplit("=", 1) for each in ranking.category_left)
        self._group_of = {category: number for number, category in enumerate(limits, 1)}
        self.traits = Traits(
            of=np.zeros(0, TRAIT),
            limits=np.array([_LONGEST_LEFT_SIDE, *map(int, limits.values())], np.int32),
            negated=vocabulary.numbers(ranking.negate),
            vetoable=np.zeros(0, np.int32),
            dearest=np.zeros(0, ITEM_COUNT),
        )
        vocabulary.size_along(self)
        named = {*self._blocked, *self._vetoed, *self._negated}
        self._refresh({name for name in named if not name.startswith(CATEGORY)})

    def fit(self, items: int) -> None:
        known = len(self.traits.of)
        self.traits = self.traits._replace(of=with_room(self.traits.of, items))
        if self._predicted:  # An item is in no category until it is listed.
            self.traits.of["blocked"][known:] = True
            self.passed_over += len(self.traits.of) - known

    def keep_dearest(self) -> None:
        """Keep the items in order of price from now on. That costs a sort at every change."""
        if not self._keeps_dearest:
            self._keeps_dearest = True
            self._refresh(set())

    def describe(self, listings: Iterable[Listing]) -> None:
        """Take what events have said of some items."""
        new = {each.item: each for each in listings if self._from_events.get(each.item) != each}
        if new:
            self._from_events |= new
            self._refresh(set(new))

    def set_file(self, listings: dict[str, Listing]) -> None:
        old = self._from_file
        self._from_file = listings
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

    def is_predicted(self, item: str) -> bool:
        if not self._predicted:
            return True
        listing = self.listings.get(item)
        return listing is not None and listing.category in self._predicted

    def price_of(self, item: str) -> float:
        return (listing.price or 0.0) if (listing := self.listings.get(item)) else 0.0

    def _refresh(self, items: set[str]) -> None:
        sources = (self._from_events, self._from_file, self.updates)
        for item in items:
            if layers := [source[item] for source in sources if item in source]:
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
        """In the order of TRAIT."""
        names = {listing.item, f"{CATEGORY}{listing.category or ''}"}
        negations = sum(1 << bit for bit, name in enumerate(self._negated) if name in names)
        label = self._label_of[listing.name or None]
        group = self._group_of.get(listing.category or "", 0)
        is_blocked = (
            listing.available is False
            or not names.isdisjoint(self._blocked)
            or not self.is_predicted(listing.item)
        )
        is_vetoable = not names.isdisjoint(self._vetoed)
        return listing.price or 0.0, negations, label, group, is_blocked, is_vetoable

    def _add_labels(self, new: set[str]) -> None:
        known = len(self._label_of)
        quoted = list(map(msgspec.json.encode, new))
        self.labels = texts_of(quoted, self.labels, known)
        self.longest_label = max([self.longest_label, *map(len, quoted)])
        self._label_of.update((label, number) for number, label in enumerate(new, known))

    def _dearest(self) -> Records:
        listings = self.listings.values() if self._keeps_dearest else ()
        priced = sorted((-each.price, each.item) for each in listings if each.price)
        dearest = np.zeros(len(priced), ITEM_COUNT)
        dearest["item"] = self._vocabulary.numbers([item for _, item in priced])
        return dearest
