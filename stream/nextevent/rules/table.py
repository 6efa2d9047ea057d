"""A subject's support table: its closed baskets, in order, as small local integers.

No pair is stored. Each purchase links to the previous one of the same item, so #(a and b) for
every b is one pass over the baskets that hold a, and learning a basket costs its length.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nextevent.kernels.arrays import NOTHING, Ints, Rows, with_room
from nextevent.kernels.jit import Pinned, kernel, part
from nextevent.kernels.vocabulary import Vocabulary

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


@part
def _append(table: Table, items: Ints, basket: int, slot_count: int, slot_of: Ints) -> int:
    """Link in the basket of this index. Returns the new number of slots."""
    slots, start = table.slots, table.starts[basket]
    table.starts[basket + 1] = start + len(items)
    for offset, item in enumerate(items):
        slot = find(slots, slot_count, slot_of, item)
        if slot == NOTHING:
            slot = slot_of[item] = slot_count
            slots[slot].item, slots[slot].count, slots[slot].latest = item, 0, NOTHING
            slot_count += 1
        purchase = table.purchases[start + offset]
        purchase.slot, purchase.basket, purchase.previous = slot, basket, slots[slot].latest
        slots[slot].latest = start + offset
        slots[slot].count += 1
    return slot_count


@kernel
def _append_all(table: Table, items: Ints, lengths: Ints, slot_of: Ints) -> int:
    """With no `lengths`, the items are one basket. Returns the slots, or NOTHING if it is full."""
    baskets, slot_count, start = max(1, len(lengths)), table.slot_count, 0
    if (
        slot_count + len(items) > len(table.slots)
        or table.starts[table.basket_count] + len(items) > len(table.purchases)
        or table.basket_count + baskets >= len(table.starts)
    ):
        return NOTHING
    _index_items(table.slots, slot_count, slot_of)
    for number in range(baskets):
        end = start + lengths[number] if len(lengths) else len(items)
        basket = table.basket_count + number
        slot_count, start = _append(table, items[start:end], basket, slot_count, slot_of), end
    return slot_count


_APPEND_ALL = Pinned(_append_all)
_ONE_BASKET: Ints = np.zeros(0, np.int32)
EMPTY = Table(np.zeros(0, SLOT), np.zeros(0, PURCHASE), np.zeros(1, np.int32), 0, 0)


def extended(
    table: Table, items: Ints, vocabulary: Vocabulary, lengths: Ints = _ONE_BASKET
) -> Table:
    """The table with one more basket, or several end to end. The old one must not be used again."""
    slots, purchases, starts, slot_count, baskets = table
    added = len(lengths) or 1
    while (new_count := _APPEND_ALL.call(table, items, lengths, vocabulary.scratch)) == NOTHING:
        slots = with_room(slots, slot_count + len(items))
        purchases = with_room(purchases, starts.item(baskets) + len(items))
        starts = with_room(starts, baskets + added + 1)
        table = Table(slots, purchases, starts, slot_count, baskets)
    return tuple.__new__(Table, (slots, purchases, starts, new_count, baskets + added))


def table_of(items: Ints, lengths: Sequence[int] | Ints, vocabulary: Vocabulary) -> Table:
    """Of baskets given end to end."""
    return (
        extended(EMPTY, items, vocabulary, np.array(lengths, np.int32)) if len(lengths) else EMPTY
    )


def without(table: Table, basket: int, vocabulary: Vocabulary) -> Table:
    """A new table that lacks the basket at this index."""
    starts = table.starts[: table.basket_count + 1]
    items = table.slots["item"][table.purchases["slot"][: starts[-1]]]
    items = np.delete(items, slice(starts[basket], starts[basket + 1]))
    return table_of(items, np.delete(np.diff(starts), basket), vocabulary)
