"""The subject stage: what each event does to its subject.

Ranking waits until its result could change or the batch ends, so that a run of adds costs one
kernel call. Whatever changes a history, or a basket other than by a step, calls `_settle` first.
"""

from collections.abc import Callable
from typing import Protocol

from nextevent import events
from nextevent.events import Batch, Event, Refusal
from nextevent.pipeline.accuracy import Dropped, Totals
from nextevent.pipeline.cart import Cart
from nextevent.pipeline.history import ClosedBasket
from nextevent.pipeline.judge import Judge
from nextevent.pipeline.subject import Subject
from nextevent.records import MAIN, BasketAccuracy, Outputs, Rejected
from nextevent.rules.ranker import Ranker
from nextevent.settings import Settings, milliseconds

NEW_BASKET = ""
"""As the basket of a close: learn `items` apart from any open basket. No outside id is empty."""


class Subjects(Protocol):
    def for_update(self, subject_id: str) -> Subject:
        """The subject, blank if unknown. What is done to it will be stored."""

    def erase(self, subject: Subject) -> None: ...


class SubjectStage:
    def __init__(
        self, settings: Settings, ranker: Ranker, subjects: Subjects, totals: Totals
    ) -> None:
        self.judge = Judge(settings, ranker)
        self._settings = settings
        self._abandon_after = milliseconds(settings.abandon_after)
        self._forget_after = milliseconds(settings.forget_after) if settings.forget_after else None
        self._vocabulary = ranker.vocabulary
        self._subjects = subjects
        self._totals = totals
        self._outputs = Outputs()
        self._unsettled: dict[Cart, Subject] = {}
        self._handlers: dict[str, Callable[[Subject, Event], Refusal | None]] = {
            events.ADDED: self._add,
            events.REMOVED: self._remove,
            events.CLOSED: self._close,
            events.ABANDONED: self._abandon,
            events.RETRACTED: self._retract,
        }

    def process(self, batch: Batch, span: range, outputs: Outputs) -> None:
        """Apply the batch's events at these indexes, appending to `outputs`."""
        self._outputs = outputs
        self._totals.events += len(span)
        for index, event in enumerate(batch.events[span.start : span.stop], span.start):
            refusal = event if isinstance(event, Refusal) else self._apply(event)
            if refusal is not None:
                self._totals.events -= 1
                self._totals.reject(refusal.reason)
                outputs.rejected.append(Rejected.of(refusal, batch.original(index)))
        for cart, subject in self._unsettled.items():
            self.judge.rank_steps(subject, cart)
        self._unsettled.clear()

    def is_forgotten(self, last_time: int | None, time: int) -> bool:
        limit = self._forget_after
        return limit is not None and last_time is not None and time - last_time >= limit

    def erase(self, subject: Subject) -> None:
        if subject.exists:
            self._settle(subject)
            self._subjects.erase(subject)
            self._totals.subjects -= 1
            self._totals.drop("erased-subjects")

    def _apply(self, event: Event) -> Refusal | None:
        if event.items and len(set(event.items)) > self._settings.max_basket_items:
            return self._basket_full()
        subject = self._subjects.for_update(event.subject)
        if event.id is not None and event.id in subject.event_ids:
            self._totals.ignore("repeated-id")
            return None
        if event.type == events.ERASED:
            self.erase(subject)
            return None
        if event.time is not None:
            subject = self._pass_time(subject, event.time)
        if not subject.exists:
            subject.exists = True
            self._totals.subjects += 1
        refusal = self._handlers[event.type](subject, event)
        if event.id is not None and refusal is None:
            subject.event_ids.add(event.id)
        return refusal

    def _pass_time(self, subject: Subject, time: int) -> Subject:
        if subject.last_time is None or time > subject.last_time:
            if self.is_forgotten(subject.last_time, time):
                self.erase(subject)
                subject = self._subjects.for_update(subject.id)
            subject.last_time = time
        for cart in tuple(subject.carts.values()):
            if cart.touched is not None and time - cart.touched >= self._abandon_after:
                self._drop(subject, cart, "idle")
        return subject

    def _add(self, subject: Subject, event: Event) -> Refusal | None:
        assert event.item is not None
        cart = subject.cart_for(event.basket) or self._open(subject, event)
        if cart is None:
            return None
        item, quantities = event.item, cart.quantities
        if item not in quantities and len(quantities) >= self._settings.max_basket_items:
            return self._basket_full()
        subject.touch(cart, event.time)
        if item in quantities or item in cart.removed:
            self._settle(subject)
            if item not in quantities:
                cart.removed.remove(item)
            quantities[item] = quantities.get(item, 0) + (event.quantity or 1.0)
            self._emit_again(subject, cart)
        else:
            quantities[item] = event.quantity or 1.0
            record = cart.next_record(subject.id)
            cart.unranked.append(record)
            self._outputs.recommendations.append(record)
            self._unsettled[cart] = subject
        return None

    def _open(self, subject: Subject, event: Event) -> Cart | None:
        if event.basket is not None and subject.has_closed(event.basket):
            self._totals.ignore("already-closed")
            return None
        while len(subject.carts) >= self._settings.max_open_baskets:
            self._drop(subject, next(iter(subject.carts.values())), "too-many-open")
        return subject.open_cart(event)

    def _remove(self, subject: Subject, event: Event) -> None:
        cart = self._open_cart_or_ignore(subject, event)
        if cart is None:
            return
        if event.item not in cart.quantities:
            self._totals.ignore("unknown-item")
            return
        self._settle(subject)
        subject.touch(cart, event.time)
        cart.take_out(event.item, event.quantity, self._settings.max_basket_items)
        self._emit_again(subject, cart)

    def _close(self, subject: Subject, event: Event) -> None:
        self._settle(subject)
        if cart := subject.cart_for(event.basket):
            subject.drop_cart(cart)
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
        self._learn(subject, ClosedBasket(basket_id, self._vocabulary.shared(items), opened, event.time))

    def _report(self, subject: Subject, cart: Cart) -> None:
        self._totals.count(cart.cards.items())
        scores = {model: card.scores() for model, card in cart.cards.items()}
        record = BasketAccuracy(cart.token, subject.id, cart.id, cart.cards[MAIN].steps, scores)
        self._outputs.accuracy.append(record)

    def _learn(self, subject: Subject, basket: ClosedBasket) -> None:
        if not basket.items:
            subject.spent_baskets.add(basket.id)
            return
        subject.history.learn(basket, self._vocabulary)
        self._totals.baskets += 1
        while len(subject.history) > self._settings.max_history:
            self._unlearn(subject, subject.history.oldest(), "too-old")

    def _unlearn(self, subject: Subject, basket_id: str, reason: Dropped) -> None:
        subject.history.unlearn(basket_id, self._vocabulary)
        subject.spent_baskets.add(basket_id)
        self._totals.drop(reason)

    def _retract(self, subject: Subject, event: Event) -> None:
        basket_id = event.basket or subject.history.latest()
        if basket_id is None or basket_id not in subject.history.segment_of:
            self._totals.ignore("unknown-basket")
            return
        self._settle(subject)
        self._unlearn(subject, basket_id, "retracted")

    def _abandon(self, subject: Subject, event: Event) -> None:
        if cart := self._open_cart_or_ignore(subject, event):
            self._drop(subject, cart, "abandoned")

    def _drop(self, subject: Subject, cart: Cart, reason: Dropped) -> None:
        self._settle(subject)
        subject.drop_cart(cart)
        self._totals.drop(reason)

    def _open_cart_or_ignore(self, subject: Subject, event: Event) -> Cart | None:
        cart = subject.cart_for(event.basket)
        if cart is None:
            closed = event.basket is not None and subject.has_closed(event.basket)
            self._totals.ignore("already-closed" if closed else "unknown-basket")
        return cart

    def _emit_again(self, subject: Subject, cart: Cart) -> None:
        record = cart.next_record(subject.id)
        record.items = self.judge.rank_again(subject, cart)
        self._outputs.recommendations.append(record)

    def _settle(self, subject: Subject) -> None:
        for cart in subject.carts.values():
            if self._unsettled.pop(cart, None):
                self.judge.rank_steps(subject, cart)

    def _basket_full(self) -> Refusal:
        return Refusal(
            "basket-full",
            f"A basket holds at most {self._settings.max_basket_items} distinct items. "
            "Close it sooner, or raise --max-basket-items.",
        )
