"""The items' sums on disk, in pages by stored number.

A page holds the sums as they stood when it was written, and says which of the journal's pages came
after. Loading applies those again, in the same order, so even the rounding is as it was.
"""

import numpy as np
from msgspec import Struct

from nextevent.core.population.counts import PairCounts
from nextevent.core.population.item_sums import PackedSums, SumTotals
from nextevent.kernels.arrays import Ints
from nextevent.state.codec import Codec, Writes, key_number, numbered_key
from nextevent.state.item_names import PER_PAGE, ItemNames
from nextevent.state.store import Store

PREFIX = b"qv"


class _Page(Struct, array_like=True, gc=False):
    next_page: int
    """The first page of the journal that it does not cover."""
    items: int
    sums: PackedSums


_PAGE = Codec(_Page)


def write_sums(
    counts: PairCounts, names: ItemNames, items: Ints, next_page: int, writes: Writes
) -> None:
    """Write the pages that hold these items. Every update so far must be before `next_page`."""
    sums = counts.view.item_sums
    for page in set((names.stored_as[items] // PER_PAGE).tolist()):
        numbers = np.arange(page * PER_PAGE, min(names.count, (page + 1) * PER_PAGE))
        held = names.item_of[numbers]
        values = sums.arrays.of[held] * (names.stored_as[held] == numbers)[:, None]
        stored = _PAGE.encode(_Page(next_page, len(held), sums.pack(values)))
        writes[numbered_key(PREFIX, page)] = stored


def load_sums(store: Store, counts: PairCounts, names: ItemNames, totals: SumTotals) -> None:
    """The journal must be in the log already."""
    sums = counts.view.item_sums
    sums.start_using()
    sums.set_totals([totals])
    sums.arrays.of.fill(0)
    from_page = np.zeros(len(sums.arrays.of), np.int64)
    for key, value in store.scan(PREFIX):
        page = _PAGE.decode(value)
        first = key_number(key) * PER_PAGE
        held = names.item_of[first : first + page.items]
        sums.unpack(page.sums, held)
        from_page[held] = page.next_page
    sums.count(counts.log.arrays, 0, counts.log.update_count, from_page)
    sums.set_totals([totals])
