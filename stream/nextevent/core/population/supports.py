"""What an update adds for single items: their supports, and the size of the population.

It also keeps each item's *mentions*: a sum that is back at zero exactly when everything that named
the item here has been subtracted again. That tells a shard when it may forget the name of an item
whose own row is elsewhere.
"""

from nextevent.core.population.statistic import SUPPORTS
from nextevent.core.population.update_log import NO_ROW_HERE, LogArrays
from nextevent.core.population.view import Popularity, find_popular
from nextevent.kernels.arrays import Longs, Record
from nextevent.kernels.jit import compiled, kernel
from nextevent.kernels.references import reference
from nextevent.kernels.texts import SortKeys
from nextevent.kernels.top_counts import demote, promote

_FEW = 1024


@compiled
def _bits_in(mask: int) -> int:
    count = 0
    while mask:
        count += mask & 1
        mask >>= 1
    return count


@compiled
def _count_mentions(
    log: LogArrays, update: Record, sign: int, mentions: Longs, finding: int
) -> None:
    """Blocks are subtracted in other shapes than they were added in, so theirs go by pairs."""
    first_right = update.start + update.lefts
    weight = _bits_in(update.statistics & (~SUPPORTS if update.lefts else finding))
    weight *= _bits_in(update.lanes)
    if update.lefts:
        own_lefts = 0
        for entry in range(update.start, first_right):
            own_lefts += log.previous[entry] != NO_ROW_HERE
        weight *= own_lefts
    for entry in range(first_right, update.start + update.length):
        mentions[log.items[entry]] += sign * weight


@compiled
def _count_supports(
    log: LogArrays,
    update: Record,
    sign: int,
    popularity: Popularity,
    keys: SortKeys,
    is_stale: bool,
) -> bool:
    """`is_stale` if the most popular items must be found afresh. Returns whether they now must."""
    sizes = popularity.sizes[0]
    for entry in range(update.start, update.start + update.length):
        if log.previous[entry] == NO_ROW_HERE:
            continue
        item = log.items[entry]
        old = popularity.support[item]
        popularity.support[item] += sign
        if sign > 0 and not is_stale:
            sizes.popular = promote(popularity.popular, sizes.popular, item, old, old + 1, keys)
        elif not is_stale:
            is_stale = demote(popularity.popular, sizes.popular, item, old - 1, keys)
        # Only the partition with the first item counts the basket, so their totals add up.
        if entry == update.start and not update.lefts:
            sizes.baskets += sign
    return is_stale


@kernel
def count_items(
    whole_log: LogArrays,
    first: int,
    last: int,
    direction: int,
    whole_popularity: Popularity,
    mentions: Longs,
    finding: int,
    sort_keys: SortKeys,
) -> None:
    """Apply these updates of the log or, with a `direction` of -1, undo them.

    `finding` is a mask of the statistics that find pairs in a whole basket.
    """
    log = reference(whole_log)
    popularity = reference(whole_popularity)
    keys = reference(sort_keys)
    # For many updates, one pass over all items is cheaper than keeping the popular ones in order.
    is_stale = (last - first) * len(popularity.popular) > len(popularity.support) + _FEW
    for update in log.updates[first:last]:
        sign = direction * update.sign
        _count_mentions(log, update, sign, mentions, finding)
        is_whole = update.lefts == 0
        counts_supports = is_whole or update.lefts == update.length
        if update.statistics & SUPPORTS and counts_supports:
            is_stale = _count_supports(log, update, sign, popularity, keys, is_stale)
    if is_stale:
        find_popular(popularity, keys)
