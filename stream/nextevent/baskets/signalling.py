"""What views and dismissals do to a shopper, and what a closed basket does to them.

Lists read them, so each change first ends the shopper's runs.
"""

from nextevent.baskets.events import ShopEvent
from nextevent.baskets.history import ClosedBasket
from nextevent.baskets.ranker import Ranker
from nextevent.baskets.shopper import Shopper
from nextevent.baskets.signals import Dismissal, Signals
from nextevent.core.pipeline.handler import HandlerParts
from nextevent.settings import milliseconds


class Signalling:
    def __init__(self, parts: HandlerParts, ranker: Ranker) -> None:
        self._ranker = ranker
        self._parts = parts
        self._succession = parts.toolkit.catalogue.succession
        self._views_last = milliseconds(parts.toolkit.settings.limits.abandon_after)

    def view(self, subject: Shopper, event: ShopEvent) -> None:
        """It emits no list: views far outnumber adds, and the last would flatter each step."""
        # An export names the basket, so that loading it twice does not leave its views waiting.
        if event.basket and subject.has_closed(event.basket):
            self._parts.totals.ignore("already-closed")
            return
        self._end_runs(subject)
        subject.signals.view([event.item or ""], event.own_time)
        subject.note_signals()

    def dismiss(self, subject: Shopper, event: ShopEvent) -> None:
        """An open cart gets a new list, since the one that stands may have the item."""
        self._end_runs(subject)
        subject.signals.dismiss(event.item or "", Dismissal(event.time, event.until))
        subject.note_signals(has_dismissals=True)
        if (cart := subject.cart_for(event.basket)) and not event.backfill:
            self._ranker.move_to(subject, self._parts.now() if event.time is None else event.time)
            subject.touch(cart, event.own_time)
            self._ranker.list_again(subject, cart)

    def expire(self, subject: Shopper, time: int, idle_since: int | None) -> None:
        """Views last as long as an idle cart does."""
        viewed_at = idle_since or subject.signals.viewed_at
        is_old = viewed_at is not None and time - viewed_at >= self._views_last
        if is_old and (idle_since or not self._parts.clock.is_stray(time)):
            self._end_runs(subject)
            subject.signals.take_views()
            subject.note_signals()

    def settle(self, subject: Shopper, basket: ClosedBasket, is_backfill: bool) -> None:
        """The basket takes the views that led to it, and lifts the dismissals of what it holds."""
        signals = subject.signals
        latest = self._succession.latest
        basket.viewed = self._succession.latest_of(signals.take_views(basket.own_time))
        bought = set(basket.items)
        lifted = [
            item
            for item, dismissal in signals.dismissed.items()
            if latest.get(item, item) in bought and _came_after(basket, dismissal, is_backfill)
        ]
        for item in lifted:
            del signals.dismissed[item]
        subject.note_signals(has_dismissals=bool(lifted))

    def take_over(self, subject: Shopper, brought: Signals) -> None:
        subject.signals.join(brought)
        subject.note_signals(has_dismissals=bool(brought.dismissed))

    def _end_runs(self, subject: Shopper) -> None:
        for cart in subject.carts.values():
            self._ranker.end_run(cart)


def _came_after(basket: ClosedBasket, dismissal: Dismissal, is_backfill: bool) -> bool:
    if basket.own_time is None or dismissal.time is None:
        return not is_backfill
    return basket.own_time >= dismissal.time
