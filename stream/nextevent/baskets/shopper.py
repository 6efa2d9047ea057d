"""A shopper: a subject with open baskets, called carts, and a history of closed ones.

Each closed basket that is within the shopper's `share` counts once in the population.
"""

from collections.abc import Iterable
from hashlib import blake2b
from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct

from nextevent.baskets import repeats
from nextevent.baskets.belongings import ShopperBelongings
from nextevent.baskets.cart import Cart
from nextevent.baskets.events import ShopEvent
from nextevent.baskets.history import ClosedBasket, History
from nextevent.baskets.signals import Dismissal, Signals
from nextevent.core.arrival import as_datetime
from nextevent.core.events import CLOSED, Event
from nextevent.core.population.statistic import SUPPORTS
from nextevent.core.population.updates import ADD, SUBTRACT, CountUpdate
from nextevent.core.records import MAIN, ExportedBasket, ExportedCart, SubjectExport
from nextevent.core.subjects.handover import typed
from nextevent.core.subjects.recent_ids import IdsHead
from nextevent.core.subjects.scorecard import Scorecard
from nextevent.core.subjects.subject import Parts, Stored, Subject

AUTO = "auto-"
"""Starts the id of a basket whose events gave it none."""
HISTORY = b"h"
_CARTS = b"c"
_DISMISSALS = b"d"
_SPENT_BASKETS = b"x"


class _Own(Struct, omit_defaults=True, gc=False):
    baskets_begun: int = 0
    spent: IdsHead | None = None
    is_guest: bool = False
    viewed: list[str] = []
    viewed_at: int | None = None


class _Patch(Struct, array_like=True, omit_defaults=True, gc=False):
    """For a shopper with one cart, of whom nothing else has changed. Add fields at the end only."""

    subject: str
    last_time: int | None
    touched: int | None
    lists_emitted: int
    added: dict[str, float]
    cards: dict[str, Scorecard]
    event_ids: list[str] = []
    flags_emitted: int = 0
    whole_cart: Cart | None = None
    """In place of `added` and `cards`, for a cart that is new or has done more than grow."""


class Shopper(Subject):
    def __init__(self, subject_id: str, stored: Stored) -> None:
        super().__init__(subject_id, stored)
        own = stored.own(_Own)
        self.is_guest = own.is_guest
        """Whether every basket in its history was closed under an anonymous id."""
        self.baskets_begun = own.baskets_begun
        vocabulary = None if stored.is_for_recount else stored.vocabulary
        self.history = History(stored.parts(HISTORY, list[ClosedBasket]), vocabulary)
        self.restated_for = None if any(each.as_bought for each in self.history) else b""
        """The digest of the replacements that its history is known to follow."""
        dismissed = stored.parts(_DISMISSALS, dict[str, Dismissal]).get(0, {})
        self.signals = Signals(own.viewed, own.viewed_at, dismissed)
        self.changed_dismissals: set[int] = set()
        """They are stored as one part, whose number is 0."""
        self.spent_baskets = stored.ids(_SPENT_BASKETS, own.spent or (0, ()))
        """Baskets that closed but are not in the history: empty, retracted or too old."""
        self.carts: dict[str, Cart] = {}
        """The open baskets, longest idle first."""
        for number, cart in stored.parts(_CARTS, Cart).items():
            cart.number = number
            self.carts[cart.id] = cart
        self.changed_carts: set[int] = set()
        self.numbered_cart: tuple[Cart, list[int]] | None = None
        """A cart that has only grown since its items' numbers were looked up, and those numbers."""
        self._stored_carts = [cart.number for cart in self.carts.values()]
        self._note_patched()

    @property
    def is_blank(self) -> bool:
        return self.has_only_looked and not self.signals.viewed

    @property
    def has_only_looked(self) -> bool:
        return not (self.baskets_begun or self.exposure or self.history or self.signals.dismissed)

    @property
    def length(self) -> int:
        return len(self.history)

    def has_closed(self, basket_id: str) -> bool:
        if basket_id in self.history.segment_of or basket_id in self.spent_baskets:
            return True
        return self.mark is not None and self.mark.has_closed(basket_id)

    def spend(self, basket_id: str) -> None:
        """Note that a basket has closed, though it is not in the history."""
        self.spent_baskets.add(basket_id)
        self.needs_whole_write = True

    def note_signals(self, has_dismissals: bool = False) -> None:
        """They have changed."""
        self.needs_whole_write = True
        if has_dismissals:
            self.changed_dismissals.add(0)

    def cart_for(self, basket_id: str | None) -> Cart | None:
        """The open basket of this id or, given none, the current one."""
        if basket_id is None:
            return next(reversed(self.carts.values()), None)
        return self.carts.get(basket_id)

    def cart_closed_by(self, close: ShopEvent) -> Cart | None:
        """As `cart_for`. But an old order that names no basket is not the cart in use today."""
        cart = self.cart_for(close.basket)
        if cart and cart.lists_emitted and close.backfill and close.items and not close.basket:
            return cart if close.time is not None and close.time >= (cart.opened or 0) else None
        return cart

    def name_basket(self, basket_id: str | None) -> str:
        """Count a new basket, and give it an id if it has none."""
        self.baskets_begun += 1
        while not basket_id:
            basket_id = f"{AUTO}{self.baskets_begun}"
            if basket_id in self.carts or self.has_closed(basket_id):
                self.baskets_begun += 1
                basket_id = None
        return basket_id

    def open_cart(self, first_add: ShopEvent, item: str) -> Cart:
        basket_id = self.name_basket(first_add.basket)
        # The first add is in the token because the count starts again after an erasure.
        parts = (self.id, basket_id, self.baskets_begun, item, first_add.own_time, first_add.id)
        token = blake2b(msgspec.msgpack.encode(parts), digest_size=10).hexdigest()
        cart = Cart(self.baskets_begun, basket_id, token, first_add.time, first_add.own_time)
        cart.store = first_add.store
        self.carts[basket_id] = cart
        return cart

    def touch(self, cart: Cart, time: int | None, has_only_grown: bool = False) -> None:
        """Note that the cart has changed, and make it the current basket."""
        if not has_only_grown:
            self._has_reshaped_cart = True
            self.numbered_cart = None
        if len(self.carts) > 1:
            self.carts[cart.id] = self.carts.pop(cart.id)
        if time is not None and (cart.touched is None or time > cart.touched):
            cart.touched = time
        self.changed_carts.add(cart.number)

    def drop_cart(self, cart: Cart) -> None:
        del self.carts[cart.id]
        self.numbered_cart = None
        self.needs_whole_write = True
        if cart.number in self._stored_carts:
            self.changed_carts.add(cart.number)
        else:  # It came and went between two writes, so there is nothing to delete.
            self.changed_carts.discard(cart.number)

    def basket_ids(self) -> Iterable[str]:
        return [*self.history.segment_of, *self.carts, *self.spent_baskets.within_limit()]

    # In the population.

    @property
    def counts_repeats(self) -> bool:
        return bool((self.counted or 0) & repeats.REPEAT_SUMS)

    def updates_of(
        self, baskets: Iterable[ClosedBasket], others: Iterable[ClosedBasket], sign: int
    ) -> list[CountUpdate]:
        """To add these baskets to the population, or subtract them. `others` are its rest."""
        return [each for b in baskets if b.in_population for each in b.updates(sign)]

    def updates_for(self, statistics: int) -> list[CountUpdate]:
        updates = self.updates_of(self.history, (), ADD)
        # The counts of views name their own statistics. They come and go with the supports.
        if not statistics & SUPPORTS:
            updates = [update for update in updates if update.statistics is None]
        for update in updates:
            if update.statistics is None:
                update.statistics = statistics
        if statistics & repeats.REPEAT_SUMS:
            updates += repeats.changes_between(repeats.NO_REPEATS, repeats.repeats_in(self.history))
        return updates

    def make_room_for(self, basket: ClosedBasket) -> list[ClosedBasket]:
        """Before it joins the history. Returns the earlier baskets that leave the population."""
        return self.history.make_room_for(basket)

    def trim_share(self) -> list[CountUpdate]:
        history = self.history
        if not history.may_exceed_its_share:
            return []
        before = repeats.repeats_in(history) if self.counts_repeats else None
        updates = [each for basket in history.trim_share() for each in basket.updates(SUBTRACT)]
        if before and updates:
            updates += repeats.changes_between(before, repeats.repeats_in(history))
        return updates

    # In a training, a merge, and an export.

    def past_events(self) -> list[Event]:
        times = (each.closed if each.opened is None else each.opened for each in self.history)
        return [
            ShopEvent(CLOSED, self.id, time=time, items=basket.items, backfill=True)
            for basket, time in zip(self.history, times, strict=True)
        ]

    def belongings(self) -> ShopperBelongings:
        return ShopperBelongings(
            list(self.history),
            list(self.carts.values()),
            self.exposure.lists if self.exposure else {},
            [each for each in self.event_ids.within_limit() if each.startswith("order:")],
            self.signals,
        )

    def export(self) -> SubjectExport:
        exported = super().export()
        exported.spent_baskets = list(self.spent_baskets)
        exported.viewed = self.signals.viewed
        exported.dismissed = {
            n: as_datetime(each.until) for n, each in self.signals.dismissed.items()
        }
        for basket in self.history:
            dates = as_datetime(basket.opened), as_datetime(basket.closed)
            exported.baskets.append(
                ExportedBasket(
                    basket.id, basket.bought, *dates, basket.quantities, basket.store, basket.viewed
                )
            )
        for cart in self.carts.values():
            standing = cart.cards[MAIN].standing if cart.cards else []
            opened = as_datetime(cart.opened)
            exported.open_baskets.append(
                ExportedCart(cart.id, cart.quantities, cart.removed, opened, standing)
            )
        return exported

    # In the store.

    def footprint(self) -> int:
        history = self.history
        size = super().footprint() + self.spent_baskets.footprint()
        size += 100 * len(self.signals.viewed) + 250 * len(self.signals.dismissed)
        size += 650 * len(history) + 150 * len(history.segments) + 45 * history.item_count
        if history.may_exceed_its_share:  # Its share counts its items too.
            size += 50 * history.index.slot_count
        for cart in self.carts.values():
            size += 800 * (1 + len(cart.cards)) + 150 * (len(cart.quantities) + len(cart.removed))
        return size

    def own(self) -> object:
        spent = self.spent_baskets.head if self.spent_baskets.total else None
        return _Own(
            self.baskets_begun, spent, self.is_guest, self.signals.viewed, self.signals.viewed_at
        )

    def parts(self) -> Parts:
        parts = super().parts()
        parts[_CARTS] = {cart.number: cart for cart in self.carts.values()}, self.changed_carts
        parts[HISTORY] = self.history.segments, self.history.changed
        if (dismissed := self.signals.dismissed) or self.changed_dismissals:
            parts[_DISMISSALS] = {0: dismissed} if dismissed else {}, self.changed_dismissals
        parts[_SPENT_BASKETS] = self.spent_baskets.chunks, self.spent_baskets.changed
        return parts

    def note_written(self) -> None:
        super().note_written()
        self._stored_carts = [cart.number for cart in self.carts.values()]
        self._note_patched()

    def take_patch(self) -> object | None:
        has_other_changes = self.needs_whole_write or self.history.changed or self.event_ids.changed
        if len(self.carts) != 1 or has_other_changes:
            return None
        (cart,) = self.carts.values()
        number, length, ids = self._patched_to
        patch = _Patch(self.id, self.last_time, cart.touched, cart.lists_emitted, {}, {})
        if new_ids := self.event_ids.total - ids:
            patch.event_ids = self.event_ids.latest(new_ids)
        if cart.number == number and not self._has_reshaped_cart:
            patch.added = dict(islice(cart.quantities.items(), length, None))
            patch.cards = cart.cards
            patch.flags_emitted = cart.flags_emitted
        else:
            patch.whole_cart = cart
        self._note_patched()
        return patch

    def apply_patch(self, patch: list[Any]) -> None:
        changes = typed(patch, _Patch)
        self.last_time = changes.last_time
        for event_id in changes.event_ids:
            self.event_ids.add(event_id)
        if cart := changes.whole_cart:
            self.carts[cart.id] = cart
            self.baskets_begun = max(self.baskets_begun, cart.number)
        else:
            (cart,) = self.carts.values()
            cart.quantities |= changes.added
            cart.cards = changes.cards
            cart.touched = changes.touched
            cart.lists_emitted = changes.lists_emitted
            cart.flags_emitted = changes.flags_emitted
        self.changed_carts.add(cart.number)
        self._note_patched()

    def _note_patched(self) -> None:
        """Remember how it stands in the store, for the next patch to go on from."""
        self._has_reshaped_cart = False
        self._patched_to = 0, 0, self.event_ids.total
        for cart in self.carts.values():
            self._patched_to = cart.number, len(cart.quantities), self.event_ids.total
