"""A shopper's baskets apart from the shopper: what a merge moves, and what an export writes."""

from collections.abc import Iterator, Mapping
from typing import Self

from msgspec import field, msgpack
from msgspec.structs import replace

from nextevent.baskets.cart import Cart
from nextevent.baskets.events import ShopEvent
from nextevent.baskets.history import ClosedBasket
from nextevent.baskets.signals import Signals
from nextevent.core.events import ADDED, CLOSED, DISMISSED, VIEWED, Event, Listing
from nextevent.core.subjects.handover import Belongings

# Half of what a Kafka topic takes by default. A larger basket is a piece by itself.
_PIECE_BYTES = 2**19


class ShopperBelongings(Belongings):
    history: list[ClosedBasket] = field(default_factory=list)
    carts: list[Cart] = field(default_factory=list)
    lists_shown: dict[str, list[int] | None] = field(default_factory=dict)
    order_ids: list[str] = field(default_factory=list)
    """A shop's order ids are not per subject, and an order may come again under the new name."""
    signals: Signals = field(default_factory=Signals)

    def in_pieces(self) -> Iterator[Self]:
        """The first has all that is no basket, and the carts come last."""
        piece = replace(self, history=[], carts=[])
        size = 0
        baskets: list[ClosedBasket | Cart] = [*self.history, *self.carts]
        for basket in baskets:
            own_size = len(msgpack.encode(basket))
            if size and size + own_size > _PIECE_BYTES:
                yield piece
                piece = type(self)()
                size = 0
            if isinstance(basket, Cart):
                piece.carts.append(basket)
            else:
                piece.history.append(basket)
            size += own_size
        yield piece

    def as_events(
        self, subject_id: str, suffix: str, listings: Mapping[str, Listing]
    ) -> Iterator[list[Event]]:
        for basket in self.history:
            name = basket.id + suffix
            views = [
                ShopEvent(VIEWED, subject_id, name, item, basket.opened) for item in basket.viewed
            ]
            quantities = basket.quantities or [None] * len(basket.bought)
            adds = [
                ShopEvent(
                    ADDED,
                    subject_id,
                    name,
                    item,
                    basket.opened,
                    quantity=quantity,
                    store=basket.store,
                )
                for item, quantity in zip(basket.bought, quantities, strict=True)
            ]
            close = Event(CLOSED, subject_id, name, time=basket.closed, items=basket.bought)
            yield [*views, *adds, close]
        signals = self.signals
        yield [
            ShopEvent(VIEWED, subject_id, None, item, signals.viewed_at) for item in signals.viewed
        ]
        for item, each in signals.dismissed.items():
            yield [ShopEvent(DISMISSED, subject_id, None, item, each.time, until=each.until)]
        for cart in self.carts:
            # A closed basket is known again by its id. Without ids, these would load twice.
            yield [
                ShopEvent(
                    ADDED,
                    subject_id,
                    cart.id + suffix,
                    item,
                    time=cart.touched if place else cart.opened,
                    id=f"export-{cart.token}-{place}",
                    quantity=quantity,
                    store=cart.store,
                )
                for place, (item, quantity) in enumerate(cart.quantities.items())
            ]
