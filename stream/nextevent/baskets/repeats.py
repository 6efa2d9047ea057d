"""The count updates for `REPEATS` and `PROMPT_REPEATS`, which depend on a whole history.

A new last basket adds only its own repeats. Any other change can make a later purchase the first of
its item, or bring two baskets side by side, so it sends the difference between before and after.
"""

from collections import Counter
from collections.abc import Iterator

from nextevent.baskets.history import ClosedBasket, History
from nextevent.baskets.statistics import PROMPT_REPEATS, REPEATS
from nextevent.core.population.updates import ADD, SUBTRACT, CountUpdate
from nextevent.kernels.arrays import NOTHING

REPEAT_SUMS = REPEATS.bit | PROMPT_REPEATS.bit
_ITEMS_AT_ONCE = 1000

Repeats = dict[int, Counter[str]]
"""By the bit of each sum: what a history adds to it, for each item."""
NO_REPEATS: Repeats = {REPEATS.bit: Counter(), PROMPT_REPEATS.bit: Counter()}


def repeats_of(history: History, basket: ClosedBasket, sign: int) -> list[CountUpdate]:
    """For one of the history's baskets, which is entering the population or leaving it."""
    index = history.index
    place = history.place_of(basket)
    if not place:
        return []
    start_before, start, end = index.starts[place - 1 : place + 2].tolist()
    prompt = []
    later = []
    for item, previous in zip(
        basket.items, index.purchases["previous"][start:end].tolist(), strict=True
    ):
        if previous >= start_before:
            prompt.append(item)
        elif previous != NOTHING:
            later.append(item)
    return [*_updates(prompt, sign, REPEAT_SUMS), *_updates(later, sign, REPEATS.bit)]


def repeats_in(history: History) -> Repeats:
    repeats: Counter[str] = Counter()
    prompt_repeats: Counter[str] = Counter()
    bought: set[str] = set()
    before: tuple[str, ...] = ()
    for basket in history:
        if basket.in_population:
            repeats.update(bought.intersection(basket.items))
            prompt_repeats.update(set(before).intersection(basket.items))
        bought.update(basket.items)
        before = basket.items
    return {REPEATS.bit: repeats, PROMPT_REPEATS.bit: prompt_repeats}


def repeats_lost_with_oldest(oldest: ClosedBasket, rest: History) -> list[CountUpdate]:
    """Once a history is full this happens at every close, so it reads no more than it must."""
    unmatched = set(oldest.items)
    updates: list[CountUpdate] = []
    statistics = REPEAT_SUMS
    for basket in rest:
        if not unmatched.isdisjoint(basket.items):
            firsts = [item for item in basket.items if item in unmatched]
            unmatched.difference_update(firsts)
            if basket.in_population:
                updates += _updates(firsts, SUBTRACT, statistics)
        if not unmatched:
            break
        statistics = REPEATS.bit
    return updates


def changes_between(before: Repeats, after: Repeats) -> Iterator[CountUpdate]:
    for bit in before:
        yield from _updates(sorted((before[bit] - after[bit]).elements()), SUBTRACT, bit)
        yield from _updates(sorted((after[bit] - before[bit]).elements()), ADD, bit)


def _updates(items: list[str], sign: int, statistics: int) -> Iterator[CountUpdate]:
    """An item is named once for each repeat."""
    for start in range(0, len(items), _ITEMS_AT_ONCE):
        some = tuple(items[start : start + _ITEMS_AT_ONCE])
        yield CountUpdate(some, sign, lefts=len(some), statistics=statistics)
