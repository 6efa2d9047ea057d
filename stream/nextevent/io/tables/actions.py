"""The columns that say that a row is not simply a purchase.

An event log has a column of actions, such as "view" and "add_to_cart", and a flag may mark a row as
voided. Both are known by their values, and neither is ever the item. What they mean for a row is up
to the domain's `Sources`.
"""

import re
from typing import Literal

from nextevent.io.tables.names import folded
from nextevent.io.tables.values import Cells, is_date

Action = Literal["purchase", "add", "remove", "return", "void", "view", "dismiss", "look"]

VOIDED = (
    "void(ed)?|cancel+(ed|ation)?|failed|declined|deleted|trash|storn(o|iert)|annul+(e|ee|ato)|"
    "(cancel|anul)ad[oa]|geannuleerd|anulowane|отмен[её]н|已取消"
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
    "void": VOIDED,
    "view": "(page|detail)?view(ed|s)?(page)?|pv|click(ed|s)?|detail",
    "dismiss": "dismiss(ed|al)?|notinterested",
    "look": "(page|detail)?view(ed|s)?(list|cart)|impression|search|"
    "browse|fav(ou?rite)?|(add(ed)?to)?wishlist|like|read|star|(begin)?checkout(started)?",
}
_ACTION_NAME = re.compile(r".*(event|action|behaviou?r|feedback|interaction|activity)(type|name)?")
_TYPE_NAME = re.compile(r".*(type|kind|typ|tipo)")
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
