"""Finds what each column holds, by its usual names.

What a column holds is its role: subject, basket, item, time and so on. A flag such as `--item-col`
outranks the usual names. Case and separators never matter.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nextevent.errors import InputError
from nextevent.events import Skipped
from nextevent.formats.profile import reading_profile
from nextevent.formats.qualifiers import HISTORY
from nextevent.settings import FileSettings, InputSettings

LISTS = "items products itemlist productlist itemids productids skus"
# Likeliest first, in lower case and without separators.
_USUAL_NAMES = {
    "subject": """subject subjectid usubjid personid customerid customer userid user householdid
        householdkey household patientid patient membernumber memberid member clientid client
        customernumber customerno custid shopperid accountid email customeremail billingemail""",
    "basket": """basket basketid orderid order cartid cart invoiceno invoice invoiceid
        invoicenumber transactionid transaction transactionno ordernumber orderno billno receiptid
        receipt receiptno ticketid tid visitid visit visitoccurrenceid encounterid encounter hadmid
        sessionid""",
    "item": f"""item itemid productid product sku stockcode productcode itemcode articleid article
        variantid productname itemname itemdescription lineitemname lineitemsku conditionconceptid
        drugconceptid procedureconceptid aedecod mhdecod cmdecod aeterm mhterm cmtrt event
        eventcode code icdcode diagnosis drug symptom description productdescription {LISTS}""",
    "time": """timestamp datetime invoicedate orderdate createdat transactiontimestamp eventtime
        transactiondate purchasedate orderedat datecreated tdat conditionstartdate
        drugexposurestartdate proceduredate aestdtc mhstdtc cmstdtc starttime startdate start
        visitdate eventdate date day time""",
    "clock": "time ordertime invoicetime transactiontime transtime",
    "position": "position addtocartorder linenumber lineno line sequence seq seqnum",
    "quantity": "quantity qty lineitemquantity itemquantity units",
    "name": "name itemname eventname conceptname display label description longtitle",
    "category": "category eventtype type domainid domain kind",
}
# What OMOP and SDTM tables hold, by their item's column; and the column that stands in for it.
_STANDARD = {
    "conditionconceptid": ("condition", "conditionsourcevalue"),
    "drugconceptid": ("medication", "drugsourcevalue"),
    "procedureconceptid": ("procedure", "proceduresourcevalue"),
    "aedecod": ("condition", "aeterm"),
    "aeterm": ("condition", ""),
    "mhdecod": ("history", "mhterm"),
    "mhterm": ("history", ""),
    "cmdecod": ("medication", "cmtrt"),
    "cmtrt": ("medication", ""),
}
UNCODED = "UNCODED"
"""What some trials write as the decoded term of one that no dictionary had."""
NOT_OCCURRED = Skipped("other-event", "SDTM row: did not occur")
_SETTABLE = "subject", "basket", "item", "time", "position", "quantity"


class Columns(NamedTuple):
    at: dict[str, int]
    """By role."""
    category: str | None = None
    """Of every item, in a standard table."""
    is_omop: bool = False

    @property
    def qualifier(self) -> str:
        """Goes before each item, since a term in a patient's history is not an adverse event."""
        return HISTORY if self.category == "history" else ""

    @property
    def hold_items(self) -> bool:
        """Whether there is an item, and a subject or a basket to put it in."""
        return "item" in self.at and not self.at.keys().isdisjoint(("subject", "basket"))


def plain(name: str) -> str:
    """A column's name in lower case and without separators, as names are compared."""
    return re.sub(r"[\W_]", "", name).lower()


def by_usual_names(
    header: Sequence[str], usual: Mapping[str, str], taken: Sequence[int] = ()
) -> dict[str, int]:
    """No column gets two roles."""
    free = {plain(name): at for at, name in reversed(list(enumerate(header))) if at not in taken}
    found = {}
    for role, names in usual.items():
        if name := next((name for name in names.split() if name in free), None):
            found[role] = free.pop(name)
    return found


def find_columns(header: Sequence[str], settings: InputSettings) -> Columns:
    """A role whose flag names no column here is left out."""
    names = list(map(plain, header))
    chosen = _chosen(settings.files)
    index = {
        role: names.index(plain(name)) for role, name in chosen.items() if plain(name) in names
    }
    usual = {role: each for role, each in _USUAL_NAMES.items() if role not in chosen}
    if "lineitemname" in names and "basket" in usual:  # Shopify calls the order its name.
        usual["basket"] += " name"
    index |= by_usual_names(header, usual, list(index.values()))
    item, time = (names[index[role]] if role in index else "" for role in ("item", "time"))
    category, stand_in = _STANDARD.get(item, (None, ""))
    if stand_in and stand_in in names:
        index["stand_in"] = names.index(stand_in)
    if category and f"{time}time" in names:
        index["exact_time"] = names.index(f"{time}time")
    # A trial asks about some terms by name, and records the answer "no" as a row too.
    if category and f"{item[:2]}occur" in names:
        index["occurred"] = names.index(f"{item[:2]}occur")
    # History often has no start, but was there by the day on which it was taken.
    if category == "history" and "mhdtc" in names:
        index["noted" if "time" in index else "time"] = names.index("mhdtc")
    describes_items = reading_profile(settings.subjects).describes_items and not category
    unused = set() if describes_items else {"name", "category"}
    if category and "quantity" not in chosen:  # A drug is never returned.
        unused.add("quantity")
    # A clock column only completes a date.
    if "date" not in time and time != "day":
        unused.add("clock")
    index = {role: at for role, at in index.items() if role not in unused}
    return Columns(index, category, item.endswith("conceptid"))


def check_chosen(columns: Columns, header: Sequence[str], name: str, files: FileSettings) -> None:
    """Raise if a flag names a column that the header lacks."""
    for role, chosen in _chosen(files).items():
        if role not in columns.at:
            raise InputError(
                f"{name}: no column is called {chosen!r}. "
                f"Give --{role}-col one of {listed(header)}."
            )


def listed(header: Sequence[str]) -> str:
    """The first few names, quoted for a message."""
    return ", ".join(repr(column[:40]) for column in header[:12])


def _chosen(files: FileSettings) -> dict[str, str]:
    """The column names that flags give, by role."""
    return {role: name for role in _SETTABLE if (name := getattr(files, f"{role}_col"))}
