"""Everything that is known about one subject."""

from hashlib import blake2b

import msgspec

from nextevent.events import Event
from nextevent.pipeline.cart import Cart
from nextevent.pipeline.history import History
from nextevent.pipeline.recent import RecentIds
from nextevent.pipeline.timeline import Timeline

AUTO = "auto-"


class Subject:
    """Each part notes what has changed in it, so that only that is written."""

    __slots__ = (
        "baskets_begun",
        "carts",
        "changed_carts",
        "event_ids",
        "exists",
        "history",
        "id",
        "last_time",
        "spent_baskets",
        "timeline",
    )

    def __init__(self, subject_id: str, history: History, ids_kept: int) -> None:
        self.id = subject_id
        self.exists = False
        self.last_time: int | None = None
        self.baskets_begun = 0
        self.carts: dict[str, Cart] = {}
        """The open baskets, longest idle first."""
        self.changed_carts: set[int] = set()
        self.history = history
        self.event_ids = RecentIds(ids_kept)
        self.spent_baskets = RecentIds(ids_kept)
        """Baskets that closed but are not in the history: empty, retracted or too old."""
        self.timeline: Timeline | None = None

    def has_closed(self, basket_id: str) -> bool:
        return basket_id in self.history.segment_of or basket_id in self.spent_baskets

    def cart_for(self, basket_id: str | None) -> Cart | None:
        """The open basket of this id or, given none, the current one."""
        if basket_id is None:
            return next(reversed(self.carts.values()), None)
        return self.carts.get(basket_id)

    def name_basket(self, basket_id: str | None) -> str:
        """Count a new basket, and give it an id if it has none."""
        self.baskets_begun += 1
        while not basket_id:
            basket_id = f"{AUTO}{self.baskets_begun}"
            if basket_id in self.carts or self.has_closed(basket_id):
                self.baskets_begun, basket_id = self.baskets_begun + 1, None
        return basket_id

    def open_cart(self, first_add: Event, item: str) -> Cart:
        basket_id = self.name_basket(first_add.basket)
        # The first add is in the token because the count starts again after an erasure.
        parts = (self.id, basket_id, self.baskets_begun, item, first_add.time, first_add.id)
        token = blake2b(msgspec.msgpack.encode(parts), digest_size=10).hexdigest()
        time = first_add.time
        cart = self.carts[basket_id] = Cart(self.baskets_begun, basket_id, token, time, time)
        return cart

    def touch(self, cart: Cart, time: int | None) -> None:
        """Make this the current basket."""
        if len(self.carts) > 1:
            self.carts[cart.id] = self.carts.pop(cart.id)
        if time is not None and (cart.touched is None or time > cart.touched):
            cart.touched = time
        self.changed_carts.add(cart.number)

    def drop_cart(self, cart: Cart) -> None:
        del self.carts[cart.id]
        self.changed_carts.add(cart.number)
