"""What the population stores of single items, in pages by stored number. All is read at the start.

The supports and mentions are stored as they stood before the updates that the journal still holds.

The sums cannot be taken back like that, because they round. So a page holds them as they stood when
it was written, and says which of the journal's pages came after. Loading applies those again, in
the same order, so even the rounding is as it was.
"""

from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from nextevent.core.population.counts import PairCounts
from nextevent.core.population.item_sums import PackedSums, SumTotals
from nextevent.kernels.arrays import Ints
from nextevent.state.codec import Codec, Writes, key_number, numbered_key
from nextevent.state.item_names import PER_PAGE, ItemNames

SUPPORTS = b"qs"
SUMS = b"qv"

Stored = Iterable[tuple[bytes, bytes]]


class _Supports(Struct, array_like=True, gc=False):
    supports: bytes
    mentions: bytes
    """Little-endian integers, of 32 and of 64 bits."""


class _Sums(Struct, array_like=True, gc=False):
    next_page: int
    """The first page of the journal that it does not cover."""
    items: int
    sums: PackedSums


_SUPPORTS = Codec(_Supports)
_SUMS = Codec(_Sums)


def write_pages(
    counts: PairCounts, names: ItemNames, items: Ints, next_page: int, writes: Writes
) -> None:
    """Write the pages that hold these items. Every update so far must be before `next_page`."""
    supports, mentions = counts.before_log()
    sums = counts.view.item_sums
    for page, held, is_named in names.pages_with(names.stored_as[items]):
        stored = _Supports(
            (supports[held] * is_named).astype("<i4").tobytes(),
            (mentions[held] * is_named).astype("<i8").tobytes(),
        )
        writes[numbered_key(SUPPORTS, page)] = _SUPPORTS.encode(stored)
        if sums.is_in_use:
            packed = sums.pack(sums.arrays.of[held] * is_named[:, None])
            writes[numbered_key(SUMS, page)] = _SUMS.encode(_Sums(next_page, len(held), packed))


def load_supports(stored: Stored, counts: PairCounts, names: ItemNames) -> None:
    """Add them to what the journal's updates have counted."""
    for key, value in stored:
        page = _SUPPORTS.decode(value)
        supports = np.frombuffer(page.supports, "<i4")
        held = names.item_of[key_number(key) * PER_PAGE : names.count][: len(supports)]
        counts.view.popularity.support[held] += supports
        counts.mentions[held] += np.frombuffer(page.mentions, "<i8")


def load_sums(stored: Stored, counts: PairCounts, names: ItemNames, totals: SumTotals) -> None:
    """The journal must be in the log already."""
    sums = counts.view.item_sums
    sums.set_totals([totals])
    sums.arrays.of.fill(0)
    from_page = np.zeros(len(sums.arrays.of), np.int64)
    for key, value in stored:
        page = _SUMS.decode(value)
        held = names.item_of[key_number(key) * PER_PAGE :][: page.items]
        sums.unpack(page.sums, held)
        from_page[held] = page.next_page
    sums.count(counts.log.arrays, 0, counts.log.update_count, from_page)
    sums.set_totals([totals])
