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
from nextevent.kernels.arrays import Bools, Ints, Records, with_room
from nextevent.kernels.texts import texts_of
from nextevent.kernels.top_counts import ITEM_COUNT
from nextevent.kernels.vocabulary import NO_ITEMS, Vocabulary
from nextevent.models.stores import Stores
from nextevent.settings import CATEGORY, ModelSettings

TRAIT = np.dtype(
    [
        ("price", "f8"),
        ("negations", "i8"),  # Bit n is set if the item falls under `Traits.negated[n]`.
        ("label", "i4"),  # Its display name among `Catalogue.labels`, or 0.
        ("group", "i4"),  # Its category among `Traits.limits`, or 0 if that has no limit.
        ("category", "i4"),  # A number of its own for each category, or 0 for none.
        ("forbidden", "?"),  # Never listed, even if asked for.
        ("unavailable", "?"),  # Unless a store says otherwise.
        ("sensitive", "?"),
        ("sensitive_itself", "?"),  # By its own name, and not only by its category.
        ("vetoable", "?"),
    ],
    align=True,
)
_LONGEST_LEFT_SIDE = 3


class Traits(NamedTuple):
    of: Records
    blocked: Bools
    """By item: whether it may not be listed."""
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
        sensitive: Iterable[str] = (),
        only_left: Iterable[str] = (),
    ) -> None:
        """With `predicted_categories`, only their items are listed and scored.

        Without, all are but those in the categories of `only_left`.
        """
        self.listings: dict[str, Listing] = {}
        """By item: what holds unless a store says otherwise."""
        self.stores = Stores(vocabulary)
        self.updates: dict[str, Listing] = {}
        """By each listing's `key`, as is the file."""
        self.labels = texts_of([b""])
        """Display names, as JSON strings."""
        self.longest_label = 0
        self.passed_over = 0
        """How many items a list may have to skip."""
        self.has_prices = False

        self._vocabulary = vocabulary
        self._from_file: dict[str, Listing] = {}
        self._from_events: dict[str, Listing] = {}
        self._from_stores: dict[str, Listing] = {}
        self._label_of: dict[str | None, int] = {None: 0}
        self._keeps_dearest = False
        self._blocked = set(blocked)
        self._sensitive = set(sensitive)
        self._category_numbers: dict[str | None, int] = {None: 0}
        self._members: dict[str, Ints] = {}
        self._vetoed = set(ranking.veto)
        self._negated = ranking.negate
        self._predicted = set(predicted_categories)
        self._only_left = set(only_left)
        limits = dict(each.rsplit("=", 1) for each in ranking.category_left)
        self._group_of = {category: number for number, category in enumerate(limits, 1)}
        self.traits = Traits(
            of=np.zeros(0, TRAIT),
            blocked=np.zeros(0, np.bool_),
            limits=np.array([_LONGEST_LEFT_SIDE, *map(int, limits.values())], np.int32),
            negated=vocabulary.numbers(ranking.negate),
            vetoable=np.zeros(0, np.int32),
            dearest=np.zeros(0, ITEM_COUNT),
        )
        vocabulary.size_along(self)
        named = {*self._blocked, *self._sensitive, *self._vetoed, *self._negated}
        self._refresh({name for name in named if not name.startswith(CATEGORY)})

    def fit(self, items: int) -> None:
        known = len(self.traits.of)
        of = with_room(self.traits.of, items)
        self.traits = self.traits._replace(of=of, blocked=with_room(self.traits.blocked, items))
        self.stores.forget_derived()
        if self._predicted:  # An item is in no category until it is listed.
            of["forbidden"][known:] = self.traits.blocked[known:] = True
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
        self._refresh({key for key in {*old, *listings} if old.get(key) != listings.get(key)})

    def update(self, listings: Mapping[str, Listing | None]) -> None:
        """Each replaces the last update under its key. None withdraws that."""
        for key, listing in listings.items():
            if listing is None:
                self.updates.pop(key, None)
            else:
                self.updates[key] = listing
        self._refresh(set(listings))

    def amended(self, changes: Iterable[Listing]) -> dict[str, Listing]:
        """The updates that would make these changes and keep the items' other fields."""
        updates: dict[str, Listing] = {}
        for change in changes:
            standing = updates.get(change.key) or self.updates.get(change.key, change)
            updates[change.key] = standing.overlaid(change)
        return updates

    def is_predicted(self, item: str) -> bool:
        listing = self.listings.get(item)
        category = listing and listing.category
        return category in self._predicted if self._predicted else category not in self._only_left

    def price_of(self, item: str, store: str | None = None) -> float:
        for listing in (self.stores.listing(store, item), self.listings.get(item)):
            if listing and listing.price is not None:
                return listing.price
        return 0.0

    def items_in(self, category: str) -> Ints:
        if category not in self._category_numbers:
            return NO_ITEMS
        if category not in self._members:
            is_member = self.traits.of["category"] == self._category_numbers[category]
            self._members[category] = np.flatnonzero(is_member).astype(np.int32)
        return self._members[category]

    def _refresh(self, keys: set[str]) -> None:
        items = set()
        for key in sorted(keys):
            listing = self._layered(key)
            if key in self.stores or (listing and listing.store):
                self.stores.set(key, listing)
                if listing and self._take_description(listing):
                    items.add(listing.item)
            else:
                items.add(key)
        for item in items:
            if listing := self._layered(item):
                self.listings[item] = listing
            else:
                self.listings.pop(item, None)
        if items or not keys:
            self._refresh_traits(items)
        self.has_prices = self._has_own_prices or self.stores.has_prices

    def _layered(self, key: str) -> Listing | None:
        sources = (self._from_stores, self._from_events, self._from_file, self.updates)
        layers = [source[key] for source in sources if key in source]
        return reduce(Listing.overlaid, layers) if layers else None

    def _take_description(self, listing: Listing) -> bool:
        """A name or a category is the item's, even if only a store gives it.

        Returns if it is news.
        """
        known = self._from_stores.get(listing.item)
        heard = Listing(listing.item, listing.name, listing.category)
        self._from_stores[listing.item] = known.overlaid(heard) if known else heard
        return self._from_stores[listing.item] != known

    def _refresh_traits(self, items: set[str]) -> None:
        listings = [self.listings.get(item) or Listing(item) for item in items]
        self._add_labels({each.name for each in listings if each.name} - self._label_of.keys())
        numbers = self._vocabulary.numbers(items)
        traits = self.traits.of
        traits[numbers] = np.array(list(map(self._traits_of, listings)), TRAIT)
        changed = traits[numbers]
        blocked = changed["forbidden"] | changed["unavailable"] | changed["sensitive"]
        self.traits.blocked[numbers] = blocked
        self.stores.forget_derived()
        self._members = {}
        self.passed_over = int((self.traits.blocked | traits["vetoable"]).sum())
        self._has_own_prices = bool(traits["price"].any())
        vetoable = np.flatnonzero(traits["vetoable"]).astype(np.int32)
        self.traits = self.traits._replace(vetoable=vetoable, dearest=self._dearest())

    def _traits_of(self, listing: Listing) -> tuple[object, ...]:
        """In the order of TRAIT."""
        names = {listing.item, f"{CATEGORY}{listing.category or ''}"}
        negations = sum(1 << bit for bit, name in enumerate(self._negated) if name in names)
        label = self._label_of[listing.name or None]
        group = self._group_of.get(listing.category or "", 0)
        categories = self._category_numbers
        return (
            listing.price or 0.0,
            negations,
            label,
            group,
            categories.setdefault(listing.category or None, len(categories)),
            not names.isdisjoint(self._blocked) or not self.is_predicted(listing.item),
            listing.available is False,
            not names.isdisjoint(self._sensitive),
            listing.item in self._sensitive,
            not names.isdisjoint(self._vetoed),
        )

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
