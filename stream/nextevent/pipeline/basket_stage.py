"""The subject stage for baskets: carts, orders and visits."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial

from nextevent.classify.decision_list import DecisionList
from nextevent.events import ADDED, CLOSED, REMOVED, Event, Refusal
from nextevent.kernels.arrays import Ints
from nextevent.pipeline.cart import Cart
from nextevent.pipeline.flagging import flag_for
from nextevent.pipeline.history import ClosedBasket
from nextevent.pipeline.judge import BASELINE
from nextevent.pipeline.merging import Handover, take_over
from nextevent.pipeline.patients import visit_lessons
from nextevent.pipeline.population import Lesson
from nextevent.pipeline.stage import Refusals, SubjectStage
from nextevent.pipeline.subject import Subject
from nextevent.pipeline.totals import Dropped
from nextevent.records import MAIN, BasketAccuracy
from nextevent.settings import milliseconds


class BasketStage(SubjectStage):
    @cached_property
    def _abandon_after(self) -> int:
        return milliseconds(self._settings.limits.abandon_after)

    def flag_with(self, model: DecisionList) -> None:
        for kind in (ADDED, REMOVED, CLOSED):
            self._handlers[kind] = partial(self._flagging, model, self._handlers[kind])

    def _flagging(
        self,
        model: DecisionList,
        handle: Callable[[Subject, Event], Refusals],
        subject: Subject,
        event: Event,
    ) -> Refusals:
        refusals: list[Refusal] = []
        singles = event.singles()
        self._totals.events += len(singles) - 1
        for single in singles:
            cart = subject.cart_for(single.basket)
            old = set(cart.quantities if cart else ())
            refusals += handle(subject, single) or ()
            if not event.backfill and (cart := cart or subject.cart_for(single.basket)):
                new = cart.quantities.keys() if single.items is None else set(single.items)
                self._flags += filter(None, [flag_for(model, subject.id, cart, old, new)])
        return refusals

    def _expire(self, subject: Subject, time: int) -> None:
        for cart in tuple(subject.carts.values()):
            if cart.touched is not None and time - cart.touched >= self._abandon_after:
                self._drop(subject, cart, "idle")

    def _withdraw(self, subject: Subject, erases: bool) -> None:
        self._before_history_changes(subject)
        baskets = list(subject.history) if erases or self._settings.subjects.visits else []
        while baskets:
            self._count(baskets.pop(), baskets, -1, erases)

    def _take_over(self, subject: Subject, handover: Handover) -> None:
        self._before_history_changes(subject)
        baskets = list(subject.history)
        for basket in handover.history if self._settings.subjects.visits else ():
            self._count(basket, baskets, 1)
            baskets.append(basket)
        take_over(subject, handover, self._vocabulary)
        while len(subject.carts) > self._settings.limits.max_open_baskets:
            self._drop(subject, next(iter(subject.carts.values())), "too-many-open")
        self._trim_history(subject)

    def _add(self, subject: Subject, event: Event) -> Refusals:
        cart, item = subject.carts.get(event.basket or ""), event.item
        if (
            cart
            and item
            and item not in cart.quantities
            and self._has_plain_room(cart)
            and not event.backfill
        ):
            # Most events on Kafka end here.
            cart.quantities[item] = event.quantity or 1.0
            self.judge.note_steps(subject, cart, 1)
            subject.touch(cart, event.time)
            return None
        items = event.items or (item or "",)
        self._totals.events += len(items) - 1
        cart = subject.cart_for(event.basket) or self._open(subject, event, items[0])
        if cart is None:
            self._totals.ignore("already-closed", len(items))
            return None
        quantity = event.quantity or 1.0
        if event.backfill:
            self.judge.end_run(cart)
            refusals = [
                self._basket_full() for i in items if not cart.put(i, quantity, self._max_items)
            ]
        elif self._add_steps(subject, cart, items, quantity):
            refusals = []
        else:
            refusals = [
                self._basket_full() for i in items if not self._put(subject, cart, i, quantity)
            ]
        if len(refusals) < len(items):
            subject.touch(cart, event.time)
        return refusals

    def _has_plain_room(self, cart: Cart) -> bool:
        return not cart.removed and len(cart.quantities) < self._max_items

    def _add_steps(self, subject: Subject, cart: Cart, items: Sequence[str], each: float) -> bool:
        """Add the items to the run, if every one is a step and there is room for all."""
        new, held = dict.fromkeys(items, each), cart.quantities
        if (
            len(new) < len(items)
            or len(held) + len(new) > self._max_items
            or not held.keys().isdisjoint(new)
            or (cart.removed and not new.keys().isdisjoint(cart.removed))
        ):
            return False
        held.update(new)
        self.judge.note_steps(subject, cart, len(new))
        return True

    def _put(self, subject: Subject, cart: Cart, item: str, quantity: float) -> bool:
        """Add one item, which may have been added before. False if there is no room."""
        if self._add_steps(subject, cart, (item,), quantity):
            return True
        self.judge.end_run(cart)
        if has_room := cart.put(item, quantity, self._max_items):
            self.judge.relist(subject, cart)
        return has_room

    def _open(self, subject: Subject, event: Event, item: str) -> Cart | None:
        if event.basket is not None and subject.has_closed(event.basket):
            return None
        while len(subject.carts) >= self._settings.limits.max_open_baskets:
            self._drop(subject, next(iter(subject.carts.values())), "too-many-open")
        return subject.open_cart(event, item)

    def _remove(self, subject: Subject, event: Event) -> None:
        cart = self._open_cart_or_ignore(subject, event)
        if cart is None:
            return
        if event.item not in cart.quantities:
            self._totals.ignore("unknown-item")
            return
        self.judge.end_run(cart)
        subject.touch(cart, event.time)
        cart.take_out(event.item, event.quantity, self._max_items)
        if not event.backfill:
            self.judge.relist(subject, cart)

    def _close(self, subject: Subject, event: Event) -> None:
        numbers = None
        if cart := subject.cart_for(event.basket):
            if self._closes_concern_all:
                self.judge.end_all_runs(but=cart)
            numbers = self.judge.close(subject, cart)
            subject.drop_cart(cart)
        self._before_history_changes(subject)
        if cart:
            if cart.cards and cart.cards[MAIN].steps and not event.backfill:
                self._report(subject, cart)
            items = cart.quantities if event.items is None else dict.fromkeys(event.items)
            basket_id, opened = cart.id, cart.opened
        elif event.basket and subject.has_closed(event.basket):
            self._totals.ignore("already-closed")
            return
        elif event.items:
            items = dict.fromkeys(event.items)
            basket_id, opened = subject.name_basket(event.basket), event.time
        else:
            self._totals.ignore("unknown-basket")
            if event.basket:
                subject.spent_baskets.add(event.basket)
            return
        if numbers is None or event.items is not None:
            numbers = self._vocabulary.numbers(items)
        names = self._vocabulary.names_of(numbers)
        self._learn(subject, ClosedBasket(basket_id, names, opened, event.time), numbers)

    def _report(self, subject: Subject, cart: Cart) -> None:
        self.judge.conclude(subject, cart)
        self._totals.count(cart.cards)
        if self._settings.evaluation.holdout:
            group = "holdout" if self.judge.holds_out(subject.id) else "shown"
            self._totals.count_slice(group, cart.cards[MAIN])
        if self._is_watched:
            self._totals.count_slice(BASELINE, self.judge.baseline_for(subject, cart))
            self._totals.count_by_kind(cart.cards[MAIN], len(subject.history))
        scores = {model: card.scores() for model, card in cart.cards.items()}
        record = BasketAccuracy(cart.token, subject.id, cart.id, cart.cards[MAIN].steps, scores)
        self._scored.append(record)

    def _learn(self, subject: Subject, basket: ClosedBasket, numbers: Ints) -> None:
        if not basket.items:
            subject.spent_baskets.add(basket.id)
            return
        basket.in_population = len(basket.items) <= self._settings.limits.max_population_basket
        if self._teach and not basket.in_population:
            self._totals.drop("too-large-for-population")
        self._count(basket, subject.history, 1, numbers=numbers)
        subject.history.learn(basket, numbers, self._vocabulary)
        self._totals.baskets += 1
        self._trim_history(subject)

    def _trim_history(self, subject: Subject) -> None:
        while len(subject.history) > self._settings.limits.max_history:
            self._unlearn(subject, subject.history.oldest(), "too-old")

    def _unlearn(self, subject: Subject, basket_id: str, reason: Dropped) -> None:
        self._count(subject.history.unlearn(basket_id, self._vocabulary), subject.history, -1)
        subject.spent_baskets.add(basket_id)
        self._totals.drop(reason)

    def _retract(self, subject: Subject, event: Event) -> None:
        basket_id = event.basket or subject.history.latest()
        if basket_id is None or basket_id not in subject.history.segment_of:
            self._totals.ignore("unknown-basket")
            return
        self._before_history_changes(subject)
        self._unlearn(subject, basket_id, "retracted")

    def _abandon(self, subject: Subject, event: Event) -> None:
        if cart := self._open_cart_or_ignore(subject, event):
            self._drop(subject, cart, "abandoned")

    def _drop(self, subject: Subject, cart: Cart, reason: Dropped) -> None:
        self.judge.end_run(cart, is_last=True)
        subject.drop_cart(cart)
        self._totals.drop(reason)

    def _open_cart_or_ignore(self, subject: Subject, event: Event) -> Cart | None:
        cart = subject.cart_for(event.basket)
        if cart is None:
            closed = event.basket is not None and subject.has_closed(event.basket)
            self._totals.ignore("already-closed" if closed else "unknown-basket")
        return cart

    def _before_history_changes(self, subject: Subject) -> None:
        if self._closes_concern_all:
            self.judge.end_all_runs()
        for cart in subject.carts.values():
            self.judge.end_run(cart)

    def _count(
        self,
        basket: ClosedBasket,
        others: Iterable[ClosedBasket],
        sign: int,
        erases: bool = False,
        numbers: Ints | None = None,
    ) -> None:
        """Add a basket to the population, or subtract it. `others` are the subject's other ones."""
        if not (self._teach and basket.in_population):
            return
        if not self._settings.subjects.visits:
            self._teach(Lesson(basket.items, sign, erases), numbers)
            return
        counted = [other.items for other in others if other.in_population]
        for lesson in visit_lessons(basket.items, counted, sign, erases):
            self._teach(lesson, None)
