"""Splits events into a past to learn from, and one basket of each shopper to be foretold.

A shopper's past ends where that basket begins. One with no earlier basket is not tested.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from typing import NamedTuple

import msgspec

from nextevent.arguments import plain, time_in
from nextevent.core.events import (
    ABANDONED,
    ADDED,
    CLOSED,
    ERASED,
    REMOVED,
    RETRACTED,
    Batch,
    Event,
    Refusal,
    epoch_milliseconds,
)
from nextevent.errors import InputError

LAST = "last"


class Test(NamedTuple):
    subject: str
    time: int | None
    items: frozenset[str]
    bought: Counter[str]
    """By item: in how many of the shopper's earlier baskets it was, the latest bought first."""


class Split(NamedTuple):
    past: list[Event]
    tests: list[Test]
    sales: Counter[str]
    """By item: in how many baskets of the past it was."""


class _Basket(NamedTuple):
    start: int
    """The index of its first event."""
    time: int | None
    items: dict[str, None]
    id: str | None


def split_of(batches: Sequence[Batch], holdout: str | date, tell: Callable[[str], None]) -> Split:
    """Raises InputError if no shopper can be tested."""
    since = None if isinstance(holdout, str) and holdout == LAST else _time_of(holdout)
    decoded = [each for batch in batches for each in batch.events]
    if refusals := [each for each in decoded if isinstance(each, Refusal)]:
        tell(f"{len(refusals):,} rows were left out. The first: {refusals[0].detail}")
    events = [each for each in decoded if isinstance(each, Event)]
    tests = []
    ends: dict[str, int] = {}
    sales: Counter[str] = Counter()
    for subject, baskets in _baskets_in(events).items():
        learned = max(1, len(baskets) - 1) if since is None else _count_before(baskets, since)
        bought = Counter(item for each in reversed(baskets[:learned]) for item in each.items)
        sales.update(bought)
        for held in baskets[learned : learned + 1]:
            ends[subject] = held.start
            if learned:
                tests.append(Test(subject, held.time, frozenset(held.items), bought))
    if not tests:
        need = "two orders" if since is None else f"an order before {holdout} and one from then on"
        raise InputError(f"No shopper has {need}, so there is nothing to test. Check the columns.")
    past = [each for at, each in enumerate(events) if at < ends.get(each.subject, len(events))]
    return Split(past, tests, sales)


def _time_of(holdout: object) -> int:
    try:
        return epoch_milliseconds(msgspec.convert(plain(time_in(holdout)), datetime))
    except msgspec.ValidationError:
        raise InputError(f'`holdout` cannot be {holdout!r}. Give "last" or a date.') from None


def _count_before(baskets: list[_Basket], since: int) -> int:
    times = [basket.time for basket in baskets if basket.time is not None]
    if len(times) < len(baskets):
        raise InputError(
            'Some orders have no time. Name its column with time=, or hold out "last".'
        )
    return next((count for count, time in enumerate(times) if time >= since), len(times))


def _baskets_in(events: Iterable[Event]) -> dict[str, list[_Basket]]:
    """By subject: those that were bought and kept, in the order of their beginnings."""
    carts: dict[tuple[str, str | None], _Basket] = {}
    closed: dict[str, list[_Basket]] = defaultdict(list)
    for index, event in enumerate(events):
        key = event.subject, event.basket
        if event.type == ADDED:
            cart = carts.setdefault(key, _Basket(index, event.time, {}, event.basket))
            cart.items.update(dict.fromkeys(event.items or [event.item or ""]))
        elif event.type == REMOVED and key in carts:
            carts[key].items.pop(event.item or "", None)
        elif event.type == ABANDONED:
            carts.pop(key, None)
        elif event.type == RETRACTED:
            own = closed[event.subject]
            own[:] = [each for each in own if each.id != event.basket] if event.basket else own[:-1]
        elif event.type == ERASED:
            closed.pop(event.subject, None)
        elif event.type == CLOSED:
            basket = carts.pop(key, _Basket(index, event.time, {}, event.basket))
            if event.items is not None:
                basket = basket._replace(items=dict.fromkeys(event.items))
            if basket.items:
                closed[event.subject].append(basket)
    return {subject: sorted(own, key=lambda each: each.start) for subject, own in closed.items()}
