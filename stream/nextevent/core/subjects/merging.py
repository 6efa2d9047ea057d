"""`subjects-merged`: what leaves one subject, and how it joins another.

The two may live in different partitions, so what moves is packed into handovers, which are plain
data. Nothing is dropped on the way: a basket whose id is taken gets another.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

from msgspec import Struct, msgpack
from msgspec.structs import replace

from nextevent.baskets.cart import Cart
from nextevent.baskets.history import ClosedBasket
from nextevent.core.events import Event
from nextevent.core.subjects.exposure import Exposure, Figures
from nextevent.core.subjects.placing import placing_hash
from nextevent.core.subjects.subject import AUTO, Subject
from nextevent.timelines.events import Sex
from nextevent.timelines.names.wordings import Wording
from nextevent.timelines.timeline import Occurrence

# Half of what a Kafka topic takes by default. A larger basket is a piece by itself.
_PIECE_BYTES = 2**19


class LateEvent(Struct, array_like=True):
    """An event from before a merge, which came after it. Add fields at the end only."""

    event: Any
    is_known: bool
    """Whether it is about one of the baskets that the merged subject has handed over."""
    identity: bytes = b""
    place: int = 0
    """The hashes of the subject that it is for, since a mark knows no name."""
    merges: int = 0
    """How many it has followed."""


class Handover(Struct, array_like=True):
    """Baskets on their way to a subject, which may live in another partition."""

    into: str
    last_time: int | None
    history: list[ClosedBasket]
    carts: list[Cart]
    timeline: list[Occurrence] = []
    is_subtracted: bool = False
    """Whether it has left the population, to be added again on arrival. Release 1's had not."""
    arrival: int | None = None
    """The Kafka timestamp of the merge, by which an erasure that overtook it is known."""
    continues: bool = False
    """Whether it is more of the baskets of the handover before it."""
    lists_shown: dict[str, list[int] | None] = {}
    sex: Sex = "unknown"
    is_dead: bool = False
    wordings: list[Wording] = []
    merge: Event | None = None
    """By its time, an erasure of `into` that came after it is known."""
    late: LateEvent | None = None
    """If given, it stands in for `into`. Unless its event is a merge, there is nothing else."""
    figures: Figures | None = None
    last_arrival: int | None = None
    order_ids: list[str] = []
    """A shop's order ids are not per subject, and an order may come again under the new name."""

    @property
    def place(self) -> int:
        """The placing hash of the shard that it is for."""
        return self.late.place if self.late else placing_hash(self.into)


def handover_of(giver: Subject, into: str, arrival: int | None) -> Handover:
    return Handover(
        into,
        giver.last_time,
        list(giver.history),
        list(giver.carts.values()),
        list(giver.timeline or ()),
        is_subtracted=True,
        arrival=arrival,
        lists_shown=giver.exposure.lists if giver.exposure else {},
        sex=giver.timeline.sex if giver.timeline else "unknown",
        is_dead=giver.timeline.progress.is_dead if giver.timeline else False,
        wordings=list(giver.wordings or ()),
        last_arrival=giver.last_arrival,
        order_ids=[each for each in giver.event_ids.within_limit() if each.startswith("order:")],
    )


def in_pieces(whole: Handover) -> Iterator[Handover]:
    """Each fits in a Kafka record. The first carries the timeline, and the carts come last."""
    piece = replace(whole, history=[], carts=[])
    size = 0
    baskets: list[ClosedBasket | Cart] = [*whole.history, *whole.carts]
    for basket in baskets:
        own_size = len(msgpack.encode(basket))
        if size and size + own_size > _PIECE_BYTES:
            yield piece
            piece = replace(piece, history=[], carts=[], timeline=[], wordings=[], lists_shown={})
            piece.continues = True
            size = 0
        if isinstance(basket, Cart):
            piece.carts.append(basket)
        else:
            piece.history.append(basket)
        size += own_size
    yield piece


def joined_baskets(subject: Subject, handover: Handover) -> list[ClosedBasket]:
    """The subject's closed baskets and the handover's, oldest first, each with an id of its own."""
    taken = {basket.id for basket in handover.history}
    for basket in handover.history:
        basket.id = _free_id(subject, basket.id, taken)
    return subject.history.with_others(handover.history)


def take_carts(subject: Subject, handover: Handover) -> None:
    """With the impressions that their adds may name. The subject may have too many afterwards."""
    for list_id, seen in handover.lists_shown.items():
        subject.exposure = subject.exposure or Exposure()
        subject.exposure.remember(list_id, seen)
    for cart in handover.carts:
        _take_cart(subject, cart)


def _take_cart(subject: Subject, cart: Cart) -> None:
    # A cart that goes on under the new name can get there ahead of its own beginning.
    if (own := subject.carts.get(cart.id)) and not cart.id.startswith(AUTO):
        for item, quantity in own.quantities.items():
            cart.quantities[item] = cart.quantities.get(item, 0) + quantity
        own.quantities = cart.quantities
        own.credited = cart.credited | own.credited
        own.store = own.store or cart.store
        own.removed = [item for item in own.removed if item not in own.quantities]
        subject.touch(own, cart.touched)
        return
    cart.id = _free_id(subject, cart.id, set())
    cart.number = subject.baskets_begun = subject.baskets_begun + 1
    subject.carts[cart.id] = cart
    subject.touch(cart, None)


def id_after_merge(subject: Subject, basket_id: str, is_known: bool) -> str:
    """The id that a merged subject's basket has here, or else will have: see `_free_id`."""
    last = name = basket_id
    for number in count(2):
        if not (subject.has_closed(name) or (is_known and name in subject.carts)):
            break
        last = name
        name = f"{basket_id}~{number}"
    return last if is_known else name


def _free_id(subject: Subject, wanted: str, taken: set[str]) -> str:
    """Basket ids are per subject, so the same id may name another basket here."""
    name = wanted
    number = 1
    while name in subject.carts or subject.has_closed(name) or (number > 1 and name in taken):
        number += 1
        name = f"{wanted}~{number}"
    taken.add(name)
    return name
