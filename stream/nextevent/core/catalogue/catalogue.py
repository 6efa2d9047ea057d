"""What is known about items apart from baskets, and what the settings say of each.

Field by field, the stored listings (see `ledger`) override what events have said. The result is
kept twice: as listings for Python, and as *traits* by item number for the kernels. A product that
has left the catalogue keeps its name and category, so that guards still know it, and is never
offered. An item that was never in the catalogue is. A shop's campaigns are kept here too.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from itertools import islice
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from nextevent.core.catalogue.attributes import Attributes
from nextevent.core.catalogue.campaign import Campaign
from nextevent.core.catalogue.guards import Guard, Guards, Spellings, folded
from nextevent.core.catalogue.ledger import Ledger
from nextevent.core.catalogue.stores import Stores
from nextevent.core.catalogue.succession import Succession
from nextevent.core.catalogue.where import Where
from nextevent.core.domain import CatalogueTerms
from nextevent.core.events import Listing
from nextevent.kernels.arrays import Bools, Ints, Records, with_room
from nextevent.kernels.texts import texts_of
from nextevent.kernels.top_counts import ITEM_COUNT
from nextevent.kernels.vocabulary import NO_ITEMS, Vocabulary
from nextevent.settings import Settings

TRAIT = np.dtype(
    [
        ("price", "f8"),
        ("negations", "i8"),  # Bit n is set if the item falls under `Traits.negated[n]`.
        ("label", "i4"),  # Its display name among `Catalogue.labels`, or 0.
        ("limited", "i4"),  # Its category among `Traits.limits`, or 0 if that has no limit.
        ("category", "i4"),  # A number of its own for each category, or 0 for none.
        ("group", "i4"),  # Likewise, for the sizes and variants of one product.
        ("forbidden", "?"),  # Never listed, even if asked for.
        ("unavailable", "?"),  # Unless a store says otherwise.
        ("sensitive", "?"),
        ("sensitive_itself", "?"),  # By its own name, and not only by its category.
        ("vetoable", "?"),
        ("free_text", "?"),  # A subject's own words, with no code. Only that subject sees it.
    ],
    align=True,
)
_LONGEST_LEFT_SIDE = 3
_CHANGES_KEPT = 256


class Traits(NamedTuple):
    of: Records
    blocked: Bools
    """By item: whether it may not be listed."""
    limits: Ints
    """By `limited`: the most of its items that one left side may hold."""
    negated: Ints
    """What may be negated, items and categories alike, as numbers of the vocabulary."""
    vetoable: Ints
    dearest: Records
    """The items that have a price, the dearest first. Empty until `keep_dearest` is called."""


class Catalogue:
    def __init__(self, vocabulary: Vocabulary, settings: Settings, terms: CatalogueTerms) -> None:
        """With `--predict`, only the items of those categories are listed and scored."""
        self.terms = terms
        ranking = settings.ranking
        self.ledger = Ledger()
        self.guards = Guards(
            terms.parts_of,
            block=settings.items.block,
            sensitive=settings.items.sensitive,
            negate=ranking.negate,
            veto=ranking.veto,
            predict=settings.subjects.predict,
        )
        self.spellings = Spellings(vocabulary)
        self.listings: dict[str, Listing] = {}
        """By item: what holds unless a store says otherwise."""
        self.stores = Stores(vocabulary)
        self.attributes = Attributes(vocabulary, self.listings)
        self.succession = Succession()
        self.campaigns: dict[str, Campaign] = {}
        """By id. A change replaces the whole mapping, which is how its readers know of one."""
        self.from_events: dict[str, Listing] = {}
        """By item: the name and category that events have brought."""
        self.labels = texts_of([b""])
        """Display names, as JSON strings."""
        self.longest_label = 0
        self.passed_over = 0
        """How many items a list may have to skip."""
        self.has_prices = False
        self.revision = 0
        """Rises whenever traits change, so that what is derived from them can follow."""
        self.has_groups = False
        self.most_numbered = 0
        """The highest number of any category or group."""

        self._vocabulary = vocabulary
        self._from_stores: dict[str, Listing] = {}
        """By item: the name and category that the stores' listings give."""
        self._label_of: dict[str | None, int] = {None: 0}
        self._keeps_dearest = False
        self._category_numbers = {"": 0}
        """By folded name, as are all categories below."""
        self._members: dict[str | int, Ints] = {}
        """Of some categories, and of some groups by their numbers."""
        self._group_numbers = {"": 0}
        self._changes: deque[Ints] = deque(maxlen=_CHANGES_KEPT)
        """The items that each of the latest revisions was about."""
        self._inherits_sensitivity: set[str] = set()
        self._negation_bits = {
            Guard.of("negate", name): 1 << bit for bit, name in enumerate(ranking.negate)
        }
        self._predicted = {each.name for each in self.guards.all if each.flag == "predict"}
        limits = dict(each.rsplit("=", 1) for each in ranking.category_left)
        self._limit_of = {folded(category): number for number, category in enumerate(limits, 1)}
        self.traits = Traits(
            of=np.zeros(0, TRAIT),
            blocked=np.zeros(0, np.bool_),
            limits=np.array([_LONGEST_LEFT_SIDE, *map(int, limits.values())], np.int32),
            negated=vocabulary.numbers(ranking.negate),
            vetoable=np.zeros(0, np.int32),
            dearest=np.zeros(0, ITEM_COUNT),
        )
        vocabulary.size_along(self)
        self._refresh(set())
        if self.guards.items:
            self._guard_by_name(vocabulary.names)
            vocabulary.on_new_names = self._guard_by_name

    def fit(self, items: int) -> None:
        """The vocabulary calls this as it grows: make room for the traits of so many items."""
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
        new = {each.item: each for each in listings if self.from_events.get(each.item) != each}
        if new:
            self.from_events |= new
            self._refresh(set(new))

    def take(self, records: Mapping[str, Listing | None]) -> None:
        """Records of the ledger that have been stored."""
        if keys := self.ledger.take(records):
            self._refresh(keys)

    def take_campaigns(self, campaigns: Mapping[str, Campaign | None]) -> None:
        """Those that have been stored, by id. None deletes."""
        if campaigns and self.terms.is_assortment:
            self.campaigns = {
                n: each for n, each in (self.campaigns | dict(campaigns)).items() if each
            }

    @contextmanager
    def trying(self, campaigns: Mapping[str, Campaign | None]) -> Iterator[None]:
        """For a preview: they hold within the block, in which nothing may wait."""
        stored = self.campaigns
        self.take_campaigns(campaigns)
        try:
            yield
        finally:
            self.campaigns = stored

    def check_where(self, where: Where) -> None:
        """Raises InputError."""
        self.attributes.check(where, has_store_prices=self.stores.has_prices)

    def changed_since(self, revision: int) -> Ints | None:
        """The items whose listings or traits may differ by now. None if that is too long ago."""
        if (behind := self.revision - revision) > len(self._changes):
            return None
        return np.unique(np.concatenate([NO_ITEMS, *islice(reversed(self._changes), behind)]))

    def listing(self, item: str, store: str | None) -> Listing | None:
        """The item's, or one store's own. None if it has left, or only events have named it."""
        if not self.ledger.deletions(item, store):
            return None
        key = Listing(item, store=store).key
        return self.ledger.standing(key) if store else self.listings[item]

    def is_predicted(self, item: str) -> bool:
        """Whether its category is one that is listed and scored, and not only reasoned from."""
        listing = self.listings.get(item)
        given = listing.category if listing else None
        category = folded(given) if given else ""
        if self._predicted:
            return category in self._predicted
        return category not in self.terms.only_left and not self.terms.is_free_text(given)

    def price_of(self, item: str, store: str | None = None) -> float:
        for listing in (self.stores.listing(store, item), self.listings.get(item)):
            if listing and listing.price is not None:
                return listing.price
        return 0.0

    def labels_from(self, first: int) -> list[str]:
        """The display names with this number and later ones. A number never changes its name."""
        return [label or "" for label in islice(self._label_of, first, None)]

    def categories(self) -> set[str]:
        """Those that have an item, folded."""
        in_use = set(np.unique(self.traits.of["category"]).tolist()) - {0}
        return {name for name, number in self._category_numbers.items() if number in in_use}

    def items_in(self, category: str) -> Ints:
        category = folded(category)
        if not category or category not in self._category_numbers:
            return NO_ITEMS
        if category not in self._members:
            is_member = self.traits.of["category"] == self._category_numbers[category]
            self._members[category] = np.flatnonzero(is_member).astype(np.int32)
        return self._members[category]

    def group_of(self, item: int) -> Ints:
        """All the sizes and variants of its product. Empty if it is in no group."""
        groups = self.traits.of["group"]
        if (number := groups.item(item)) and number not in self._members:
            self._members[number] = np.flatnonzero(groups == number).astype(np.int32)
        return self._members.get(number, NO_ITEMS)

    def _refresh(self, keys: set[str]) -> None:
        """Derive again the listings and traits that these keys of the ledger bear on."""
        items = set()
        ledger = self.ledger
        # What a store's deleted listing means depends on whether the item has one of its own.
        in_stores = (each for key in keys for each in ledger.store_keys.get(key, ()))
        for key in sorted(keys.union(each for each in in_stores if each not in ledger.listed)):
            listing = ledger.standing(key)
            if listing and listing.store:
                self.stores.set(listing.store, listing.item, self._in_store(key, listing))
                if self._take_description(listing) or listing.item not in ledger.listed:
                    items.add(listing.item)
            else:
                items.add(key)
        for item in items:
            self.attributes.note(item, listing := self._layered(item))
            if listing:
                self.listings[item] = listing
            else:
                self.listings.pop(item, None)
        if self.terms.is_assortment:
            items |= self._follow_replacements(items)
        if items or not keys:
            self._refresh_traits(items)
        self.has_prices = self._has_own_prices or self.stores.has_prices

    def _follow_replacements(self, items: set[str]) -> set[str]:
        """Returns the further items whose traits change with these."""
        succession = self.succession
        listings = {item: self.listings.get(item) for item in items}
        claims = {item: listing.replaces if listing else None for item, listing in listings.items()}
        changed = succession.take(
            claims, {n for n in items if claims[n] and self.ledger.has_left(n)}
        )
        if changed or not items.isdisjoint(succession.latest):
            # The history of a sensitive product must not be given away by a new id.
            before = self._inherits_sensitivity
            latest = succession.latest.items()
            self._inherits_sensitivity = {new for old, new in latest if self._is_sensitive(old)}
            changed |= before ^ self._inherits_sensitivity
        return changed

    def _is_sensitive(self, item: str) -> bool:
        listing = self.listings.get(item) or Listing(item)
        guards = self.guards.on(item, folded(listing.category or ""))
        return any(guard.flag == "sensitive" for guard in guards)

    def _layered(self, key: str) -> Listing | None:
        """Field by field: the item's own listing, or else what events said, or else a store."""
        given = self._from_stores.get(key), self.from_events.get(key), self.ledger.standing(key)
        layers = list(filter(None, given))
        return reduce(Listing.overlaid, layers) if layers else None

    def _in_store(self, key: str, listing: Listing) -> Listing | None:
        """Once a store's listing is deleted the default holds. With none, the item has left it."""
        if key in self.ledger.listed:
            return listing
        if listing.item in self.ledger.listed or not self.terms.is_assortment:
            return None
        return Listing(listing.item, available=False, store=listing.store)

    def _guard_by_name(self, names: Iterable[str]) -> None:
        """An item may first be met in a basket, and in any letter case."""
        if guarded := set(filter(self.guards.on_item, names)):
            self._refresh_traits(guarded)

    def _take_description(self, listing: Listing) -> bool:
        """All but price and availability is the item's, even if only a store gives it.

        Returns if it is news.
        """
        known = self._from_stores.get(listing.item)
        heard = replace(listing, price=None, available=None, store=None)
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
        self.revision += 1
        self._changes.append(numbers)
        self.has_groups = len(self._group_numbers) > 1 and bool(traits["group"].any())
        self.most_numbered = max(len(self._category_numbers), len(self._group_numbers))
        self.passed_over = int((self.traits.blocked | traits["vetoable"]).sum())
        self._has_own_prices = bool(traits["price"].any())
        vetoable = np.flatnonzero(traits["vetoable"]).astype(np.int32)
        self.traits = self.traits._replace(vetoable=vetoable, dearest=self._dearest())

    def _traits_of(self, listing: Listing) -> tuple[object, ...]:
        """In the order of TRAIT."""
        item = listing.item
        category = folded(listing.category or "")
        guards = self.guards.on(item, category)
        flags = {guard.flag for guard in guards}
        has_left = self.terms.is_assortment and self.ledger.has_left(item)
        is_replaced = item in self.succession.latest
        inherits = item in self._inherits_sensitivity and "sensitive" not in flags
        categories, groups = self._category_numbers, self._group_numbers
        group = folded(listing.group) if listing.group and self.terms.is_assortment else ""
        return (
            listing.price or 0.0,
            sum({self._negation_bits.get(guard, 0) for guard in guards}),
            self._label_of[listing.name or None],
            self._limit_of.get(category, 0),
            categories.setdefault(category, len(categories)),
            groups.setdefault(group, len(groups)),
            "block" in flags or has_left or is_replaced or not self.is_predicted(item),
            listing.available is False,
            "sensitive" in flags or inherits,
            inherits
            or any(guard.flag == "sensitive" and not guard.is_category for guard in guards),
            "veto" in flags,
            self.terms.is_free_text(listing.category) and not self.is_predicted(item),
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
