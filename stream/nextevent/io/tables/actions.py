"""The columns that say that a row is not simply a purchase.

An event log has a column of actions, such as "view" and "add_to_cart". A till or a shop marks
voided lines and cancelled orders with a status or a flag, and so does a clinical record for a drug
that was not given. All are known by their values.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from nextevent.io.tables.names import folded
from nextevent.io.tables.values import Cells, is_date, mostly

Action = Literal["purchase", "add", "remove", "return", "void", "look"]

_VOIDED = (
    "void(ed)?|cancel+(ed|ation)?|failed|declined|deleted|trash|storn(o|iert)|annul+(e|ee|ato)|"
    "(cancel|anul)ad[oa]|geannuleerd|anulowane|отмен[её]н|已取消"
)
VOIDED_STATUS = rf"(?i)(wc-|order[ _])?({_VOIDED}|annulée?)([ _]by[ _].*)?"
NOT_DONE = (
    r"(?i)(.*\W)?(not[ _-]?(given|administered|done|performed|taken|started|applied|flushed|"
    r"dispensed)|(with)?held|hold dose|refused|declined|missed|omitted|cancell?ed|voided|"
    r"entered.in.error|ruled.out|refuted|no.show)(\W.*)?"
)
"""A clinical status. What was stopped, or failed, did happen."""
_DONE = re.compile(
    r"(?i)(not\W?)?(given|administered|done|performed|completed|dispensed|confirmed)"
)
NOT_SET = r"(?i)f|false|falsch|faux|falso|n|no|non|nein|nee|none|na|n/a|-|0+([.,]0+)?|0000-.*"
"""How a flag says no. Anything else, such as a date or an x, says yes."""
_CART = "(shopping)?(cart|basket|bag)"
# Matched against the whole value, as `folded` writes it, less a word for the item.
_ACTIONS: dict[Action, str] = {
    "remove": f"(remove|delete)d?(from)?{_CART}|removed?|{_CART}remove",
    "add": f"add(ed)?((to)?{_CART})?|{_CART}(add)?s?|atc",
    "purchase": "purchased?|buy|bought|sale|sold|transaction|order(s|ed|completed?|placed)?|"
    "payment|paid|checkoutcompleted?|completedorder|conversion|verkauf|vente|venta",
    "return": "refund(ed)?|return(ed)?|creditnote|retoure?|devolucion",
    "void": _VOIDED,
    "look": "(page|detail)?view(ed|s)?(list|cart|page)?|pv|click(ed|s)?|impression|detail|search|"
    "browse|fav(ou?rite)?|(add(ed)?to)?wishlist|like|read|star|(begin)?checkout(started)?",
}
_ACTION_NAME = re.compile(r".*(event|action|behaviou?r|feedback|interaction|activity)(type|name)?")
_TYPE_NAME = re.compile(r".*(type|kind|typ|tipo)")
_STATUS_NAME = re.compile(r".*(status|state|statut|estado|stato|статус|状态).{0,12}")
# A marital or a smoking status may be "declined" too.
_CARE_STATUS_NAME = re.compile(
    r"(order|admin[a-z]*|dose|med[a-z]*|drug|proc[a-z]*|diag[a-z]*|verification|e?mar|event|task)?"
    r"(status|action|outcome|txt)"
)
_DONE_NAME = re.compile(
    r"(is|was|dose)?(given|administered|done|performed|taken|occurred)(flag|yn)?"
)
_FLAG_NAME = re.compile(
    r"(is|was|line|item|(drug)?order)?(void|cancel|storn|annul|anulad|deleted|notgiven|negat)"
    r"(ed|led|lation|o|iert|e|a)?(flag|ind|yn|at|on|date|time)?|is(return|refund)"
)
_AMOUNT_NAME = re.compile(r"(net|gross|line)?(amount|total|sales|betrag|montant|import[eo]|valor)")
NEGATIVE = r"[^\d(−-]{0,4}[(−-]\D{0,4}[0.,]*[1-9].*"  # noqa: RUF001
"""An amount below zero, as programs and accountants write it."""
_YES = re.compile(r"(?i)t|true|wahr|vrai|y|yes|ja|oui|s[ií]|x|-?1(\.0)?|void(ed)?|cancell?ed")


def action_of(value: str) -> Action | None:
    """
    >>> action_of("Product Added"), action_of("remove_from_cart"), action_of("tea")
    ('add', 'remove', None)
    """
    word = re.sub("product|item", "", folded(value))
    return next((each for each, words in _ACTIONS.items() if re.fullmatch(words, word)), None)


def names_actions(name: str) -> bool:
    return bool(_ACTION_NAME.fullmatch(folded(name)))


def find_marks(
    header: Sequence[str], columns: Sequence[Cells], roles: dict[str, int], are_sales: bool
) -> dict[str, int]:
    """Among the free columns: `action`, `amount`, and each `status 1`, `void 1` or `done 1`."""
    found: dict[str, int] = {}
    for at, (name, cells) in enumerate(zip(map(folded, header), columns, strict=True)):
        if at in roles.values() and at != roles.get("category"):
            continue
        if _FLAG_NAME.fullmatch(name) and (not any(cells) or mostly(is_flag, cells)):
            found[f"void {at + 1}"] = at
        elif not are_sales:
            if _DONE_NAME.fullmatch(name) and mostly(is_flag, cells):
                found[f"done {at + 1}"] = at
            elif _CARE_STATUS_NAME.fullmatch(name) or mostly(_DONE.fullmatch, cells, 0.3):
                found[f"status {at + 1}"] = at
        elif _STATUS_NAME.fullmatch(name):
            # If only each order's first row has it filled, it holds for the others too.
            baskets = columns[roles.get("basket", at)]
            is_first = [bool(b) and a != b for a, b in pairwise(["", *baskets])]
            is_whole = "basket" in roles and list(map(bool, cells)) == is_first
            found[f"status {at + 1}{' of the order' * is_whole}"] = at
        elif _AMOUNT_NAME.fullmatch(name) and "quantity" not in roles:
            # Only its sign shows a refund. But a bank writes every purchase as below zero.
            if not mostly(re.compile(NEGATIVE).fullmatch, cells, 0.5):
                found.setdefault("amount", at)
        elif "action" not in found and are_actions(name, cells):
            found["action"] = at
    return found


def is_flag(cell: str) -> bool:
    return bool(_YES.fullmatch(cell) or re.fullmatch(NOT_SET, cell)) or is_date(cell)


def are_actions(name: str, cells: Cells) -> bool:
    """The vaguer the name, the more the values must show."""
    values = set(cells) - {""}
    if not 0 < len(values) < 30:
        return False
    actions = list(map(action_of, values))
    if names_actions(name):
        return any(actions)
    if _TYPE_NAME.fullmatch(name):
        return all(actions) or ("purchase" in actions and len(set(actions) - {None}) > 1)
    return all(actions) and "purchase" in actions and len(set(actions)) > 1
