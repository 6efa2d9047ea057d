"""The events of a log of actions, in which items enter and leave carts before some are bought.

Rows keep their own times. The purchases of one order become one close that lists them, so what was
left in the cart is not learned.
"""

from collections.abc import Iterator
from itertools import chain, groupby

from nextevent.events import ADDED, CLOSED, REMOVED, Event, Original
from nextevent.formats.scratch import Scratch
from nextevent.formats.tables.layouts.layout import ItemTable


def has_carts(table: ItemTable, scratch: Scratch) -> bool:
    """A log of purchases alone is an ordinary table."""
    query = "FROM purchases WHERE action IN ('add', 'remove') LIMIT 1"
    return "action" in table.columns.at and bool(scratch.run(query))


def log_events(table: ItemTable, scratch: Scratch) -> Iterator[tuple[Event, Original]]:
    # Where only purchases have an id, it is the order's, and each subject has one cart.
    ((has_ids, has_purchases),) = scratch.run("""SELECT
        bool_and(has_basket) FILTER (action <> 'purchase'), bool_or(action = 'purchase')
        FROM purchases""")
    rows = chain.from_iterable(
        scratch.stream("""
            SELECT action, subject, basket, item, moment, row FROM (
                SELECT *, action = 'purchase' AS is_bought,
                    CASE WHEN is_bought THEN max(time) OVER same ELSE time END AS moment,
                    CASE WHEN is_bought THEN max(row) OVER same ELSE row END AS place
                FROM purchases WINDOW same AS (PARTITION BY subject, basket, action)
            ) ORDER BY moment, place, row""")
    )
    for (action, subject, basket), group in groupby(rows, key=lambda row: row[:3]):
        cart = basket if has_ids or not has_purchases else None
        lines = [row[3:] for row in group]
        if action == "purchase":
            items = tuple(item for item, _, _ in lines)
            _, time, number = lines[-1]
            close = Event(CLOSED, subject, cart, time=time, items=items)
            yield close, table.sheet.original(number, (subject, basket, *items))
            continue
        for item, time, number in lines:
            event = Event(ADDED if action == "add" else REMOVED, subject, cart, item, time)
            yield event, table.sheet.original(number, (subject, basket, item))
    if not has_purchases:  # The carts are then all that there is to learn.
        query = """SELECT subject, basket, max(time) AS moment, max(row) AS place FROM purchases
            GROUP BY ALL ORDER BY moment, place"""
        for subject, basket, time, number in chain.from_iterable(scratch.stream(query)):
            close = Event(CLOSED, subject, basket, time=time)
            yield close, table.sheet.original(number, (subject, basket))
