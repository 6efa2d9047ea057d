"""A subject's support table: its closed baskets, in order, as small local integers.

No pair is stored. Each purchase links to the previous one of the same item, so #(a and b) for
every b is one pass over the baskets that hold a, and learning a basket costs its length.
"""

from typing import NamedTuple

import numpy as np

from nextevent.rules.arrays import NOTHING, Ints, Rows, with_room
from nextevent.rules.jit import Pinned, kernel, part
from nextevent.rules.vocabulary import Vocabulary

# One row per distinct item. Its index, the slot, is the item's local number.
SLOT = np.dtype([("item", "i4"), ("count", "i4"), ("latest", "i4")], align=True)
# One row per item of each basket.
PURCHASE = np.dtype([("slot", "i4"), ("basket", "i4"), ("previous", "i4")], align=True)


class Table(NamedTuple):
    """What kernels read. Basket n is `purchases[starts[n] : starts[n + 1]]`."""

    slots: Rows
    purchases: Rows
    starts: Ints
    slot_count: int
    basket_count: int


@part
def _index_items(rows: Rows, count: int, row_of: Ints) -> None:
    """Point `row_of` at the first `count` rows. It is shared, and never cleared: see `find`."""
    for row in range(count):
        row_of[rows[row].item] = row


@part
def find(rows: Rows, count: int, row_of: Ints, item: int) -> int:
    """The row of `item` if `row_of` points at it. A stale pointer is known by leading elsewhere."""
    row = row_of[item]
    return int(row) if row < count and rows[row].item == item else NOTHING


@kernel
def _append(table: Table, items: Ints, lengths: Ints, slot_of: Ints) -> int:
    """Link in baskets of these lengths. Returns the new number of slots."""
    slots, slot_count = table.slots, table.slot_count
    _index_items(slots, slot_count, slot_of)
    first = table.starts[table.basket_count]
    for basket in range(table.basket_count, table.basket_count + len(lengths)):
        table.starts[basket + 1] = table.starts[basket] + lengths[basket - table.basket_count]
        for index in range(table.starts[basket], table.starts[basket + 1]):
            item = items[index - first]
            slot = find(slots, slot_count, slot_of, item)
            if slot == NOTHING:
                slot = slot_of[item] = slot_count
                slots[slot].item, slots[slot].count, slots[slot].latest = item, 0, NOTHING
                slot_count += 1
            purchase = table.purchases[index]
            purchase.slot, purchase.basket, purchase.previous = slot, basket, slots[slot].latest
            slots[slot].latest = index
            slots[slot].count += 1
    return slot_count


_APPEND = Pinned(_append)
EMPTY = Table(np.zeros(0, SLOT), np.zeros(0, PURCHASE), np.zeros(1, np.int32), 0, 0)


def extended(table: Table, items: Ints, lengths: list[int], vocabulary: Vocabulary) -> Table:
    """The table with more baskets, given end to end. The old table must not be used again."""
    slots, purchases, starts, slot_count, baskets = table
    slots = with_room(slots, slot_count + len(items))
    purchases = with_room(purchases, starts.item(baskets) + len(items))
    starts = with_room(starts, baskets + len(lengths) + 1)
    roomy = Table(slots, purchases, starts, slot_count, baskets)
    slot_count = _APPEND.call(roomy, items, np.array(lengths, np.int32), vocabulary.scratch)
    return Table(slots, purchases, starts, slot_count, baskets + len(lengths))


def without(table: Table, basket: int, vocabulary: Vocabulary) -> Table:
    """A new table that lacks the basket at this index."""
    starts = table.starts[: table.basket_count + 1]
    items = table.slots["item"][table.purchases["slot"][: starts[-1]]]
    items = np.delete(items, slice(starts[basket], starts[basket + 1]))
    return extended(EMPTY, items, np.delete(np.diff(starts), basket).tolist(), vocabulary)
