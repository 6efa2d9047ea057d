"""Checks that a whole table's baskets are what its columns promised.

The first rows cannot show that receipt numbers start again each day, or in each store. That is
mended, and other signs of a wrong column are warned about.
"""

import re

from nextevent.io.tables.layouts.layout import ItemTable
from nextevent.io.tables.names import plain

_HOUR = 3_600_000
# A till's day may pass midnight, but a sale does not last for hours.
_SPANS_DAYS = f"last - opened > {6 * _HOUR} AND last // {24 * _HOUR} > opened // {24 * _HOUR}"
# Whether most rows are under numbers that come on several days, the lowest among them.
_NUMBERS_RESTART = f"""
    SELECT 2 * sum(size) FILTER (spans) >= sum(size) AND arg_min(spans, (length(basket), basket))
    FROM (SELECT *, {_SPANS_DAYS} AS spans FROM (
        SELECT basket, min(opened) AS opened, max(last) AS last, sum(size) AS size
        FROM baskets GROUP BY basket))"""
_MAY_LAST_DAYS = re.compile("cart|basket|session|visit|encounter|hadm|case|panier")
# Fewer baskets can look odd by chance.
_ENOUGH_BASKETS = 20


def gather_baskets(table: ItemTable) -> None:
    """Create `baskets`, to be replayed by `place`. An undated one stays beside its neighbour."""
    table.run("""CREATE OR REPLACE TABLE baskets AS
        SELECT *, row_number() OVER (ORDER BY near NULLS FIRST, turn, first) AS place FROM (
            SELECT subject, basket, min(time) AS opened, max(time) AS last, min(row) AS first,
                count(*) AS size, min(try_cast(turn AS BIGINT)) AS turn,
                last_value(opened IGNORE NULLS) OVER (ORDER BY first) AS near
            FROM sound GROUP BY subject, basket)""")


def check_baskets(table: ItemTable) -> None:
    at = table.columns.at
    if at.keys() >= {"store", "basket"}:
        _split_by_store(table)
    query = f"SELECT count(*), sum(size), count_if({_SPANS_DAYS}) FROM baskets"
    ((total, rows, spanning),) = table.run(query)
    heading = table.header[at["basket"]] if table.header and "basket" in at else ""
    if spanning and heading and not _MAY_LAST_DAYS.search(plain(heading)):
        if table.run(_NUMBERS_RESTART)[0][0]:
            table.sheet.tell(f"{heading!r} starts again on other days, so each day's is a basket")
            _split_by_day(table)
        else:
            table.sheet.tell(f"{spanning:,} baskets span several days. Check --basket-col")
    if total < _ENOUGH_BASKETS:
        return
    if rows == total:
        table.sheet.tell("every basket has one item, so none go together. Check --basket-col")
    repeats = "SELECT count(DISTINCT item) < count(*) FROM (FROM sound LIMIT 5000)"
    if not table.run(repeats)[0][0]:
        table.sheet.tell("no item comes twice, so nothing can be learned. Check --item-col")


def _split_by_store(table: ItemTable) -> None:
    """A known customer's order may come from several stores. A receipt with no customer cannot."""
    shared = f"""SELECT subject FROM sound WHERE starts_with(subject, 'anonymous-{table.tag}-')
        GROUP BY subject HAVING min(store) <> max(store)"""
    if table.run(f"{shared} LIMIT 1"):
        table.sheet.tell("stores have the same receipt numbers, so each store's is a basket")
        table.run(f"""UPDATE checked SET basket = basket || ' ' || store,
            subject = subject || ' ' || store WHERE store NOT NULL AND subject IN ({shared})""")
        gather_baskets(table)


def _split_by_day(table: ItemTable) -> None:
    day = "strftime(make_timestamp(1000 * time), ' %Y-%m-%d')"
    # A row without a time belongs to the sale above it.
    table.run(f"""UPDATE checked SET basket = basket || day,
            subject = subject || if(starts_with(subject, 'anonymous-{table.tag}-'), day, '')
        FROM (
            SELECT row AS number, last_value({day} IGNORE NULLS)
                OVER (PARTITION BY subject, basket ORDER BY row) AS day
            FROM sound SEMI JOIN (FROM baskets WHERE {_SPANS_DAYS}) USING (subject, basket)
        ) WHERE row = number AND day NOT NULL""")
    gather_baskets(table)
