"""`subjects-merged` for shoppers: how the baskets of one join those of another.

Nothing is dropped on the way. Basket ids are per subject, so one that is taken gets another.
"""

from itertools import count

from nextevent.baskets.belongings import ShopperBelongings
from nextevent.baskets.cart import Cart
from nextevent.baskets.history import ClosedBasket
from nextevent.baskets.shopper import AUTO, Shopper
from nextevent.core.events import Refusal
from nextevent.core.subjects.exposure import Exposure
from nextevent.core.subjects.handover import Handover, typed

NO_GUEST = Refusal(
    "forbidden",
    "The subject to be merged is no guest: it has orders of its own. "
    "Merge accounts with the admin token, and without `guest`.",
)


def brought_by(handover: Handover) -> ShopperBelongings:
    """Its pieces as one, since joining each to a history costs as much as joining all."""
    whole, *rest = (typed(each, ShopperBelongings) for each in handover.pieces or [{}])
    for piece in rest:
        whole.history += piece.history
        whole.carts += piece.carts
    return whole


def joined_baskets(subject: Shopper, brought: list[ClosedBasket]) -> list[ClosedBasket]:
    """The subject's closed baskets and those brought, oldest first, each with an id of its own."""
    taken = {basket.id for basket in brought}
    for basket in brought:
        basket.id = _free_id(subject, basket.id, taken)
    return subject.history.with_others(brought)


def take_carts(subject: Shopper, brought: ShopperBelongings) -> None:
    """With the impressions that their adds may name. The subject may have too many afterwards."""
    for list_id, seen in brought.lists_shown.items():
        subject.exposure = subject.exposure or Exposure()
        subject.exposure.remember(list_id, seen)
    for cart in brought.carts:
        _take_cart(subject, cart)


def _take_cart(subject: Shopper, cart: Cart) -> None:
    # A cart that goes on under the new name can get there ahead of its own beginning.
    if (own := subject.carts.get(cart.id)) and not cart.id.startswith(AUTO):
        for item, quantity in own.quantities.items():
            cart.quantities[item] = cart.quantities.get(item, 0) + quantity
        own.quantities = cart.quantities
        own.credited = cart.credited | own.credited
        own.promoted = cart.promoted | own.promoted
        own.store = own.store or cart.store
        own.removed = [item for item in own.removed if item not in own.quantities]
        subject.touch(own, cart.touched)
        return
    cart.id = _free_id(subject, cart.id, set())
    cart.number = subject.baskets_begun = subject.baskets_begun + 1
    subject.carts[cart.id] = cart
    subject.touch(cart, None)


def id_after_merge(subject: Shopper, basket_id: str, is_known: bool) -> str:
    """The id that a merged subject's basket has here, or else will have: see `_free_id`."""
    last = name = basket_id
    for number in count(2):
        if not (subject.has_closed(name) or (is_known and name in subject.carts)):
            break
        last = name
        name = f"{basket_id}~{number}"
    return last if is_known else name


def _free_id(subject: Shopper, wanted: str, taken: set[str]) -> str:
    """Basket ids are per subject, so the same id may name another basket here."""
    name = wanted
    number = 1
    while name in subject.carts or subject.has_closed(name) or (number > 1 and name in taken):
        number += 1
        name = f"{wanted}~{number}"
    taken.add(name)
    return name
