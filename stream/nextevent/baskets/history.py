"""A subject's closed baskets, oldest first. Everything about the population derives from these.

They are held in segments, each stored under its own key, so that a close rewrites only the last.
Segments hold item names, and the index of numbers is built when the subject is read.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import accumulate, chain, compress, islice
from operator import itemgetter
from statistics import median_low, multimode

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from nextevent.baskets.purchase_index import NO_PURCHASES, index_of, without
from nextevent.baskets.share import (
    MOST_PURCHASES,
    MOST_REPEATS,
    MOST_TRENDING_A_DAY,
    Share,
    surplus,
)
from nextevent.baskets.statistics import AFTER_VIEW, VIEWS, VIEWS_BOUGHT
from nextevent.core.catalogue.succession import Succession
from nextevent.core.population.updates import CountUpdate
from nextevent.core.subjects.exposure import Sale
from nextevent.kernels.arrays import Floats, Ints
from nextevent.kernels.vocabulary import Vocabulary

DAY = 86_400_000
"""In milliseconds."""
SEGMENT_ITEMS = 24
"""A segment takes baskets until it holds this many items. Each close rewrites the last one."""
_LATEST_STORES = 10
_LATEST_QUANTITIES = 5


class ClosedBasket(Struct, array_like=True, omit_defaults=True, gc=False):
    """Stored as it stands: add fields at the end only, with defaults."""

    id: str
    items: tuple[str, ...]
    """As it is counted and read: with the latest id of each item that has been replaced."""
    opened: int | None = None
    closed: int | None = None
    in_population: bool = False
    """False if it was too large to count, or is beyond the subject's `share`."""
    hour: int | None = None
    """At which it counts in the trends: see `trend_clock`. None if it counts in none."""
    sale: Sale | None = None
    is_stamped: bool = False
    """Whether `closed` is only the time of its arrival."""
    store: str | None = None
    quantities: tuple[int | float, ...] | None = None
    """Of what was `bought`. None if it was one of each."""
    viewed: tuple[str, ...] = ()
    """What the shopper looked at before it."""
    as_bought: tuple[str, ...] | None = None
    """If that is not `items`."""

    @property
    def bought(self) -> tuple[str, ...]:
        return self.as_bought or self.items

    def updates(self, sign: int) -> list[CountUpdate]:
        """To add it to the population, or subtract it, with the views that it followed."""
        updates = [CountUpdate(self.items, sign, hour=self.hour)]
        if viewed := self.viewed:
            block, statistics = (*viewed, *self.items), AFTER_VIEW.bit | VIEWS.bit
            updates.append(CountUpdate(block, sign, lefts=len(viewed), statistics=statistics))
            if own := tuple(item for item in viewed if item in self.items):
                updates.append(CountUpdate(own, sign, lefts=len(own), statistics=VIEWS_BOUGHT.bit))
        return updates

    def is_outdated(self, succession: Succession) -> bool:
        if self.as_bought:
            return succession.latest_of(self.as_bought) != self.items
        return not succession.latest.keys().isdisjoint(self.items)

    def restated(self, succession: Succession) -> "ClosedBasket":
        """The very basket, unless it `is_outdated`."""
        if not self.is_outdated(succession):
            return self
        items = succession.latest_of(self.bought)
        return replace(self, items=items, as_bought=None if items == self.bought else self.bought)

    @property
    def own_time(self) -> int | None:
        return None if self.is_stamped else self.closed

    @property
    def day(self) -> float:
        """When it was bought, in days since 1970, or NaN. A cart may have been open for long."""
        if self.opened is None:
            return math.nan
        return max(self.opened, self.closed or self.opened) / DAY


class History:
    """The baskets, and the index that kernels read. `changed` names the segments to be stored."""

    __slots__ = ("_days", "_share", "changed", "index", "item_count", "segment_of", "segments")

    def __init__(
        self, segments: dict[int, list[ClosedBasket]], vocabulary: Vocabulary | None
    ) -> None:
        """With no vocabulary it has no index, and is fit only to be counted."""
        self.segments = segments
        self.segment_of = {b.id: number for number, held in segments.items() for b in held}
        self.item_count = sum(len(basket.items) for basket in self)
        self.changed: set[int] = set()
        self._days: Floats | None = None
        self._share: Share | None = None
        self.index = NO_PURCHASES
        if segments and vocabulary is not None:
            numbers = vocabulary.numbers(list(chain.from_iterable(basket.items for basket in self)))
            self.index = index_of(numbers, [len(basket.items) for basket in self], vocabulary)
            # Share the vocabulary's strings, and let the decoded copies go.
            names = iter(vocabulary.names_of(numbers))
            for basket in self:
                basket.items = tuple(islice(names, len(basket.items)))

    def __len__(self) -> int:
        return len(self.segment_of)

    def __iter__(self) -> Iterator[ClosedBasket]:
        return chain.from_iterable(self.segments.values())

    @property
    def days(self) -> Floats:
        """Each basket's `day`."""
        if self._days is None:
            self._days = np.array([basket.day for basket in self], np.float64)
        return self._days

    @property
    def may_exceed_its_share(self) -> bool:
        """Most histories are far too short to, and are spared the counting."""
        return len(self) >= MOST_REPEATS or 2 * self.item_count > MOST_PURCHASES

    def make_room_for(self, basket: ClosedBasket) -> list[ClosedBasket]:
        """Before appending it: bound the subject's share of the population.

        Returns the earlier baskets that have left the population for it.
        """
        if not (self.may_exceed_its_share or 2 * len(basket.items) > MOST_PURCHASES):
            self._share = None
            return []
        if self._share is None:
            self._share = Share(each for each in self if each.in_population)
        left_out = self._share.take(basket)
        if left_out and left_out[0] is basket:
            basket.in_population = False
            return []
        return self._leave_population(left_out)

    def trim_share(self) -> list[ClosedBasket]:
        """As `make_room_for`, over the whole history. Returns all the baskets that have left."""
        self._share = None
        return self._leave_population(list(surplus(self)))

    def is_in_a_burst(self, time: int) -> bool:
        """Whether a basket of this time would be more than the trends take in a day."""
        earlier = next(islice(self._latest_first(), MOST_TRENDING_A_DAY - 1, None), None)
        return bool(earlier and earlier.closed is not None and abs(time - earlier.closed) < DAY)

    def place_of(self, basket: ClosedBasket) -> int:
        """Counted from 0 for the oldest. It takes longer the older the basket is."""
        later = next(n for n, each in enumerate(reversed(self.segment_of)) if each == basket.id)
        return len(self) - 1 - later

    def oldest(self, count: int) -> list[str]:
        return list(islice(self.segment_of, count))

    def latest(self) -> str | None:
        return next(reversed(self.segment_of), None)

    def latest_items(self) -> tuple[str, ...]:
        return next(reversed(self.segments.values()))[-1].items if self.segments else ()

    def usual_store(self) -> str | None:
        """Where most of its latest baskets that name one were. Of equals, the latest."""
        stores = (basket.store for basket in self._latest_first() if basket.store)
        return next(iter(multimode(islice(stores, _LATEST_STORES))), None)

    def usual_quantities(self, items: Iterable[str], succession: Succession) -> dict[str, float]:
        """For those that it holds: the lower median of their latest purchases."""
        wanted = set(items)
        found: dict[str, list[float]] = defaultdict(list)
        for basket in self._latest_first():
            for item in wanted.intersection(basket.items):
                found[item].append(_quantity_in(basket, item, succession))
                if len(found[item]) == _LATEST_QUANTITIES:
                    wanted.remove(item)
        return {item: median_low(quantities) for item, quantities in found.items()}

    def _latest_first(self) -> Iterator[ClosedBasket]:
        return chain.from_iterable(map(reversed, reversed(self.segments.values())))

    def append(self, basket: ClosedBasket, numbers: Ints, vocabulary: Vocabulary) -> None:
        """`numbers` are those of the basket's items."""
        segment = _put_last(self.segments, basket)
        self.segment_of[basket.id] = segment
        self.changed.add(segment)
        self.item_count += len(basket.items)
        if self._days is not None:
            self._days = np.concatenate((self._days, (basket.day,)))
        self.index = index_of(numbers, [len(numbers)], vocabulary, after=self.index)

    def remove(self, basket_ids: Collection[str], vocabulary: Vocabulary) -> list[ClosedBasket]:
        leaving = set(basket_ids)
        is_leaving = np.array([basket.id in leaving for basket in self])
        baskets = list(compress(self, is_leaving))
        for segment in {self.segment_of.pop(basket_id) for basket_id in leaving}:
            self.segments[segment] = [b for b in self.segments[segment] if b.id not in leaving]
            if not self.segments[segment]:
                del self.segments[segment]
            self.changed.add(segment)
        self.item_count -= sum(len(basket.items) for basket in baskets)
        self._days = None
        if any(basket.in_population for basket in baskets):
            self._share = None
        self.index = without(self.index, is_leaving, vocabulary)
        return baskets

    def with_others(self, others: list[ClosedBasket]) -> list[ClosedBasket]:
        """Both sets of baskets, in order of time.

        An undated one stays after the one before it, or if it is of the others, before the next.
        A time of arrival is no date here, since the order would depend on how they were sent.
        """
        own = _filled((basket.own_time for basket in self), -math.inf)
        theirs = _filled((basket.own_time for basket in reversed(others)), math.inf)[::-1]
        timed = zip([*own, *theirs], [*self, *others], strict=True)
        return [basket for _, basket in sorted(timed, key=itemgetter(0))]

    def replaced(self, baskets: list[ClosedBasket], vocabulary: Vocabulary) -> "History":
        """A history of these baskets, to be stored in place of this one."""
        segments: dict[int, list[ClosedBasket]] = {}
        for basket in baskets:
            _put_last(segments, basket)
        successor = History(segments, vocabulary)
        numbers = segments.keys() | self.segments.keys()
        successor.changed = self.changed | {
            n for n in numbers if segments.get(n) != self.segments.get(n)
        }
        return successor

    def restated(self, succession: Succession, vocabulary: Vocabulary) -> "History":
        """As `replaced`, with each basket under the latest ids. The very history, if it is."""
        if not any(basket.is_outdated(succession) for basket in self):
            return self
        return self.replaced([basket.restated(succession) for basket in self], vocabulary)

    def _leave_population(self, baskets: list[ClosedBasket]) -> list[ClosedBasket]:
        for basket in baskets:
            basket.in_population = False
            self.changed.add(self.segment_of[basket.id])
        return baskets


def _quantity_in(basket: ClosedBasket, item: str, succession: Succession) -> float:
    if not basket.quantities:
        return 1
    names = (
        [succession.latest.get(n, n) for n in basket.as_bought]
        if basket.as_bought
        else basket.items
    )
    return basket.quantities[names.index(item)]


def _put_last(segments: dict[int, list[ClosedBasket]], basket: ClosedBasket) -> int:
    """Into the last segment, or into a new one if that is full. Returns its number."""
    number = next(reversed(segments), 0)
    if sum(len(each.items) for each in segments.get(number, ())) >= SEGMENT_ITEMS:
        number += 1
    segments.setdefault(number, []).append(basket)
    return number


def _filled(times: Iterable[int | None], first: float) -> list[float]:
    """With the last that was known in place of each None."""
    return list(
        accumulate(times, lambda last, time: last if time is None else time, initial=first)
    )[1:]
