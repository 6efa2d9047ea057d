"""The events of a table: its baskets in time order, each whole, and then closed.

Refused rows come first. Baskets of the same time keep the order of their first rows, so a file
always gives the same events. In a log of actions or a clinical table each row has its own time, and
the latter's ordering is left to chronology.py.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, groupby, islice, pairwise
from operator import itemgetter
from pathlib import Path

from nextevent.core.decoding import EventDecoder
from nextevent.core.domain import domain_of
from nextevent.core.events import ADDED, CLOSED, REMOVED, Batch, Event, EventType, Original
from nextevent.io.batching import BATCH_EVENTS, batched
from nextevent.io.catalogue import read_catalogue
from nextevent.io.tables.cleaning import bad_rows, load
from nextevent.io.tables.layouts.layout import ItemTable
from nextevent.io.tables.numbers import quantity_in
from nextevent.io.tables.plausibility import check_baskets, gather_baskets
from nextevent.io.tables.values import is_ascending

# The most items in one event. See `Event`: such a bundle costs far less than its single adds.
_BUNDLE = 100
_SAMPLED_BASKETS = 1000
_LINES = "purchases JOIN baskets USING (subject, basket)"
_AS_LISTED = "try_cast(position AS DOUBLE), row"

_Numbered = Iterator[tuple[Event, int]]
"""Events, each with the number of its row."""


def read_table(
    table: ItemTable, report: Callable[[float], None], concepts: Path | None
) -> Iterator[Batch]:
    """`report` takes the share that is done. `concepts` has the names for an OMOP table."""
    sheet = table.sheet
    settings, profile, *_ = sheet.reading
    sheet.tell("; ".join((table.description, *sheet.notes)))
    load(table)
    too_large = EventDecoder(settings.records).too_large
    overlong = ((too_large(original.length), original) for original in sheet.overlong)
    yield from batched(chain(overlong, bad_rows(table)))
    mark = settings.files.decimal or ("point" if sheet.separator == "," else None)
    carts = "FROM purchases WHERE action IN ('add', 'remove') LIMIT 1"
    if profile.merges_files:
        names: dict[str, str | None] = {}
        if concepts and table.columns.is_omop:
            table.sheet.tell(f"taking names from {concepts.name}")
            used = {item for (item,) in table.run("SELECT DISTINCT item FROM purchases")}
            names = {i: each.name for i, each in read_catalogue(concepts, settings, used).items()}
        events = _row_events(table, names, settings.subjects.is_timeline)
    elif "action" in table.columns.at and table.run(carts):
        events = _log_events(table, mark)
    else:  # A log of purchases alone is an ordinary table too.
        gather_baskets(table)
        check_baskets(table)
        if not settings.files.shuffle and _has_fixed_order(table):
            sheet.tell(
                "most baskets list their items in a fixed order, which flatters "
                "any accuracy that depends on order. Pass --shuffle for a fair figure."
            )
        events = _basket_events(table, settings.files.shuffle, mark, report)
    held: list[tuple[Event, int]] = []
    size = 0
    for event, row in events:
        held.append((event, row))
        if (size := size + len(event.items or "1")) >= BATCH_EVENTS:
            yield Batch([each for each, _ in held], partial(_original, table, held))
            held, size = [], 0
    if held:
        yield Batch([each for each, _ in held], partial(_original, table, held))


def _event_class(table: ItemTable) -> Callable[..., Event]:
    return domain_of(table.sheet.reading.settings.subjects).event


def _original(table: ItemTable, held: list[tuple[Event, int]], index: int) -> Original:
    event, row = held[index]
    items = event.items or [event.item or ""]
    return table.sheet.original(row, (event.subject, event.basket or "", *items))


def _basket_events(
    table: ItemTable, shuffle: bool, mark: str | None, report: Callable[[float], None]
) -> _Numbered:
    """Two sorted streams, because collecting items into lists would not spill to disk."""
    event = _event_class(table)
    ((total,),) = table.run("SELECT count(*) FROM baskets")
    within = "md5(basket || item)" if shuffle else _AS_LISTED
    lines = table.stream(f"SELECT item, quantity FROM {_LINES} ORDER BY place, {within}")
    query = "SELECT subject, basket, opened, first, size FROM baskets ORDER BY place"
    for done, (subject, basket, time, row, size) in enumerate(table.stream(query), 1):
        if not done % 64:
            report(done / total)
        # A bundle has one quantity for all its items.
        for written, alike in groupby(islice(lines, size), key=itemgetter(1)):
            quantity = quantity_in(written, mark)
            while items := tuple(map(itemgetter(0), islice(alike, _BUNDLE))):
                yield event(ADDED, subject, basket, time=time, quantity=quantity, items=items), row
        yield event(CLOSED, subject, basket, time=time), row


def _log_events(table: ItemTable, mark: str | None) -> _Numbered:
    """An order's purchases become one close that lists them, so what was left is not learned."""
    event = _event_class(table)
    # Where only purchases have an id, it is the order's, and each subject has one cart.
    ((has_ids, has_purchases),) = table.run("""SELECT
        bool_and(has_basket) FILTER (action <> 'purchase'), bool_or(action = 'purchase')
        FROM purchases""")
    rows = table.stream("""
        SELECT action, subject, basket, item, quantity, moment, row FROM (
            SELECT *, action = 'purchase' AS is_bought,
                CASE WHEN is_bought THEN max(time) OVER same ELSE time END AS moment,
                CASE WHEN is_bought THEN max(row) OVER same ELSE row END AS place,
                coalesce(moment, last_value(time IGNORE NULLS) OVER (ORDER BY row), 0) AS near
            FROM purchases WINDOW same AS (PARTITION BY subject, basket, action)
        ) ORDER BY near, place, row""")
    for (action, subject, basket), group in groupby(rows, key=lambda row: row[:3]):
        cart = basket if has_ids or not has_purchases else None
        lines = [(item, quantity_in(n, mark), time, row) for *_, item, n, time, row in group]
        if action == "purchase":
            items, amounts, (*_, time), (*_, row) = zip(*lines, strict=True)
            bought = tuple(each or 1.0 for each in amounts) if any(amounts) else None
            yield event(CLOSED, subject, cart, time=time, items=items, quantities=bought), row
            continue
        for item, quantity, time, row in lines:
            type_: EventType = ADDED if action == "add" else REMOVED
            yield event(type_, subject, cart, item, time, quantity=quantity), row
    if not has_purchases:  # The carts are then all that there is to learn.
        query = """SELECT subject, basket, max(time) AS moment, max(row) AS place FROM purchases
            GROUP BY ALL ORDER BY moment, place"""
        for subject, basket, time, row in table.stream(query):
            yield event(CLOSED, subject, basket, time=time), row


def _row_events(table: ItemTable, names: dict[str, str | None], is_timeline: bool) -> _Numbered:
    """Each row with its own time, to be put in order with those of the other files."""
    event = _event_class(table)
    # In a visit, a row without a time takes the visit's. On a timeline there is no such row.
    own = "time" if is_timeline else "coalesce(time, min(time) OVER (PARTITION BY subject, basket))"
    query = f"""SELECT '{ADDED}', subject, basket, item, {own}, left(name, 1000),
        lower(left(category, 1000)), row FROM purchases"""
    if not is_timeline:
        query += f""" UNION ALL SELECT '{CLOSED}', subject, basket, NULL, min(time), NULL, NULL,
            max(row) FROM purchases GROUP BY subject, basket"""
    query += " ORDER BY row, 1 DESC"
    for type_, subject, basket, item, time, name, group, row in table.stream(query):
        name = name or names.get(item)
        yield event(type_, subject, basket, item, time, name=name, category=group), row


def _has_fixed_order(table: ItemTable) -> bool:
    """Whether the first baskets are sorted by name or number, or by anything else."""
    query = f"""SELECT list(item ORDER BY {_AS_LISTED}) FROM {_LINES}
        WHERE place <= {_SAMPLED_BASKETS} AND size <= {_SAMPLED_BASKETS} GROUP BY place"""
    long = [items for (items,) in table.run(query) if len(set(items)) > 2]
    by_name = sum(items == sorted(items) or is_ascending(items) for items in long)
    pairs = Counter(pair for items in long for pair in pairwise(dict.fromkeys(items)))
    repeated = pairs.total() - len(pairs)
    # In a fixed order, neighbours meet again and again, and hardly ever the other way round.
    reversed_ = sum(min(count, pairs[b, a]) for (a, b), count in pairs.items())
    return (len(long) > 2 and 2 * by_name > len(long)) or repeated > 100 * (1 + reversed_)
