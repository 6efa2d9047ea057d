"""A subject's closed baskets as kernels read them: the subject's own support table.

No pair is stored. Each purchase links to the previous one of the same item, so #(a and b) for every
b is one pass over the baskets that hold a, and learning a basket costs only its length.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nextevent.kernels.arrays import NOTHING, Bools, Ints, Records, with_room
from nextevent.kernels.jit import Pinned, compiled, kernel
from nextevent.kernels.vocabulary import Vocabulary

SLOT = np.dtype([("item", "i4"), ("count", "i4"), ("latest", "i4")], align=True)
"""One for each distinct item: #b, and its latest purchase. Its index is the item's local number."""
PURCHASE = np.dtype([("slot", "i4"), ("basket", "i4"), ("previous", "i4")], align=True)
"""One for each item of each basket, in the order of adding."""


class PurchaseIndex(NamedTuple):
    """Basket n, oldest first, is `purchases[starts[n] : starts[n + 1]]`."""

    slots: Records
    purchases: Records
    starts: Ints
    slot_count: int
    basket_count: int


NO_PURCHASES = PurchaseIndex(np.zeros(0, SLOT), np.zeros(0, PURCHASE), np.zeros(1, np.int32), 0, 0)


def items_in(index: PurchaseIndex) -> Ints:
    """Each item that the subject has bought, by slot."""
    items: Ints = index.slots["item"][: index.slot_count]
    return items


def most_bought_first(slots: Records) -> Ints:
    """The items of these slots. Of equals, the latest comes first."""
    items: Ints = slots["item"][np.lexsort((-slots["latest"], -slots["count"]))]
    return items


@compiled
def find_item(records: Records, count: int, index_of: Ints, item: int) -> int:
    """Where the item is among the first `count` records, or NOTHING.

    `index_of` is shared and never cleared. A stale entry is known by leading to another item.
    """
    index = index_of[item]
    return int(index) if index < count and records[index].item == item else NOTHING


@compiled
def count_together(history: PurchaseIndex, slot: int, other_slot: int) -> int:
    """#(a and b), by walking both items' purchases back in step."""
    one = history.slots[slot].latest
    other = history.slots[other_slot].latest
    count = 0
    while one != NOTHING and other != NOTHING:
        lead = history.purchases[one].basket - history.purchases[other].basket
        count += lead == 0
        if lead >= 0:
            one = history.purchases[one].previous
        if lead <= 0:
            other = history.purchases[other].previous
    return count


@compiled
def count_within(history: PurchaseIndex, slot: int, baskets: int) -> int:
    """How many of the latest so many baskets hold the item."""
    count = 0
    purchase = history.slots[slot].latest
    while (
        purchase != NOTHING and history.purchases[purchase].basket >= history.basket_count - baskets
    ):
        count += 1
        purchase = history.purchases[purchase].previous
    return count


@compiled
def _link_basket(index: PurchaseIndex, items: Ints, basket: int, slots: int, slot_of: Ints) -> int:
    """Add the basket of this number, when `slots` are in use. Returns how many are after that."""
    start = index.starts[basket]
    index.starts[basket + 1] = start + len(items)
    for offset, item in enumerate(items):
        number = find_item(index.slots, slots, slot_of, item)
        if number == NOTHING:
            number = slot_of[item] = slots
            slots += 1
            index.slots[number].item = item
            index.slots[number].count = 0
            index.slots[number].latest = NOTHING
        slot = index.slots[number]
        purchase = index.purchases[start + offset]
        purchase.slot = number
        purchase.basket = basket
        purchase.previous = slot.latest
        slot.latest = start + offset
        slot.count += 1
    return slots


@kernel
def _link_baskets(index: PurchaseIndex, items: Ints, lengths: Ints, slot_of: Ints) -> int:
    """Returns how many slots are in use after it. There must be room."""
    slots = index.slot_count
    for number in range(slots):
        slot_of[index.slots[number].item] = number
    for basket, length in enumerate(lengths, index.basket_count):
        slots = _link_basket(index, items[:length], basket, slots, slot_of)
        items = items[length:]
    return slots


_LINK_BASKETS = Pinned(_link_baskets)


def index_of(
    items: Ints,
    lengths: Sequence[int] | Ints,
    vocabulary: Vocabulary,
    after: PurchaseIndex = NO_PURCHASES,
) -> PurchaseIndex:
    """Of baskets given end to end. The index that they come `after` must not be used again."""
    baskets = after.basket_count + len(lengths)
    arrays = (
        with_room(after.slots, after.slot_count + len(items)),
        with_room(after.purchases, after.starts.item(after.basket_count) + len(items)),
        with_room(after.starts, baskets + 1),
    )
    index = PurchaseIndex(*arrays, after.slot_count, after.basket_count)
    slots = _LINK_BASKETS.call(index, items, np.array(lengths, np.int32), vocabulary.scratch)
    return PurchaseIndex(*arrays, slots, baskets)


def without(index: PurchaseIndex, is_leaving: Bools, vocabulary: Vocabulary) -> PurchaseIndex:
    """A new index that lacks the chosen baskets."""
    lengths = np.diff(index.starts[: index.basket_count + 1])
    items = index.slots["item"][index.purchases["slot"][: lengths.sum()]]
    return index_of(items[np.repeat(~is_leaving, lengths)], lengths[~is_leaving], vocabulary)
