"""The subject stage: what each event does to its subject."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from nextevent import events
from nextevent.events import Batch, Event, Refusal
from nextevent.pipeline.cart import Cart
from nextevent.pipeline.history import ClosedBasket
from nextevent.pipeline.judge import Judge
from nextevent.pipeline.merging import Handover, handovers, take_over
from nextevent.pipeline.population import Lesson
from nextevent.pipeline.subject import Subject
from nextevent.pipeline.totals import Dropped, Totals
from nextevent.records import MAIN, BasketAccuracy, Emitted, Rejected
from nextevent.rules.arrays import Ints
from nextevent.rules.population import Population
from nextevent.rules.ranker import Ranker
from nextevent.settings import Settings, milliseconds

NEW_BASKET = ""
"""As the basket of a close: learn `items` apart from any open basket. No outside id is empty."""

Refusals: TypeAlias = list[Refusal] | None


class Subjects(Protocol):
    def for_update(self, subject_id: str) -> Subject:
        """The subject, blank if unknown. What is done to it will be stored."""

    def erase(self, subject: Subject) -> None: ...


class Outlet(NamedTuple):
    """The subject stage's way to the population stage, and back."""

    population: Population
    teach: Callable[[Lesson, Ints | None], None] | None
    """Takes the numbers of the lesson's items too, if they are at hand."""
    send_away: Callable[[Handover], bool] | None = None
    """Takes a handover if its subject lives elsewhere. With none, there is no other shard."""


class SubjectStage:
    def __init__(
        self,
        settings: Settings,
        ranker: Ranker,
        subjects: Subjects,
        totals: Totals,
        outlet: Outlet,
        is_watched: bool,
    ) -> None:
        self.judge = Judge(settings, ranker, outlet.population, totals.contest)
        self._teach = outlet.teach
        self._send_away, self._is_watched = outlet.send_away, is_watched
        # A lone shard lets every subject's next event see what a close has changed.
        self._closes_concern_all = not outlet.send_away and bool(
            outlet.teach or settings.k == "auto"
        )
        self._settings = settings
        self._max_items = settings.max_basket_items
        self._abandon_after = milliseconds(settings.abandon_after)
        self._forget_after = milliseconds(settings.forget_after) if settings.forget_after else None
        self._vocabulary = ranker.vocabulary
        self._subjects = subjects
        self._totals = totals
        self._closed: list[BasketAccuracy] = []
        self._handlers: dict[str, Callable[[Subject, Event], Refusals]] = {
            events.ADDED: self._add,
            events.REMOVED: self._remove,
            events.CLOSED: self._close,
            events.ABANDONED: self._abandon,
            events.RETRACTED: self._retract,
        }

    def process(self, batch: Batch, span: range, emitted: Emitted) -> None:
        """Apply the batch's events at these indexes. Only their rejections reach `emitted` yet."""
        self._totals.events += len(span)
        some = batch.events[span.start : span.stop]
        self._vocabulary.admit(_items_added(some))
        for index, event in enumerate(some, span.start):
            for refusal in (event,) if isinstance(event, Refusal) else self._apply(event) or ():
                self._totals.events -= 1
                self._totals.reject(refusal.reason)
                emitted.rejected.append(Rejected.of(refusal, batch.original(index)))

    def deliver(self, emitted: Emitted) -> None:
        """Finish what has been processed. No subject is held after this."""
        self.judge.deliver(emitted)
        emitted.accuracy += self._closed
        self._closed = []

    def is_forgotten(self, last_time: int | None, time: int) -> bool:
        limit = self._forget_after
        return limit is not None and last_time is not None and time - last_time >= limit

    def erase(self, subject: Subject) -> None:
        if subject.exists:
            self._before_history_changes(subject)
            for basket in subject.history:
                self._subtract(basket, erases=True)
            self._subjects.erase(subject)
            self._totals.subjects -= 1
            self._totals.drop("erased-subjects")

    def receive(self, handover: Handover) -> None:
        subject = self._subjects.for_update(handover.into)
        self._totals.subjects += not subject.exists
        subject.exists = True
        self._before_history_changes(subject)
        take_over(subject, handover, self._vocabulary)
        while len(subject.carts) > self._settings.max_open_baskets:
            self._drop(subject, next(iter(subject.carts.values())), "too-many-open")
        self._trim_history(subject)

    def _merge(self, subject: Subject, into: str) -> None:
        if not subject.exists or into == subject.id:
            self._totals.ignore("unknown-subject")
            return
        self._before_history_changes(subject)
        self._subjects.erase(subject)
        self._totals.subjects -= 1
        self._totals.drop("merged-subjects")
        for handover in handovers(subject, into):
            if not (self._send_away and self._send_away(handover)):
                self.receive(handover)

    def _apply(self, event: Event) -> Refusals:
        if event.type == events.CLOSED and len(set(event.items or ())) > self._max_items:
            return [self._basket_full()]
        subject = self._subjects.for_update(event.subject)
        if event.id is not None and event.id in subject.event_ids:
            self._totals.ignore("repeated-id")
            return None
        if event.type == events.ERASED:
            self.erase(subject)
            return None
        if event.type == events.MERGED:
            self._merge(subject, event.into or subject.id)
            return None
        if event.time is not None:
            subject = self._pass_time(subject, event.time)
        if not subject.exists:
            subject.exists = True
            self._totals.subjects += 1
        refusals = self._handlers[event.type](subject, event)
        if event.id is not None and not refusals:
            subject.event_ids.add(event.id)
        return refusals

    def _pass_time(self, subject: Subject, time: int) -> Subject:
        if subject.last_time is None or time > subject.last_time:
            if self.is_forgotten(subject.last_time, time):
                self.erase(subject)
                subject = self._subjects.for_update(subject.id)
            subject.last_time = time
        for cart in tuple(subject.carts.values()) if subject.carts else ():
            if cart.touched is not None and time - cart.touched >= self._abandon_after:
                self._drop(subject, cart, "idle")
        return subject

    def _add(self, subject: Subject, event: Event) -> Refusals:
        cart, item = subject.carts.get(event.basket or ""), event.item
        if cart and item and item not in cart.quantities and self._has_plain_room(cart):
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
        if self._add_steps(subject, cart, items, quantity):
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
        if item not in cart.quantities and len(cart.quantities) >= self._max_items:
            return False
        self.judge.end_run(cart)
        cart.put_back(item, quantity)
        self.judge.relist(subject, cart)
        return True

    def _open(self, subject: Subject, event: Event, item: str) -> Cart | None:
        if event.basket is not None and subject.has_closed(event.basket):
            return None
        while len(subject.carts) >= self._settings.max_open_baskets:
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
        self.judge.relist(subject, cart)

    def _close(self, subject: Subject, event: Event) -> None:
        numbers = None
        if cart := subject.cart_for(event.basket):
            numbers = self.judge.end_run(cart, is_last=True)
            subject.drop_cart(cart)
        self._before_history_changes(subject)
        if cart:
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
        if self._settings.holdout:
            group = "holdout" if self.judge.holds_out(subject.id) else "shown"
            self._totals.count_slice(group, cart.cards[MAIN])
        if self._is_watched:
            self._totals.count_slice("baseline", self.judge.baseline_for(subject, cart))
            self._totals.count_by_kind(cart.cards[MAIN], len(subject.history))
        scores = {model: card.scores() for model, card in cart.cards.items()}
        record = BasketAccuracy(cart.token, subject.id, cart.id, cart.cards[MAIN].steps, scores)
        self._closed.append(record)

    def _learn(self, subject: Subject, basket: ClosedBasket, numbers: Ints) -> None:
        if not basket.items:
            subject.spent_baskets.add(basket.id)
            return
        basket.in_population = len(basket.items) <= self._settings.max_population_basket
        if self._teach and not basket.in_population:
            self._totals.drop("too-large-for-population")
        subject.history.learn(basket, numbers, self._vocabulary)
        if self._teach and basket.in_population:
            self._teach(Lesson(basket.items), numbers)
        self._totals.baskets += 1
        self._trim_history(subject)

    def _trim_history(self, subject: Subject) -> None:
        while len(subject.history) > self._settings.max_history:
            self._unlearn(subject, subject.history.oldest(), "too-old")

    def _unlearn(self, subject: Subject, basket_id: str, reason: Dropped) -> None:
        self._subtract(subject.history.unlearn(basket_id, self._vocabulary), erases=False)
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

    def _subtract(self, basket: ClosedBasket, erases: bool) -> None:
        if self._teach and basket.in_population:
            self._teach(Lesson(basket.items, -1, erases), None)

    def _basket_full(self) -> Refusal:
        return Refusal(
            "basket-full",
            f"A basket holds at most {self._max_items} distinct items. "
            "Close it sooner, or raise --max-basket-items.",
        )


def _items_added(some: Sequence[Event | Refusal]) -> set[str]:
    adds = [e for e in some if type(e) is Event and e.type == events.ADDED]
    return {e.item for e in adds if e.item}.union(*[e.items for e in adds if e.items])
