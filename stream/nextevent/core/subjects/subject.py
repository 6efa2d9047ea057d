"""Everything that is known about one subject: a customer, or a patient.

A subject belongs to one shard, and only its own events change it. Each of its parts notes what has
changed in it, so that only that is written.
"""

from hashlib import blake2b

import msgspec

from nextevent.baskets.cart import Cart
from nextevent.baskets.events import ShopEvent
from nextevent.baskets.history import History
from nextevent.core.arrival import latest
from nextevent.core.subjects.exposure import Exposure
from nextevent.core.subjects.ledger import Ledger
from nextevent.core.subjects.mark import Mark
from nextevent.core.subjects.recent_ids import RecentIds
from nextevent.timelines.names.wordings import Wordings
from nextevent.timelines.timeline import Timeline

AUTO = "auto-"
"""Starts the id of a basket whose events gave it none."""


class Subject:
    __slots__ = (
        "baskets_begun",
        "carts",
        "changed_carts",
        "counted",
        "event_ids",
        "exists",
        "exposure",
        "has_reshaped_cart",
        "history",
        "id",
        "is_guest",
        "last_arrival",
        "last_time",
        "ledger",
        "mark",
        "needs_whole_write",
        "numbered_cart",
        "patched_from",
        "spent_baskets",
        "timeline",
        "wordings",
    )

    def __init__(self, subject_id: str, history: History, ids_kept: int) -> None:
        self.id = subject_id
        self.exists = False
        """False until an event has changed something. Only then is it stored and counted."""
        self.is_guest = False
        """Whether every basket in its history was closed under an anonymous id."""
        self.last_time: int | None = None
        """The latest that its events gave."""
        self.last_arrival: int | None = None
        """That of its latest live event that gave no time."""
        self.baskets_begun = 0
        self.carts: dict[str, Cart] = {}
        """The open baskets, longest idle first."""
        self.changed_carts: set[int] = set()
        self.history = history
        self.event_ids = RecentIds(ids_kept)
        self.spent_baskets = RecentIds(ids_kept)
        """Baskets that closed but are not in the history: empty, retracted or too old."""
        self.timeline: Timeline | None = None
        self.wordings: Wordings | None = None
        self.exposure: Exposure | None = None
        self.ledger = Ledger()
        self.mark: Mark | None = None
        """What is left of an earlier subject of this id."""
        self.counted: int | None = 0
        """The statistics that it is counted in, as a mask. None for a subject of format 1."""
        self.patched_from = 0
        self.needs_whole_write = True
        self.has_reshaped_cart = False
        """Whether a cart has changed in any way but gaining items."""
        self.numbered_cart: tuple[Cart, list[int]] | None = None
        """A cart that has only grown since its items' numbers were looked up, and those numbers."""

    @property
    def is_blank(self) -> bool:
        """Whether no event has given it a basket, a timeline or an impression."""
        return not (self.baskets_begun or self.timeline or self.exposure)

    @property
    def last_heard(self) -> int | None:
        return latest(self.last_time, self.last_arrival)

    @property
    def latest_event(self) -> int | None:
        """The time of its timeline's last moment. None if it has had no event with a time."""
        moments = self.timeline.moments if self.timeline else ()
        return moments[-1] if moments and self.last_time is not None else None

    @property
    def has_changed_only_its_cart(self) -> bool:
        """Whether a patch can say all that has changed since it was last written."""
        return len(self.carts) == 1 and not (
            self.needs_whole_write or self.history.changed or self.event_ids.changed
        )

    def has_closed(self, basket_id: str) -> bool:
        if basket_id in self.history.segment_of or basket_id in self.spent_baskets:
            return True
        return self.mark is not None and self.mark.has_closed(basket_id)

    def spend(self, basket_id: str) -> None:
        """Note that a basket has closed, though it is not in the history."""
        self.spent_baskets.add(basket_id)
        self.needs_whole_write = True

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
            self.has_reshaped_cart = True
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
        self.changed_carts.add(cart.number)
