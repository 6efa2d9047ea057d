"""Finds the subject, basket, item and time among a table's column names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from nextevent.errors import InputError
from nextevent.settings import Settings

# Likeliest first, in lower case and without separators.
_USUAL_NAMES = {
    "subject": "subject subjectid customerid customer userid user householdid patientid patient",
    "basket": "basket basketid orderid order cartid invoiceno invoice transactionid visitid",
    "item": "item itemid productid product sku stockcode productname itemname",
    "time": "time timestamp datetime invoicedate orderdate date",
}


class Columns(NamedTuple):
    subject: int
    basket: int
    item: int
    time: int | None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def find_columns(header: Sequence[str], name: str, settings: Settings) -> Columns:
    plain = list(map(_plain, header))
    shown = ", ".join(repr(column[:40]) for column in header[:12])

    def find(role: str) -> int | None:
        if chosen := getattr(settings, f"{role}_col"):
            if _plain(chosen) not in plain:
                raise InputError(
                    f"{name}: no column is called {chosen!r}. Give --{role}-col one of {shown}."
                )
            return plain.index(_plain(chosen))
        return next((plain.index(n) for n in _USUAL_NAMES[role].split() if n in plain), None)

    def require(role: str) -> int:
        if (index := find(role)) is None:
            raise InputError(
                f"{name}: found no {role} column among {shown}. Name it with --{role}-col."
            )
        return index

    return Columns(require("subject"), require("basket"), require("item"), find("time"))
