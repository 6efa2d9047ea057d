"""How a shop's files are read. Its rows are sales, so one may be a view, a return or a void."""

import re
from itertools import pairwise
from typing import ClassVar

from nextevent.baskets.sources import logs
from nextevent.io.format import Fields
from nextevent.io.scratch import literal, matches
from nextevent.io.sources import Sources
from nextevent.io.tables.actions import VOIDED, are_actions
from nextevent.io.tables.cleaning import Fault
from nextevent.io.tables.events import RowEvents
from nextevent.io.tables.layouts.layout import ItemTable
from nextevent.io.tables.numbers import quantity_in
from nextevent.io.tables.values import NOBODY, Cells, mostly
from nextevent.settings.registry import FEEDS_BY_PROFILE

_STATUS_NAME = re.compile(r".*(status|state|statut|estado|stato|статус|状态).{0,12}")
_AMOUNT_NAME = re.compile(r"(net|gross|line)?(amount|total|sales|betrag|montant|import[eo]|valor)")
# An amount below zero, as programs and accountants write it.
_NEGATIVE = r"[^\d(−-]{0,4}[(−-]\D{0,4}[0.,]*[1-9].*"  # noqa: RUF001
# Ids that may stand for anyone who did not sign in.
_GUEST = (
    r"(?i)(guest|anonymous|walk[- ]?in|cash|no|default|unknown)[- ](customer|user|sale|checkout)|"
    rf"guest|anon(ymous)?|walk[- ]?in|cash|gast|laufkund(e|schaft)|0+(\.0)?|-1|{NOBODY}"
)


class ShopSources(Sources):
    feeds = FEEDS_BY_PROFILE["retail"]
    fields = ("quantity", "store")
    voiding: ClassVar = {"status": rf"(?i)(wc-|order[ _])?({VOIDED}|annulée?)([ _]by[ _].*)?"}

    def mark_of(self, name: str, at: int, cells: list[Cells], roles: dict[str, int]) -> str | None:
        if _STATUS_NAME.fullmatch(name):
            # If only each order's first row has it filled, it holds for the others too.
            baskets = cells[roles.get("basket", at)]
            is_first = [bool(b) and a != b for a, b in pairwise(["", *baskets])]
            is_whole = "basket" in roles and list(map(bool, cells[at])) == is_first
            return f"status {at + 1}{' of the order' * is_whole}"
        if _AMOUNT_NAME.fullmatch(name) and "quantity" not in roles:
            # Only its sign shows a refund. But a bank writes every purchase as below zero.
            return None if mostly(re.compile(_NEGATIVE).fullmatch, cells[at], 0.5) else "amount"
        return "action" if are_actions(name, cells[at]) else None

    def cells_sql(self, table: ItemTable, cells: dict[str, str]) -> dict[str, str]:
        at = table.columns.at
        is_refund = "amount" in at and "quantity" not in at
        refund = matches(f"c{at['amount']}", _NEGATIVE) if is_refund else "false"
        return cells | {"action": logs.action_sql(table), "is_refund": refund}

    def completed_sql(self, table: ItemTable, rows: str) -> str:
        # In a log, a view has no order of its own or of another.
        whole = rows if "action" in table.columns.at else super().completed_sql(table, rows)
        if not any(role.endswith("of the order") for role in table.columns.at):
            return whole
        voided = f"SELECT basket FROM {rows} WHERE is_voided AND basket NOT NULL"
        return f"(SELECT * REPLACE (is_voided OR basket IN ({voided}) AS is_voided) FROM {whole})"

    def faults(self, table: ItemTable, usual: dict[str, Fault]) -> dict[str, Fault]:
        is_none, as_returns = usual["return"]
        # Some logs write a removal as a negative change.
        is_return = (
            f"action = 'return' OR action IN ('purchase', 'add') AND (is_refund OR {is_none})"
        )
        is_signal = f"action IN {[*logs.SIGNALS]}"
        is_look = f"action = 'look' OR {is_signal} AND (item IS NULL OR subject IS NULL)"
        return {
            "cancelled": Fault("action = 'void'", "as voided or cancelled"),
            "look": Fault(is_look, "as actions that change no basket"),
            **usual,
            "return": Fault(is_return, as_returns),
            "signal": Fault(is_signal, None),
            # No row shows this alone, so `mend` finds them.
            "heading": Fault("false", "that only head an order's lines"),
        }

    def mend(self, table: ItemTable) -> None:
        if "basket" in table.columns.at:
            _mark_headings(table)
        _forget_guests(table)

    def values_of(self, table: ItemTable, cells: Fields) -> Fields:
        sheet = table.sheet
        mark = sheet.reading.settings.files.decimal or ("point" if sheet.separator == "," else None)
        return cells | {"quantity": quantity_in(cells["quantity"], mark)}

    def events(self, table: ItemTable) -> RowEvents:
        carts = "FROM sound WHERE action IN ('add', 'remove') LIMIT 1"
        # A log of purchases alone is an ordinary table too.
        is_log = "action" in table.columns.at and table.run(carts)
        events = logs.log_events(table) if is_log else super().events(table)
        return logs.with_signals(table, events) if "action" in table.columns.at else events


def _mark_headings(table: ItemTable) -> None:
    """Some exports give each order a row of its own, above its lines. A few such are faults."""
    above = """SELECT row FROM checked
        JOIN (SELECT basket, min(row) AS first FROM sound GROUP BY basket) USING (basket)
        WHERE fault = 'item' AND row < first QUALIFY count(*) OVER () > 2"""
    if table.run("FROM checked WHERE fault = 'item' LIMIT 1"):
        table.run(f"UPDATE checked SET fault = 'heading' WHERE row IN ({above})")


def _forget_guests(table: ItemTable) -> None:
    """Give each basket of a guest a subject of its own."""
    is_guest = matches("subject", _GUEST)
    if "action" in table.columns.at:  # Whose view it was cannot be told.
        table.run(f"UPDATE checked SET fault = 'look' WHERE fault = 'signal' AND {is_guest}")
    if not table.run(f"SELECT bool_or({is_guest}) FROM (SELECT DISTINCT subject FROM sound)")[0][0]:
        return
    held = "SELECT subject, count(DISTINCT basket) AS baskets FROM sound GROUP BY ALL"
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
