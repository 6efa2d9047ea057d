"""SQL for the rows of a table that are no purchases, and for ids that stand for nobody.

These are views and other actions, voided lines, total rows and guests. cleaning.py skips and
counts them.
"""

from nextevent.io.scratch import literal, matches
from nextevent.io.tables import actions
from nextevent.io.tables.columns import listed
from nextevent.io.tables.layouts.layout import ItemTable
from nextevent.io.tables.values import NOBODY, TOTAL

GUEST = (
    r"(?i)(guest|anonymous|walk[- ]?in|cash|no|default|unknown)[- ](customer|user|sale|checkout)|"
    rf"guest|anon(ymous)?|walk[- ]?in|cash|gast|laufkund(e|schaft)|0+(\.0)?|-1|{NOBODY}"
)
"""Ids that may stand for anyone who did not sign in."""
_MOST_ACTIONS = 1000


def action_sql(table: ItemTable) -> str:
    """What each row of `raw` does: an `Action`."""
    if (at := table.columns.at.get("action")) is None:
        taken = table.columns.at.values()
        for at, heading in enumerate(table.header):
            if at not in taken and not table.columns.category and actions.names_actions(heading):
                table.sheet.tell(f"every row is taken as a purchase, whatever {heading!r} says")
        return "'purchase'"
    query = f"SELECT DISTINCT c{at} FROM raw WHERE c{at} NOT NULL ORDER BY 1 LIMIT {_MOST_ACTIONS}"
    known = {text: actions.action_of(text) for (text,) in table.run(query)}
    if {"purchase", "add"}.isdisjoint(known.values()):
        table.sheet.tell(f"no action is a purchase, so {listed(list(known))} are all taken as such")
        known = {text: each for text, each in known.items() if each not in (None, "look")}
        otherwise = "purchase"
    else:
        if unknown := [text for text, each in known.items() if not each]:
            table.sheet.tell(f"the actions {listed(unknown)} are not known, and are skipped")
        otherwise = "look"
    cases = "".join(f"WHEN c{at} = {literal(t)} THEN '{a}' " for t, a in known.items() if a)
    return f"CASE {cases} WHEN c{at} IS NULL THEN 'purchase' ELSE '{otherwise}' END"


def voided_sql(table: ItemTable) -> str:
    """Whether a row of `raw` is marked as voided, cancelled or not done."""
    are_sales = table.sheet.reading.profile.rows_are_sales
    status = actions.VOIDED_STATUS if are_sales else actions.NOT_DONE
    patterns = {"status": status, "void": actions.NOT_SET, "done": actions.NOT_SET}
    tests = [
        "NOT " * (kind == "void") + matches(f"c{at}", patterns[kind])
        for role, at in table.columns.at.items()
        if (kind := role.split()[0]) in patterns
    ]
    return f"coalesce({' OR '.join(tests) or 'false'}, false)"


def total_sql(cells: dict[str, str]) -> str:
    """Whether a row adds up others. An item or a customer may be called Total, in a full row."""
    cells = {role: cells[role] for role in ("subject", "basket", "item", "time") if role in cells}
    says = " OR ".join(matches(cell, TOTAL) for cell in cells.values())
    lacks = f"{cells['item']} IS NULL OR {cells.get('basket') or cells['subject']} IS NULL"
    subtotal = f"{TOTAL} .*|.* {TOTAL}"
    places = [matches(cells[role], TOTAL) for role in ("basket", "time") if role in cells]
    places += [f"({cells['item']} IS NULL AND {matches(c, subtotal)})" for c in cells.values()]
    return f"coalesce((({says}) AND ({lacks})) OR {' OR '.join(places)}, false)"


def mark_headings(table: ItemTable) -> None:
    """Some exports give each order a row of its own, above its lines. A few such are faults."""
    above = """SELECT row FROM checked
        JOIN (SELECT basket, min(row) AS first FROM purchases GROUP BY basket) USING (basket)
        WHERE fault = 'item' AND row < first QUALIFY count(*) OVER () > 2"""
    if table.run("FROM checked WHERE fault = 'item' LIMIT 1"):
        table.run(f"UPDATE checked SET fault = 'heading' WHERE row IN ({above})")


def forget_guests(table: ItemTable) -> None:
    """Give each basket of a guest a subject of its own, in `checked`."""
    held = "SELECT subject, count(DISTINCT basket) AS baskets FROM purchases GROUP BY ALL"
    is_guest = matches("subject", GUEST)
    is_one = matches("subject", "0*1")
    guests = table.run(f"FROM ({held}) WHERE {is_guest} AND baskets > 1")
    ((most, has_one),) = table.run(f"""SELECT coalesce(max(baskets), 0), bool_or({is_one})
        FROM ({held}) WHERE NOT {is_guest}""")
    for guest, baskets in sorted(guests):
        # Where customers are numbered from 0, that one is like any other.
        if not guest.strip("0") and baskets < (3 * most if has_one else most):
            if not has_one or baskets > most:
                table.sheet.tell(f"{guest!r} is taken as one customer. If guests, blank it")
        elif most or not guest.isdigit():
            table.sheet.tell(f"{guest!r} is taken as a new guest in {baskets:,} baskets")
            table.run(f"""UPDATE checked SET subject = 'anonymous-{table.tag}-' || basket
                WHERE subject = {literal(guest)}""")
