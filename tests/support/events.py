"""Events for tests: by hand, by Hypothesis, and by a seeded shop."""

import json
import random
from datetime import UTC, datetime

from hypothesis import strategies as st

from nextevent.baskets.events import ShopEvent
from nextevent.core.arrival import as_live, wall_clock
from nextevent.core.decoding import EventDecoder
from nextevent.core.events import Batch, epoch_milliseconds
from nextevent.settings import Settings

MINUTE = 60_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR
START = 1_609_459_200_000
"""The first moment of 2021. A much smaller number could be read as seconds."""


def at(text):
    """A UTC date or time, in milliseconds."""
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp() * 1000)


def event(kind, subject="ann", basket=None, **fields):
    """`time` is in milliseconds. One that could be taken for seconds is written out."""
    if type(time := fields.get("time")) is int and epoch_milliseconds(time) != time:
        fields["time"] = datetime.fromtimestamp(time / 1000, UTC).isoformat()
    return {"type": kind, "subject": subject, **({"basket": basket} if basket else {}), **fields}


def add(item, basket="b", subject="ann", **fields):
    return event("item-added", subject, basket, item=item, **fields)


def close(basket="b", subject="ann", **fields):
    return event("basket-closed", subject, basket, **fields)


def batch(events, is_live=True, event_class=ShopEvent):
    """As if they had just been posted, or else were read from a file."""
    decode = EventDecoder(Settings().records, event_class).decode
    decoded = [decode(json.dumps(each).encode()) for each in events]
    return Batch.of([as_live(each, wall_clock()) for each in decoded] if is_live else decoded)


def shop_for(items, basket="b", subject="ann", **fields):
    return [*(add(i, basket, subject, **fields) for i in items), close(basket, subject, **fields)]


# Names whose order differs by bytes, code points and case, and names that JSON must escape.
ITEMS = ["a", "ab", "B", "é", "\U0001f951", "\uff5e", 'q"\\\n']
_KINDS = (
    ["item-added"] * 14
    + ["basket-closed"] * 7
    + ["item-removed"] * 3
    + ["basket-abandoned", "basket-retracted", "basket-retracted"]
)


def random_events(seed, count, subjects=("ann", "bob"), items=ITEMS, erasures=0.01, days=60):
    """Every kind of event, with repeats, late events and several open baskets.

    The dates start again after `days`. By default none is so far ahead as to count as stray.
    """
    draw = random.Random(seed)
    subject, basket, events = subjects[0], None, []
    for index in range(count):
        if draw.random() < 0.2:
            subject = draw.choice(subjects)
        if draw.random() < 0.3:
            basket = draw.choice(
                [None, *(f"b{max(0, index // 6 - back)}" for back in (0, 0, 0, 1, 4))]
            )
        kind = "subject-erased" if draw.random() < erasures else draw.choice(_KINDS)
        made = event(kind, subject, basket)
        if kind.startswith("item"):
            made["item"] = draw.choice(items)
            if draw.random() < 0.2:
                made["quantity"] = draw.choice([1, 2, 0.5])
        if kind == "basket-closed" and draw.random() < 0.4:
            made["items"] = draw.choices(items, k=draw.randrange(6))
        if draw.random() < 0.3:
            made["id"] = f"e{index - draw.choice([0, 0, 0, 1, 2, 9])}"
        if draw.random() < 0.5:
            made["time"] = START + (index // 3 % days - draw.choice([0, 0, 0, 20])) * DAY
        events.append(made)
    return events


event_mixes = st.builds(random_events, st.integers(0, 2**32), st.integers(1, 160))
