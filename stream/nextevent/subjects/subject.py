"""Everything that is known about one subject: a customer, or a patient.

A subject belongs to one shard, and only its own events change it. Each of its parts notes what has
changed in it, so that only that is written.
"""

from hashlib import blake2b

import msgspec

from nextevent.events import Event
from nextevent.subjects.cart import Cart
from nextevent.subjects.history import History
from nextevent.subjects.recent_ids import RecentIds
from nextevent.subjects.timeline import Timeline

AUTO = "auto-"
"""Starts the id of a basket whose events gave it none."""


class Subject:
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
        """False until an event has changed something. Only then is it stored and counted."""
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

    @property
    def is_blank(self) -> bool:
        """Whether no event has left anything in it but its id and its time."""
        return not (self.baskets_begun or self.spent_baskets or self.timeline)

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
                self.baskets_begun += 1
                basket_id = None
        return basket_id

    def open_cart(self, first_add: Event, item: str) -> Cart:
        basket_id = self.name_basket(first_add.basket)
        # The first add is in the token because the count starts again after an erasure.
        parts = (self.id, basket_id, self.baskets_begun, item, first_add.time, first_add.id)
        token = blake2b(msgspec.msgpack.encode(parts), digest_size=10).hexdigest()
        cart = Cart(self.baskets_begun, basket_id, token, first_add.time, first_add.time)
        self.carts[basket_id] = cart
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
