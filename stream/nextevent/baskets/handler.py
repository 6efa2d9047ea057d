"""What each event does to a subject that fills baskets.

A basket is open, as a cart, from its first add. Its close evaluates the lists that it was served,
and only then puts it in the history and the population. An id that has closed stays closed, so an
event that comes late or twice cannot open it again.
"""

from collections.abc import Callable, Sequence
from operator import countOf
from typing import Any, cast

from msgspec.structs import replace

from nextevent.baskets import campaign_events
from nextevent.baskets.asking import Asking
from nextevent.baskets.attribution import Attribution
from nextevent.baskets.cart import Cart
from nextevent.baskets.events import ShopEvent
from nextevent.baskets.flagging import flagger_for
from nextevent.baskets.history import ClosedBasket
from nextevent.baskets.learning import Learning
from nextevent.baskets.merging import NO_GUEST, brought_by, id_after_merge, take_carts
from nextevent.baskets.query import CartQuery
from nextevent.baskets.ranker import Ranker
from nextevent.baskets.restating import Restating
from nextevent.baskets.shopper import Shopper
from nextevent.baskets.signalling import Signalling
from nextevent.core.accuracy.evaluator import Evaluation, history_slice, slice_of
from nextevent.core.accuracy.totals import Dropped
from nextevent.core.events import (
    ABANDONED,
    ADDED,
    CLOSED,
    DESCRIBED,
    DISMISSED,
    NEW_BASKET,
    REMOVED,
    RETRACTED,
    SHOWN,
    VIEWED,
    Batch,
    Refusal,
    basket_full,
)
from nextevent.core.models.model import Model, Query
from nextevent.core.models.model_set import BASELINE
from nextevent.core.pipeline.handler import EventHandler, HandlerParts, Listed
from nextevent.core.population.updates import purge_only
from nextevent.core.questions import Request
from nextevent.core.records import MAIN
from nextevent.core.subjects.handover import Handover
from nextevent.kernels.arrays import Ints
from nextevent.settings import milliseconds


class BasketHandler(EventHandler[Shopper, ShopEvent]):
    def __init__(self, parts: HandlerParts) -> None:
        super().__init__(parts)
        limits = self._limits = parts.toolkit.settings.limits
        self._max_items = limits.max_basket_items
        self._abandon_after = milliseconds(limits.abandon_after)
        self._vocabulary = parts.toolkit.vocabulary
        self._totals = parts.totals
        self._ranker = Ranker(parts)
        self._catalogue = parts.toolkit.catalogue
        self._succession = self._catalogue.succession
        self._asking = Asking(parts, self._ranker)
        self._signalling = Signalling(parts, self._ranker)
        self._learning = Learning(parts)
        self._attribution = Attribution(parts)
        self._flagger = parts.toolkit.shared(flagger_for)
        self._closing: Ints | None = None
        """The numbers of the items of the cart that `evaluate` has just closed."""
        self._by_type: dict[str, Callable[[Shopper, ShopEvent], list[Refusal] | None]] = {
            ADDED: self._add,
            REMOVED: self._remove,
            CLOSED: self._close,
            ABANDONED: self._abandon,
            RETRACTED: self._retract,
            SHOWN: self._show,
            VIEWED: self._signalling.view,
            DISMISSED: self._signalling.dismiss,
            DESCRIBED: lambda subject, event: self._totals.leave_out(None),
        }

    def prepare(self, batch: Batch) -> Batch:
        # A bundle of adds is ranked in one go, but a flag belongs to one add.
        return batch.unbundled() if self._flagger else batch

    def expire(self, subject: Shopper, time: int, idle_since: int | None = None) -> None:
        for cart in tuple(subject.carts.values()):
            touched = idle_since or cart.touched
            is_idle = touched is not None and time - touched >= self._abandon_after
            if is_idle and (idle_since or not self.parts.clock.is_stray(time)):
                self._drop(subject, cart, "idle")
        if subject.signals.viewed:
            self._signalling.expire(subject, time, idle_since)

    def evaluate(self, subject: Shopper, event: ShopEvent) -> Evaluation | None:
        if subject.restated_for != self._succession.digest:
            self._restate(subject)
        if self._catalogue.campaigns or subject.signals.dismissed:
            self._ranker.move_to(subject, self.parts.now() if event.time is None else event.time)
        if event.type != CLOSED or (cart := subject.cart_closed_by(event)) is None:
            return None
        basket = self._closing = self._ranker.close(subject, cart, not event.backfill)
        main = cart.cards.get(MAIN)
        if main is None or not main.steps or event.backfill:
            return None
        self._ranker.scoring.measure_losses(subject.history, cart)
        slices = {BASELINE: self._ranker.score_baseline(subject, basket, cart)}
        if self.parts.evaluator.is_watched:
            for name, card in (cart.cards | slices).items():
                slices[slice_of(name, "repeat")] = card.of_repeats()
                slices[slice_of(name, "new")] = card.of_new_items()
            slices[history_slice(len(subject.history))] = main
        is_mixed = cart.period != self._totals.period
        return Evaluation(cart.token, subject.id, cart.id, cart.cards, slices, is_mixed)

    def apply(self, subject: Shopper, event: ShopEvent) -> list[Refusal] | None:
        if self._flagger is None:
            return self._by_type[event.type](subject, event)
        before = self._flagger.before(subject, event)
        refusals = self._by_type[event.type](subject, event)
        self.emitted.flags += self._flagger.flags(before, subject, event)
        return refusals

    def flush(self) -> None:
        lines, subjects = self._ranker.take_lists()
        self.emitted.lines.append(lines)
        self.emitted.subjects += subjects

    def query(self, subject: Shopper, request: Request) -> CartQuery:
        return self._asking.query(subject, request)

    def list_for(
        self, subject: Shopper, request: Request, query: Query, model: Model[Any]
    ) -> Listed:
        return self._asking.list_for(subject, request, cast(CartQuery, query), model)

    def change_campaign(self, event: ShopEvent) -> list[Refusal] | None:
        return campaign_events.apply(self, event)

    def catch_up(self) -> None:
        identity = cast(Restating, self.parts.side_table).next_outdated()
        if identity and (subject := self.parts.subjects.with_hash(identity)):
            self._restate(subject)

    def refuses_merge(self, merge: ShopEvent) -> Refusal | None:
        """A guest's login must not take away a history that was not made under an anonymous id."""
        if not merge.guest or merge.into == merge.subject:
            return None
        subject: Shopper = self.parts.subjects.for_update(merge.subject)
        return NO_GUEST if subject.history and not subject.is_guest else None

    def withdraw(self, subject: Shopper, erases: bool) -> None:
        self._ranker.before_learning(subject)
        super().withdraw(subject, erases)

    def take_over(self, subject: Shopper, handover: Handover) -> None:
        brought = brought_by(handover)
        subject.is_guest = False
        for order_id in brought.order_ids:
            if order_id not in subject.event_ids:
                subject.event_ids.add(order_id)
        sales = (basket.sale for basket in brought.history if basket.sale)
        enrolment = handover.figures.enrolment if handover.figures else None
        self._attribution.take_over(subject, enrolment, sales, handover.continues)
        self._ranker.before_learning(subject)
        if brought.history:
            self._learning.join(subject, brought.history)
            self._learning.restate(subject)
        self._signalling.take_over(subject, brought.signals)
        take_carts(subject, brought)
        self._limit_carts(subject, self._limits.max_open_baskets)

    def take_late(self, subject: Shopper, event: ShopEvent, is_known: bool) -> list[Refusal] | None:
        if event.basket:
            event = replace(event, basket=id_after_merge(subject, event.basket, is_known))
        elif event.type == CLOSED and event.items:
            event = replace(event, basket=NEW_BASKET)
        self.evaluate(subject, event)
        return self.apply(subject, replace(event, guest=False))

    def discard(self, handover: Handover) -> None:
        items = [
            item
            for basket in brought_by(handover).history
            for item in (*basket.items, *basket.viewed)
        ]
        if self.parts.send_updates:
            self.parts.send_updates(purge_only(items), None)

    def _restate(self, subject: Shopper) -> None:
        self._ranker.before_learning(subject)
        self._learning.restate(subject)

    def _add(self, subject: Shopper, event: ShopEvent) -> list[Refusal] | None:
        cart = subject.carts.get(event.basket or "")
        item = event.item
        # Most events on Kafka are one new item for a cart that is open, so that comes first.
        if (
            cart
            and item
            and item not in cart.quantities
            and len(cart.quantities) < self._max_items
            and not (cart.removed or event.backfill or event.list_id)
            and event.store in (None, cart.store)
        ):
            cart.quantities[item] = event.quantity or 1.0
            self._ranker.queue_steps(subject, cart, 1)
            subject.touch(cart, event.own_time, has_only_grown=True)
            return None

        items = event.items or (item or "",)
        has_only_grown = False
        cart = subject.cart_for(event.basket) or self._open(subject, event, items[0])
        if cart is None:
            self._totals.ignore("already-closed", len(items))
            return None
        is_restocked = self._note_store(cart, event)
        quantity = event.quantity or 1.0
        if event.backfill:
            self._ranker.end_run(cart)
            refused = sum(not cart.put(each, quantity, self._max_items) for each in items)
        elif self._add_as_steps(subject, cart, items, quantity):
            refused = 0
            has_only_grown = not (is_restocked or event.list_id)
        else:
            refused = sum(not self._add_one(subject, cart, each, quantity) for each in items)
        if event.list_id and item in cart.quantities and not event.backfill:
            self._attribution.credit_add(subject, cart, item, event.list_id)
        if refused < len(items) or is_restocked:
            subject.touch(cart, event.own_time, has_only_grown)
        return [basket_full(self._max_items) for _ in range(refused)]

    def _note_store(self, cart: Cart, event: ShopEvent) -> bool:
        """Returns whether the cart has moved to another store."""
        if event.store in (None, cart.store):
            return False
        self._ranker.end_run(cart)
        cart.store = event.store
        return True

    def _add_as_steps(
        self, subject: Shopper, cart: Cart, items: Sequence[str], each: float
    ) -> bool:
        """Add the items to the cart's run, if every one is a step and there is room for all."""
        new = dict.fromkeys(items, each)
        held = cart.quantities
        if (
            len(new) < len(items)
            or len(held) + len(new) > self._max_items
            or not held.keys().isdisjoint(new)
            or (cart.removed and not new.keys().isdisjoint(cart.removed))
        ):
            return False
        held.update(new)
        self._ranker.queue_steps(subject, cart, len(new))
        return True

    def _add_one(self, subject: Shopper, cart: Cart, item: str, quantity: float) -> bool:
        """The item may have been added before. False if there is no room."""
        if self._add_as_steps(subject, cart, (item,), quantity):
            return True
        self._ranker.end_run(cart)
        if has_room := cart.put(item, quantity, self._max_items):
            self._ranker.list_again(subject, cart)
        return has_room

    def _open(self, subject: Shopper, event: ShopEvent, item: str) -> Cart | None:
        if event.basket is not None and subject.has_closed(event.basket):
            return None
        self._limit_carts(subject, self._limits.max_open_baskets - 1)
        cart = subject.open_cart(event, item)
        cart.period = self._totals.period
        if not event.backfill:
            self._attribution.enrol(subject)
        return cart

    def _remove(self, subject: Shopper, event: ShopEvent) -> None:
        cart = self._open_cart_or_ignore(subject, event)
        if cart is None:
            return
        if event.item not in cart.quantities:
            self._totals.ignore("unknown-item")
            return
        self._ranker.end_run(cart)
        self._note_store(cart, event)
        subject.touch(cart, event.own_time)
        cart.take_out(event.item, event.quantity, self._max_items)
        if not event.backfill:
            self._ranker.list_again(subject, cart)

    def _close(self, subject: Shopper, event: ShopEvent) -> None:
        numbers = None
        if cart := subject.cart_closed_by(event):
            subject.drop_cart(cart)
            basket_id = cart.id
            opened = cart.opened
            numbers = self._closing
        elif event.basket and subject.has_closed(event.basket):
            self._totals.ignore("already-closed")
            return
        elif event.items:
            self._ranker.before_learning(subject)
            basket_id = subject.name_basket(event.basket)
            opened = event.time
        else:
            self._totals.ignore("unknown-basket")
            if event.basket:  # Its adds may yet come, and must not open it.
                subject.spend(event.basket)
            return
        subject.is_guest = event.guest and (subject.is_guest or not subject.history)
        if numbers is None or event.items is not None:
            numbers = self._vocabulary.numbers(dict.fromkeys(event.items or ()))
        store = event.store or (cart.store if cart else None)
        basket = ClosedBasket(
            basket_id, self._vocabulary.names_of(numbers), opened, event.time, store=store
        )
        if self._succession.latest:
            if cart and event.items is None:  # Its numbers are those of the latest ids already.
                basket.items = tuple(cart.quantities)
            basket = basket.restated(self._succession)
            numbers = self._vocabulary.numbers(basket.items)
        items = basket.items
        basket.is_stamped = event.is_stamped
        if event.is_stamped and cart and cart.touched is not None:
            # The dates of its adds say better when it was.
            basket.closed = cart.touched
        basket.quantities = _quantities(basket.bought, cart, event)
        if not event.backfill:
            basket.sale = self._attribution.close(subject, basket, cart)
        if items:
            # A cart has taught the models already. A till or a bot must not set everyone's weights.
            if cart is None and (opened is None or not subject.history.is_in_a_burst(opened)):
                self._ranker.teach(subject, numbers, opened, store)
            self._ranker.judge_placements(subject, numbers, opened, cart, store, not event.backfill)
            if subject.signals.viewed or subject.signals.dismissed:
                self._signalling.settle(subject, basket, event.backfill)
        self._learning.learn(subject, basket, numbers, event.backfill)

    def _show(self, subject: Shopper, event: ShopEvent) -> None:
        if event.list_id and not event.backfill:
            self._attribution.show(subject, event.list_id, event.items)

    def _abandon(self, subject: Shopper, event: ShopEvent) -> None:
        if cart := self._open_cart_or_ignore(subject, event):
            self._drop(subject, cart, "abandoned")

    def _retract(self, subject: Shopper, event: ShopEvent) -> None:
        basket_id = event.basket or subject.history.latest()
        if basket_id is None or basket_id not in subject.history.segment_of:
            self._totals.ignore("unknown-basket")
            return
        self._ranker.before_learning(subject)
        basket = self._learning.retract(subject, basket_id)
        self._attribution.refund(subject, basket.sale, len(basket.bought))

    def _open_cart_or_ignore(self, subject: Shopper, event: ShopEvent) -> Cart | None:
        cart = subject.cart_for(event.basket)
        if cart is None:
            has_closed = event.basket is not None and subject.has_closed(event.basket)
            self._totals.ignore("already-closed" if has_closed else "unknown-basket")
        return cart

    def _drop(self, subject: Shopper, cart: Cart, reason: Dropped) -> None:
        self._ranker.end_run(cart)
        subject.drop_cart(cart)
        self._totals.drop(reason)

    def _limit_carts(self, subject: Shopper, most: int) -> None:
        while len(subject.carts) > most:
            self._drop(subject, next(iter(subject.carts.values())), "too-many-open")


def _quantities(
    items: Sequence[str], cart: Cart | None, close: ShopEvent
) -> tuple[float, ...] | None:
    """As `ClosedBasket.quantities`: what the close says, or else the cart, or else one."""
    stated = cart.quantities if cart else {}
    if close.items and close.quantities:
        stated = dict.fromkeys(items, 0.0)
        for item, quantity in zip(close.items, close.quantities, strict=True):
            stated[item] += quantity
    if countOf(stated.values(), 1.0) == len(stated):
        return None
    # A whole number is stored in one byte, and a float in nine.
    return tuple(n if (n := stated.get(item, 1)) % 1 else int(n) for item in items) or None
