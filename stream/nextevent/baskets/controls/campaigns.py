"""The catalogue's campaigns, by number, and which items each is about.

Python holds a set of campaigns as the bits of an integer, and kernels as words. The index follows
the catalogue item by item, so a change of stock or price does not cost a pass over all listings.
A campaign that raises items never has a sensitive one among its products.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from nextevent.baskets.controls import arrangement as arranged
from nextevent.baskets.controls.allowed import Raised
from nextevent.baskets.controls.arrangement import CAMPAIGN, MEMBER, TRIGGER, WORD
from nextevent.baskets.lists.tags import campaign_tag
from nextevent.baskets.lists.writer import ListWriter
from nextevent.core.catalogue.campaign import Campaign
from nextevent.core.catalogue.guards import category_in
from nextevent.core.models.toolkit import Toolkit
from nextevent.kernels.arrays import Bools, Ints, Longs
from nextevent.kernels.vocabulary import NO_ITEMS

_MOST_REMEMBERED = 4096


def numbers_in(campaigns: int) -> Iterator[int]:
    return (number for number in range(campaigns.bit_length()) if campaigns >> number & 1)


def _bits(flags: Iterable[object]) -> int:
    return sum(1 << number for number, flag in enumerate(flags) if flag)


class CampaignIndex:
    """One for the process: get it by `Toolkit.shared`, and call `follow` before reading it."""

    def __init__(self, toolkit: Toolkit) -> None:
        self._catalogue = toolkit.catalogue
        self._vocabulary = toolkit.vocabulary
        self._writer = toolkit.shared(ListWriter)
        self._source: dict[str, Campaign] = {}
        self._campaigns: list[Campaign] = []
        self._revision = self._catalogue.revision
        self._succession = b""
        self.names: list[str] = []
        """The pins come first, by their places. Otherwise they go by id."""
        self.campaigns_of: Longs = np.zeros((0, 0, 2), np.int64)
        self._pinned: dict[int, Ints] = {}
        self.version = 0
        """Rises whenever a campaign, or its set of products, changes."""
        self._renumber()

    def follow(self) -> None:
        catalogue = self._catalogue
        if catalogue.campaigns is not self._source:
            self._renumber()
        if not self.names:
            return
        if len(self.campaigns_of) < len(catalogue.traits.of):
            self._make_room()
        if self._revision != catalogue.revision:
            changed = catalogue.changed_since(self._revision)
            if self._succession != catalogue.succession.digest:
                changed = None
            self._mark(range(len(self.names)), changed)

    def in_force(self, placement: str, store: str | None, time: int) -> int:
        """Those that hold there and then, once the cart has what their `with` names."""
        key = placement, store if store in self._stores else None, self.period_at(time)
        if (found := self._in_force.get(key)) is None:
            if len(self._in_force) >= _MOST_REMEMBERED:
                self._in_force.clear()
            found = self._in_force[key] = _bits(
                start <= time < end
                and placement in (each.placements or (placement,))
                and store in (each.stores or (store,))
                for each, (start, end) in zip(self._campaigns, self._spans, strict=True)
            )
        return found

    def period_at(self, time: int) -> int:
        """The same for two times unless a campaign starts or ends between them."""
        return bisect_right(self._boundaries, time)

    def triggered_by(self, items: Ints) -> int:
        words = np.bitwise_or.reduce(self.campaigns_of[items, :, TRIGGER], axis=0)
        return int.from_bytes(words.astype("<i8").tobytes(), "little")

    def words(self, campaigns: int) -> Longs:
        return np.frombuffer(campaigns.to_bytes(8 * self.campaigns_of.shape[1], "little"), "<i8")

    def products_of(self, campaigns: int) -> Bools:
        """By item: whether it is a product of any of these."""
        found = np.zeros(len(self.campaigns_of), np.bool_)
        for number, word in enumerate(self.words(campaigns)):
            if word:
                found |= self.campaigns_of[:, number, MEMBER] & word != 0
        return found

    def raised_by(self, in_force: int) -> Raised:
        if not (raising := in_force & self.raising):
            return Raised()
        items = np.flatnonzero(self.products_of(raising)).astype(np.int32)
        words = self.campaigns_of[items, :, MEMBER].T
        factors = np.ones(len(items))
        for number in numbers_in(raising):
            factors[words[number // WORD] >> number % WORD & 1 != 0] *= self.records["boost"][
                number
            ]
        return Raised(items, factors)

    def sets_for(self, in_force: int) -> Longs:
        """As `Arrangement.sets`."""
        sets = np.zeros((arranged.ON + 1, self.campaigns_of.shape[1]), np.int64)
        sets[arranged.ALWAYS] = self.words(in_force & ~self.conditional)
        sets[arranged.IF_TRIGGERED] = self.words(in_force & self.conditional)
        sets[arranged.HIDING] = self.words(self.hiding)
        sets[arranged.BOOSTING] = self.words(self.boosting)
        sets[arranged.PINNING] = self.words(self.pinning)
        return sets

    def _renumber(self) -> None:
        """A campaign that has not changed keeps what was found of its items."""
        source = self._catalogue.campaigns
        if self.names and self._revision != self._catalogue.revision:
            self._source = {}
        kept = {n: at for at, n in enumerate(self.names) if self._source.get(n, 0) == source.get(n)}
        before, pinned = self.campaigns_of, self._pinned
        self._source = source
        self.names = sorted(source, key=lambda name: (source[name].pin or float("inf"), name))
        campaigns = self._campaigns = [source[name] for name in self.names]
        self.by_tag = {campaign_tag(name): name for name in self.names}
        self.pinning = _bits(each.pin for each in campaigns)
        self.boosting = _bits(each.boost not in (None, 1) for each in campaigns)
        self.raising = _bits((each.boost or 0) > 1 for each in campaigns)
        self.hiding = _bits(each.hide for each in campaigns)
        self.conditional = _bits(each.with_ for each in campaigns)
        self.records = np.array([(c.boost or 1, c.pin or 0, 0, 0) for c in campaigns], CAMPAIGN)
        self._spans = [each.span for each in campaigns]
        self._boundaries = sorted({time for span in self._spans for time in span})
        self._stores = {store for each in campaigns for store in each.stores or ()}
        self._in_force: dict[tuple[str, str | None, int], int] = {}
        self._writer.name_campaigns(self.names)

        self._number_items()
        size = len(self._catalogue.traits.of) if campaigns else 0
        self.campaigns_of = np.zeros((size, -(-len(campaigns) // WORD), 2), np.int64)
        moved = {number: kept[name] for number, name in enumerate(self.names) if name in kept}
        self._pinned = {number: pinned[old] for number, old in moved.items() if old in pinned}
        self._copy_bits(before, moved)
        self._mark([n for n, name in enumerate(self.names) if name not in kept], None)

    def _copy_bits(self, before: Longs, moved: dict[int, int]) -> None:
        """`moved` has the old numbers by the new. Most move together, and take one pass."""
        masks: dict[tuple[int, int, int], int] = defaultdict(int)
        for new, old in moved.items():
            masks[old // WORD, new // WORD, new % WORD - old % WORD] |= 1 << old % WORD
        source, target = before.view(np.uint64), self.campaigns_of[: len(before)].view(np.uint64)
        for (old, new, shift), mask in masks.items():
            bits = source[:, old] & mask
            target[:, new] |= bits << shift if shift > 0 else bits >> -shift

    def _number_items(self) -> None:
        """A campaign may name an item that is yet to be met. Numbering one can replace arrays."""
        named = (each for c in self._campaigns for each in (*(c.items or ()), *(c.with_ or ())))
        self._vocabulary.admit(set(map(str, named)))

    def _make_room(self) -> None:
        more = len(self._catalogue.traits.of) - len(self.campaigns_of)
        self.campaigns_of = np.pad(self.campaigns_of, ((0, more), (0, 0), (0, 0)))
        self.version += 1

    def _mark(self, numbers: Iterable[int], among: Ints | None) -> None:
        """Find these campaigns' products and triggers afresh, among some items or all."""
        traits = self._catalogue.traits.of
        rows = slice(None) if among is None else among
        has_changed = among is None
        for number in numbers:
            campaign = self._campaigns[number]
            if campaign.where:
                is_member = self._catalogue.attributes.passing(campaign.where, len(traits), among)
            else:
                is_member = self._flags_for(self._latest(campaign.items), among)
            if not campaign.hide:
                is_member &= ~traits["sensitive"][rows]
            if self._set_bits(number, MEMBER, rows, is_member):
                has_changed = True
                self._pinned.pop(number, None)
            if campaign.with_:
                names = (category_in(each) or each for each in map(str, campaign.with_))
                named = [self._latest(campaign.with_), *map(self._catalogue.items_in, names)]
                self._set_bits(number, TRIGGER, rows, self._flags_for(np.concatenate(named), among))
        self._revision = self._catalogue.revision
        self._succession = self._catalogue.succession.digest
        if has_changed:
            self._line_up_pins()
            self.version += 1

    def _latest(self, items: Iterable[str | int] | None) -> Ints:
        return self._vocabulary.known(self._catalogue.succession.latest_of(map(str, items or ())))

    def _flags_for(self, items: Ints, among: Ints | None) -> Bools:
        flags = np.zeros(len(self.campaigns_of), np.bool_)
        flags[items] = True
        return flags if among is None else flags[among]

    def _set_bits(self, number: int, role: int, rows: slice | Ints, flags: Bools) -> bool:
        """Returns whether any has changed."""
        column = self.campaigns_of[:, number // WORD, role]
        differences = (column[rows] >> number % WORD & 1) ^ flags
        column[rows] ^= differences << number % WORD
        return bool(differences.any())

    def _line_up_pins(self) -> None:
        """Among equal sellers, a pin shows the first that it names, or else the first by name."""
        for number in set(numbers_in(self.pinning)) - self._pinned.keys():
            is_member = self.products_of(1 << number)
            named = self._latest(self._campaigns[number].items)
            if not len(named):
                members = self._vocabulary.names_of(np.flatnonzero(is_member).astype(np.int32))
                named = self._vocabulary.numbers(sorted(members))
            self._pinned[number] = named[is_member[named]]
        pins = [self._pinned[number] for number in numbers_in(self.pinning)]
        self.pinned = np.concatenate([NO_ITEMS, *pins])
        ends = np.cumsum([0, *map(len, pins)])
        self.records["first"][: len(pins)] = ends[:-1]
        self.records["last"][: len(pins)] = ends[1:]
