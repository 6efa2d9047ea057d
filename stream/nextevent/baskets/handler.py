"""What each event does to a subject that fills baskets.

A basket is open, as a cart, from its first add. Its close evaluates the lists that it was served,
and only then puts it in the history and the population. An id that has closed stays closed, so an
event that comes late or twice cannot open it again.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from nextevent.baskets import repeats
from nextevent.baskets.cart import Cart, basket_full
from nextevent.baskets.events import ShopEvent
from nextevent.baskets.history import ClosedBasket
from nextevent.core.accuracy.evaluator import Evaluation, history_slice, slice_of
from nextevent.core.accuracy.totals import Dropped
from nextevent.core.domain import Domain
from nextevent.core.events import (
    ABANDONED,
    ADDED,
    CLOSED,
    DESCRIBED,
    NEW_BASKET,
    REMOVED,
    RETRACTED,
    SHOWN,
    Refusal,
)
from nextevent.core.models.model import Query
from nextevent.core.models.model_set import BASELINE
from nextevent.core.pipeline.handler import EventHandler, HandlerParts
from nextevent.core.population.updates import ADD, SUBTRACT, CountUpdate, purge_only
from nextevent.core.questions import Request
from nextevent.core.records import MAIN
from nextevent.core.subjects.merging import Handover, id_after_merge, joined_baskets, take_carts
from nextevent.core.subjects.subject import Subject
from nextevent.kernels.arrays import Ints
from nextevent.kernels.vocabulary import NO_ITEMS
from nextevent.settings import milliseconds


class BasketHandler(EventHandler):
    def __init__(self, parts: HandlerParts, profile: Domain) -> None:
        self._profile = profile
        self._counts_baskets = not profile.terms.counts_subjects
        self._now = parts.now
        self._limits = parts.limits
        self._max_items = parts.limits.max_basket_items
        self._abandon_after = milliseconds(parts.limits.abandon_after)
        self._vocabulary = parts.toolkit.vocabulary
        self._ranker = parts.ranker
        self._evaluator = parts.evaluator
        self._attribution = parts.evaluator.attribution
        self._totals = parts.totals
        self._count = parts.count_update
        self._clock = parts.clock
        self._closing: Ints | None = None
        """The numbers of the items of the cart that `evaluate` has just closed."""
        self._by_type: dict[str, Callable[[Subject, ShopEvent], list[Refusal] | None]] = {
            ADDED: self._add,
            REMOVED: self._remove,
            CLOSED: self._close,
            ABANDONED: self._abandon,
            RETRACTED: self._retract,
            SHOWN: self._show,
            DESCRIBED: self._describe,
        }

    def expire(self, subject: Subject, time: int, idle_since: int | None = None) -> None:
        for cart in tuple(subject.carts.values()):
            touched = idle_since or cart.touched
            is_idle = touched is not None and time - touched >= self._abandon_after
            if is_idle and (idle_since or not self._clock.is_stray(time)):
                self._drop(subject, cart, "idle")

    def evaluate(self, subject: Subject, event: ShopEvent) -> Evaluation | None:
        if event.type != CLOSED or (cart := subject.cart_for(event.basket)) is None:
            return None
        basket = self._closing = self._ranker.close(subject, cart)
        main = cart.cards.get(MAIN)
        if main is None or not main.steps or event.backfill:
            return None
        self._evaluator.measure_losses(subject.history, cart)
        slices = {BASELINE: self._ranker.score_baseline(subject, basket, cart)}
        if self._evaluator.is_watched:
            for name, card in (cart.cards | slices).items():
                slices[slice_of(name, "repeat")] = card.of_repeats()
                slices[slice_of(name, "new")] = card.of_new_items()
            slices[history_slice(len(subject.history))] = main
        is_mixed = cart.period != self._totals.period
        return Evaluation(cart.token, subject.id, cart.id, cart.cards, slices, is_mixed)

    def apply(self, subject: Subject, event: ShopEvent) -> list[Refusal] | None:
        return self._by_type[event.type](subject, event)

    def _describe(self, subject: Subject, event: ShopEvent) -> None:
        self._totals.leave_out(None)

    def withdraw(self, subject: Subject, erases: bool) -> None:
        self._ranker.before_learning(subject)
        if self._count:
            updates = self._profile.updates_for(subject, subject.counted or 0)
            self._count([update.undone(erases) for update in reversed(updates)], None)

    def take_over(self, subject: Subject, handover: Handover) -> None:
        self._ranker.before_learning(subject)
        if handover.history:
            self._join_histories(subject, handover)
        take_carts(subject, handover)
        self._limit_carts(subject, self._limits.max_open_baskets)

    def take_late(self, subject: Subject, event: ShopEvent, is_known: bool) -> list[Refusal] | None:
        if event.basket:
            event = replace(event, basket=id_after_merge(subject, event.basket, is_known))
        elif event.type == CLOSED and event.items:
            event = replace(event, basket=NEW_BASKET)
        self.evaluate(subject, event)
        return self.apply(subject, event)

    def discard(self, handover: Handover) -> None:
        items = [item for basket in handover.history for item in basket.items]
        if self._count:
            self._count(purge_only(items), None)

    def query(
        self, subject: Subject, items: Iterable[str], exclude: Iterable[str], request: Request
    ) -> Query:
        basket = self._vocabulary.known(items)
        excluded = self._vocabulary.known(exclude) if exclude else NO_ITEMS
        cart = subject.cart_for(None)
        time = cart.opened if cart else None
        return self._ranker.query(subject, basket, len(basket), excluded, time)

    def _add(self, subject: Subject, event: ShopEvent) -> list[Refusal] | None:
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
        self, subject: Subject, cart: Cart, items: Sequence[str], each: float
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

    def _add_one(self, subject: Subject, cart: Cart, item: str, quantity: float) -> bool:
        """The item may have been added before. False if there is no room."""
        if self._add_as_steps(subject, cart, (item,), quantity):
            return True
        self._ranker.end_run(cart)
        if has_room := cart.put(item, quantity, self._max_items):
            self._ranker.list_again(subject, cart)
        return has_room

    def _open(self, subject: Subject, event: ShopEvent, item: str) -> Cart | None:
        if event.basket is not None and subject.has_closed(event.basket):
            return None
        self._limit_carts(subject, self._limits.max_open_baskets - 1)
        cart = subject.open_cart(event, item)
        cart.period = self._totals.period
        if not event.backfill:
            self._attribution.enrol(subject)
        return cart

    def _remove(self, subject: Subject, event: ShopEvent) -> None:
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

    def _close(self, subject: Subject, event: ShopEvent) -> None:
        numbers = None
        if cart := subject.cart_for(event.basket):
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
        if numbers is None or event.items is not None:
            numbers = self._vocabulary.numbers(dict.fromkeys(event.items or ()))
        items = self._vocabulary.names_of(numbers)
        store = event.store or (cart.store if cart else None)
        basket = ClosedBasket(basket_id, items, opened, event.time)
        basket.is_stamped = event.is_stamped
        if event.is_stamped and cart and cart.touched is not None:
            # The dates of its adds say better when it was.
            basket.closed = cart.touched
        if not event.backfill:
            quantities = _quantities(items, cart, event)
            basket.sale = self._attribution.close(subject, quantities, cart, store)
        if items:
            self._ranker.judge_placements(subject, numbers, opened, cart, store, not event.backfill)
        self._learn(subject, basket, numbers, event.backfill)

    def _show(self, subject: Subject, event: ShopEvent) -> None:
        if event.list_id and not event.backfill:
            self._attribution.show(subject, event.list_id, event.items)

    def _abandon(self, subject: Subject, event: ShopEvent) -> None:
        if cart := self._open_cart_or_ignore(subject, event):
            self._drop(subject, cart, "abandoned")

    def _retract(self, subject: Subject, event: ShopEvent) -> None:
        basket_id = event.basket or subject.history.latest()
        if basket_id is None or basket_id not in subject.history.segment_of:
            self._totals.ignore("unknown-basket")
            return
        self._ranker.before_learning(subject)
        with self._counting_repeats(subject):
            (basket,) = self._unlearn(subject, [basket_id], "retracted")
        self._attribution.refund(subject, basket.sale, len(basket.items))

    def _open_cart_or_ignore(self, subject: Subject, event: ShopEvent) -> Cart | None:
        cart = subject.cart_for(event.basket)
        if cart is None:
            has_closed = event.basket is not None and subject.has_closed(event.basket)
            self._totals.ignore("already-closed" if has_closed else "unknown-basket")
        return cart

    def _drop(self, subject: Subject, cart: Cart, reason: Dropped) -> None:
        self._ranker.end_run(cart)
        subject.drop_cart(cart)
        self._totals.drop(reason)

    def _limit_carts(self, subject: Subject, most: int) -> None:
        while len(subject.carts) > most:
            self._drop(subject, next(iter(subject.carts.values())), "too-many-open")

    def _learn(
        self, subject: Subject, basket: ClosedBasket, numbers: Ints, is_backfill: bool
    ) -> None:
        if not basket.items:
            subject.spend(basket.id)
            return
        basket.in_population = len(basket.items) <= self._limits.max_population_basket
        if self._count and not basket.in_population:
            self._totals.drop("too-large-for-population")
        basket.hour = self._hour_for(subject, basket, is_backfill)
        displaced = []
        if basket.in_population and self._counts_baskets:
            displaced = subject.history.make_room_for(basket)
        updates = self._updates_for([basket], subject.history, ADD) if self._count else []
        subject.history.append(basket, numbers, self._vocabulary)
        if _counts_repeats(subject) and basket.in_population:
            updates += repeats.repeats_of(subject.history, basket, ADD)
        for older in displaced:
            updates.append(CountUpdate(older.items, SUBTRACT, hour=older.hour))
            if _counts_repeats(subject):
                updates += repeats.repeats_of(subject.history, older, SUBTRACT)
        if self._count and updates:
            is_whole = len(updates) == 1 and updates[0].items is basket.items
            self._count(updates, numbers if is_whole else None)
        self._totals.baskets += 1
        self._limit_history(subject)

    def _hour_for(self, subject: Subject, basket: ClosedBasket, is_backfill: bool) -> int | None:
        time = basket.opened if basket.closed is None else basket.closed
        latest_hour = self._ranker.population.item_sums.latest_hour
        if time is None:
            return self._clock.untimed_trend_hour(self._totals.subjects, latest_hour)
        self._clock.vote(subject.id, time, self._now())
        if subject.history.is_in_a_burst(time):
            return None
        # Backfill may truly be years behind the trends.
        return self._clock.trend_hour(time, None if is_backfill else latest_hour)

    def _join_histories(self, subject: Subject, handover: Handover) -> None:
        """Baskets that are too old for the joint history are left out before any work is done."""
        baskets = joined_baskets(subject, handover)
        excess = max(0, len(baskets) - self._limits.max_history)
        too_old = [basket.id for basket in baskets[:excess]]
        is_too_old = set(too_old).__contains__
        staying = [basket for basket in subject.history if not is_too_old(basket.id)]
        leaving = [basket for basket in subject.history if is_too_old(basket.id)]
        arriving = [basket for basket in handover.history if not is_too_old(basket.id)]
        self._count_baskets(leaving, staying, SUBTRACT)
        self._count_baskets(arriving, staying, ADD)
        with self._counting_repeats(subject):
            subject.history = subject.history.replaced(baskets[excess:], self._vocabulary)
        self._spend(subject, too_old, "too-old")
        updates = self._profile.trim_share(subject)
        if self._count:
            self._count(updates, None)

    def _limit_history(self, subject: Subject) -> None:
        history = subject.history
        excess = len(history) - self._limits.max_history
        if excess == 1:
            (oldest,) = self._unlearn(subject, history.oldest(1), "too-old")
            if self._count and _counts_repeats(subject):
                self._count(repeats.repeats_lost_with_oldest(oldest, history), None)
        elif excess > 1:  # The limit has been lowered.
            with self._counting_repeats(subject):
                self._unlearn(subject, history.oldest(excess), "too-old")

    def _unlearn(
        self, subject: Subject, basket_ids: list[str], reason: Dropped
    ) -> list[ClosedBasket]:
        baskets = subject.history.remove(basket_ids, self._vocabulary)
        self._count_baskets(baskets, subject.history, SUBTRACT)
        self._spend(subject, basket_ids, reason)
        return baskets

    def _spend(self, subject: Subject, basket_ids: list[str], reason: Dropped) -> None:
        for basket_id in basket_ids:
            subject.spend(basket_id)
            self._totals.drop(reason)

    @contextmanager
    def _counting_repeats(self, subject: Subject) -> Iterator[None]:
        """Tell the population how the subject's repeats change within the block."""
        if not (self._count and _counts_repeats(subject)):
            yield
            return
        before = repeats.repeats_in(subject.history)
        yield
        after = repeats.repeats_in(subject.history)
        self._count(list(repeats.changes_between(before, after)), None)

    def _count_baskets(
        self, baskets: list[ClosedBasket], others: Iterable[ClosedBasket], sign: int
    ) -> None:
        if self._count:
            self._count(self._updates_for(baskets, others, sign), None)

    def _updates_for(
        self, baskets: list[ClosedBasket], others: Iterable[ClosedBasket], sign: int
    ) -> list[CountUpdate]:
        """To add baskets to the population, or subtract them. `others` are the subject's rest."""
        return [CountUpdate(b.items, sign, hour=b.hour) for b in baskets if b.in_population]


def _quantities(items: Sequence[str], cart: Cart | None, close: ShopEvent) -> dict[str, float]:
    """How many of each item were bought: what the close says, or else the cart, or else one."""
    held = cart.quantities if cart else {}
    if not (close.items and close.quantities):
        return {item: held.get(item, 1.0) for item in items}
    stated = dict.fromkeys(items, 0.0)
    for item, quantity in zip(close.items, close.quantities, strict=True):
        stated[item] += quantity
    return stated


def _counts_repeats(subject: Subject) -> bool:
    return bool((subject.counted or 0) & repeats.REPEAT_SUMS)
