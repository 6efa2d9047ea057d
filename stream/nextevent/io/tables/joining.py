"""Joins tables that come together: the lines of orders or visits, and the orders or the visits.

A table of lines has items. A table of orders has one row for each basket id of the lines.
Other tables, such as products or aisles, are named and passed over, but only beside something that
can be read: a table that comes alone is never skipped.
"""

from collections.abc import Iterator, Sequence

from nextevent.errors import InputError
from nextevent.io.scratch import literal
from nextevent.io.tables import values
from nextevent.io.tables.layouts import layout_of, preview_of
from nextevent.io.tables.layouts.layout import Preview
from nextevent.io.tables.names import TURN, plain
from nextevent.io.tables.sheets import Sheet

_TURNS = "ordernumber", "orderno", "orderseq", "ordersequence"


def joined(sheets: Sequence[Sheet], has_events: bool) -> Iterator[Sheet | Preview]:
    """The sheets to read, in their order, and the previews of those that are passed over.

    `has_events` is whether anything else that came with them could be read.
    """
    previews = list(filter(None, map(preview_of, sheets))) if has_events or sheets[1:] else []
    lines = [each for each in previews if each.columns.hold_items and not each.columns.is_summary]
    if not (previews and (lines or has_events)):
        yield from sheets
        return
    reading = sheets[0].reading
    sources = reading.sources
    # Unless the domain guesses, almost any table would pass for a matrix or for baskets.
    may_be_laid_out = sources.guesses or reading.settings.files.layout not in ("auto", "rows")
    others = [e for e in previews if e not in lines and not (may_be_laid_out and layout_of(e))]
    # A table of visits may have items too, such as the reason for each admission.
    visits = [each for each in lines if sources.joins_visits and "time" in each.columns.at]
    # By the path of each table of lines: the first table that has its orders, and their key.
    pairs = {
        each.sheet.path: (other, key)
        for each in lines
        if not (sources.joins_visits and each.columns.at.keys() >= {"subject", "time"})
        for other in reversed([*filter(describes_orders, others), *visits])
        if other is not each and (key := _key_for(each, other)) is not None
    }
    used = {other.sheet.path for other, _ in pairs.values()}
    for preview in previews:
        sheet = preview.sheet
        if sheet.path in pairs:
            yield _join(preview, *pairs[sheet.path])
        elif preview not in others:
            yield sheet
        elif sheet.path not in used:
            # It may be lines whose item was not found, which must not be lost in silence.
            is_dated = preview.columns.at.keys() >= {"basket", "time"}
            yield sheet if sources.guesses and is_dated and not pairs else preview


def describes_orders(preview: Preview) -> bool:
    """Whether the table is of use only beside one of lines."""
    has_context = not preview.columns.at.keys().isdisjoint(("subject", "time"))
    return has_context and "item" not in preview.columns.at


def _key_for(lines: Preview, orders: Preview) -> int | None:
    """The column of `orders` that the lines' basket refers to."""
    if "basket" not in lines.columns.at:
        return None
    names = list(map(plain, orders.header))
    wanted = plain(lines.header[lines.columns.at["basket"]])
    key = names.index(wanted) if wanted in names else orders.columns.at.get("basket")
    # A bare id is that of an order only if the table is called so.
    is_named = wanted.removesuffix("id") in plain(orders.sheet.name.rpartition("/")[2])
    if wanted not in names and "id" in names and is_named:
        key = names.index("id")
    is_unique = key is not None and values.variety(values.column_of(orders.body, key)) == 1
    return key if is_unique else None


def _join(lines: Preview, orders: Preview, key: int) -> Sheet:
    """The lines with their orders' cells after their own, each on the row that it had."""
    scratch = lines.sheet.reading.scratch
    own = set(map(plain, lines.header))
    keys = key, orders.columns.at.get("basket")
    added = [n for n, name in enumerate(orders.header) if n not in keys and plain(name) not in own]
    if lines.sheet.reading.sources.joins_visits:
        added = [n for n in added if n in map(orders.columns.at.get, ("subject", "time", "clock"))]
    header = list(orders.header)
    if "time" not in lines.columns.at | orders.columns.at:
        header = [TURN if plain(name) in _TURNS else name for name in header]
    first = lines.header_index + 1
    cells = [f"l.c{at}" for at in range(len(lines.header))] + [
        f"CASE WHEN l.ordinality = {first} THEN {literal(header[at])} ELSE o.c{at} END"
        for at in added
    ]
    basket = lines.columns.at["basket"]
    both = f"""{lines.sheet.as_sql(len(lines.header))} l LEFT JOIN (
            SELECT DISTINCT ON (trim(c{key})) * FROM {orders.sheet.as_sql(len(orders.header))}
            WHERE ordinality > {orders.header_index + 1} ORDER BY ordinality
        ) o ON trim(l.c{basket}) = trim(o.c{key})"""
    ((count, matched),) = scratch.run(
        f"SELECT count(l.c{basket}), count(o.c{key}) FROM {both} WHERE l.ordinality > {first}"
    )
    if count and not matched:
        raise InputError(
            f"{lines.sheet.name}: no {lines.header[basket]!r} is in {orders.sheet.name}, so the "
            "two cannot be joined. Give tables of the same export, or this one alone."
        )
    if matched < count:
        lines.sheet.tell(f"{count - matched:,} rows have no order in {orders.sheet.name}")
    path = scratch.new_path()
    scratch.run(f"""COPY (SELECT {", ".join(cells)} FROM {both} ORDER BY l.ordinality)
        TO {literal(path)} (FORMAT csv, HEADER false)""")
    note = f"joined to {orders.sheet.name} by {orders.header[key]!r}"
    return lines.sheet._replace(path=path, separator=",", notes=(*lines.sheet.notes, note))
