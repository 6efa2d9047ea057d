"""Tables with a column of actions, such as "view", "add_to_cart" and "purchase".

Each row has its own time. An order's purchases become one close that lists them, so what was left
in the cart is not learned. Views and dismissals are set aside while the baskets are found, and
then go between their events.
"""

from itertools import chain, groupby
from typing import Any

from nextevent.baskets.events import ShopEvent
from nextevent.core.events import ADDED, CLOSED, DISMISSED, REMOVED, VIEWED
from nextevent.io.scratch import literal
from nextevent.io.tables.actions import action_of, names_actions
from nextevent.io.tables.columns import listed
from nextevent.io.tables.events import RowEvents, fields_reader
from nextevent.io.tables.layouts.layout import ItemTable

_MOST_ACTIONS = 1000
SIGNALS = {"view": VIEWED, "dismiss": DISMISSED}
"""By action: the events that are about an item, and change no basket."""


def action_sql(table: ItemTable) -> str:
    """What each row of `raw` does: an `Action`."""
    if (at := table.columns.at.get("action")) is None:
        for at, heading in enumerate(table.header):
            if at not in table.columns.at.values() and names_actions(heading):
                table.sheet.tell(f"every row is taken as a purchase, whatever {heading!r} says")
        return "'purchase'"
    query = f"SELECT DISTINCT c{at} FROM raw WHERE c{at} NOT NULL ORDER BY 1 LIMIT {_MOST_ACTIONS}"
    known = {text: action_of(text) for (text,) in table.run(query)}
    if {"purchase", "add"}.isdisjoint(known.values()):
        table.sheet.tell(f"no action is a purchase, so {listed(list(known))} are all taken as such")
        known = {text: each for text, each in known.items() if each not in (None, "look", *SIGNALS)}
        otherwise = "purchase"
    else:
        if unknown := [text for text, each in known.items() if not each]:
            table.sheet.tell(f"the actions {listed(unknown)} are not known, and are skipped")
        otherwise = "look"
    cases = "".join(f"WHEN c{at} = {literal(t)} THEN '{a}' " for t, a in known.items() if a)
    return f"CASE {cases} WHEN c{at} IS NULL THEN 'purchase' ELSE '{otherwise}' END"


def log_events(table: ItemTable) -> RowEvents:
    """In time order. An order's purchases count as of the last of them."""
    # Where only purchases have an id, it is the order's, and each subject has one cart.
    ((has_ids, has_purchases, has_orders),) = table.run("""SELECT
        bool_and(has_basket) FILTER (action <> 'purchase'), bool_or(action = 'purchase'),
        bool_and(has_basket) FILTER (action = 'purchase')
        FROM sound""")
    fields, read_fields = fields_reader(table)
    rows = table.stream(f"""
        SELECT action, subject, basket, item, moment, row{fields} FROM (
            SELECT *, action = 'purchase' AS is_bought,
                CASE WHEN is_bought THEN max(time) OVER same ELSE time END AS moment,
                CASE WHEN is_bought THEN max(row) OVER same ELSE row END AS place,
                coalesce(moment, last_value(time IGNORE NULLS) OVER (ORDER BY row), 0) AS near
            FROM sound WINDOW same AS (PARTITION BY subject, basket, action)
        ) ORDER BY near, place, row""")
    for (action, subject, basket), group in groupby(rows, key=lambda row: row[:3]):
        cart = basket if has_ids or not has_purchases else None
        lines: list[Any] = [(*each[3:6], read_fields(each[6:])) for each in group]
        if action == "purchase":
            items, (*_, time), (*_, row), owns = zip(*lines, strict=True)
            amounts = [own["quantity"] for own in owns]
            bought = tuple(each or 1.0 for each in amounts) if any(amounts) else None
            sale = {"items": items, "quantities": bought, "store": owns[-1]["store"]}
            # With no id of its own, an order that is in two exports would be learned twice.
            order = f"order:{basket}" if has_orders and cart is None else None
            yield ShopEvent(CLOSED, subject, cart, time=time, id=order, **sale), row
            continue
        for item, time, row, own in lines:
            event_type = ADDED if action == "add" else REMOVED
            yield ShopEvent(event_type, subject, cart, item, time, **own), row
    if not has_purchases:  # The carts are then all that there is to learn.
        query = """SELECT subject, basket, max(time) AS moment, max(row) AS place FROM sound
            GROUP BY ALL ORDER BY moment, place"""
        for subject, basket, time, row in table.stream(query):
            yield ShopEvent(CLOSED, subject, basket, time=time), row


def with_signals(table: ItemTable, events: RowEvents) -> RowEvents:
    """Each view or dismissal comes before the first event that is later, by time and then row."""
    rows = table.stream("""
        SELECT coalesce(time, last_value(time IGNORE NULLS) OVER (ORDER BY row), 0) AS near,
            row, action, subject, item, time
        FROM checked QUALIFY fault = 'signal' ORDER BY near, row""")
    signals = (
        ((near, row), ShopEvent(SIGNALS[action], subject, item=item, time=time))
        for near, row, action, subject, item, time in rows
    )
    waiting = next(signals, None)
    for event, row in events:
        while waiting and waiting[0] < (event.time or 0, row):
            yield waiting[1], waiting[0][1]
            waiting = next(signals, None)
        yield event, row
    for (_, row), signal in chain([waiting], signals) if waiting else ():
        yield signal, row
