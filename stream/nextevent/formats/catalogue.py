"""Tables about items: the catalogue, and the roll-up of clinical codes.

Each is read whole or not at all: a bad row raises, and the message gives its number. Only rows
that are about no item, such as a total or a further picture, are skipped, and they are counted.
"""

import logging
import re
import unicodedata
from collections.abc import Callable, Container
from pathlib import Path

import msgspec
from msgspec.structs import replace

from nextevent.errors import InputError
from nextevent.events import Listing
from nextevent.formats.tables.columns import by_usual_names, listed
from nextevent.formats.tables.names import folded, proposed
from nextevent.formats.tables.numbers import plain_numbers
from nextevent.formats.tables.small import is_total, open_small_table
from nextevent.formats.tables.values import ROUNDED, column_of, is_number, mostly, variety
from nextevent.settings import InputSettings

log = logging.getLogger(__name__)

_USUAL_NAMES = {
    "item": "item itemid productid sku stockcode variantsku conceptid event code id product",
    "name": "name itemname productname conceptname title display description label longtitle "
    "bezeichnung nom nombre nome naam",
    "category": "category productcategory department domainid "
    "categories kategorie categorie categoria type",
    "price": "price unitprice variantprice regularprice preis prix precio preco prezzo prijs",
    "available": "available instock availability stock stockstatus",
    "store": "store storeid",
}
# Names that only propose, as `folded` writes them less any brackets. The values must confirm.
_LIKELY_NAMES = {
    "name": "(product|item|artikel|produkt)(title|desc(ription)?|bezeichnung|name)",
    "category": "(main|product|item|reporting)?(category|department|dept)(name)?"
    "|product(type|group)|warengruppe",
    "price": "(unit|retail|selling|list|vk|verkaufs)?(price|preis|prix)(usd|eur|gbp|ttc|brutto)?",
    "available": "is(available|instock)|(stock|inventory)(level|qty|quantity|count)|inventory"
    "|(qty|quantity)?onhand|(lager)?bestand",
    "store": "(store|branch)(code|no|number|name)|filiale",
}
# As `folded` writes them. What can be ordered for later is still for sale.
_IN_STOCK = """true t yes y instock available backorder onbackorder preorder lowstock
    limitedavailability wahr vrai ja oui si"""
_SOLD_OUT = "false f no n outofstock soldout unavailable discontinued falsch faux nein non"
_AVAILABLE = dict.fromkeys(_IN_STOCK.split(), True) | dict.fromkeys(_SOLD_OUT.split(), False)
# A number with a currency or a unit. A spreadsheet's errors, such as #DIV/0!, begin with a hash,
# and 99p or 1.2k is not that number.
_PRICE = re.compile(
    r"(?:[^\d.,#(\u2212-]++\.?(?= )|[^\d.,#(\u2212-]*+) ?([\d.,'\u2019\s]*\d)"
    r"(?!\s?[pck¢]$)[^\d]*"
)
_NO_PRICE = "na", "n/a", "-", "none"
_COUNT = re.compile(r"-?\d[\d.,]{0,100}")
_WHOLE_NUMBER = re.compile(r"(\d+)[.,]00?")
_OMOP_DOMAINS = {"Condition": "condition", "Drug": "medication", "Procedure": "procedure"}


def read_catalogue(
    path: Path, settings: InputSettings, only: Container[str] | None = None
) -> dict[str, Listing]:
    """The listings by key. `only` picks some out of a vocabulary too large to hold."""
    with open_small_table(path, _any_sheet(settings), _is_header) as table:
        name = table.name
        columns = _columns_of(table.header)
        if "item" not in columns:
            raise InputError(
                f"{name}: found no item column among {listed(table.header)}. Call it item."
            )
        item = columns["item"]
        rows = [each for each in table.rows if only is None or each[1][item] in only]
    for note in table.notes:
        if "--encoding" in note:
            log.warning("%s: %s", name, note)
    rows = _about_items(rows, columns, name)
    _add_likely_columns(columns, table.header, [row for _, row in rows])
    if only is None and len(columns) == 1 < len(table.header):
        log.warning(
            "%s: only the items are read. Call the other columns name, category, price, "
            "available or store.",
            name,
        )
    _mend_whole_numbers([row for _, row in rows], item)
    written = {row[columns["price"]] for _, row in rows} if "price" in columns else set()
    amounts = {cell: found[1] for cell in written if (found := _as_price(cell))}
    heading = table.header[columns.get("price", 0)]
    numbers = plain_numbers(
        {heading: amounts.values()}, name, table.separator, settings.files.decimal
    )[heading]
    prices = {cell: float(numbers[each]) for cell, each in amounts.items() if each in numbers}
    is_omop = "concept" in table.header[item].lower()
    listings: dict[str, Listing] = {}
    repeated = []
    for number, row in rows:
        cells = {role: row[at] for role, at in columns.items() if row[at]}
        if is_omop and "category" in cells:
            cells["category"] = _OMOP_DOMAINS.get(cells["category"], cells["category"])
        try:
            listing = msgspec.convert(_typed(cells, prices), Listing, strict=False)
        except (msgspec.ValidationError, ValueError) as error:
            raise InputError(f"{name}:{number}: {error}. Mend the row.") from None
        earlier = listings.get(listing.key)
        listings[listing.key] = earlier.overlaid(listing) if earlier else listing
        if earlier and listing.overlaid(earlier) != listings[listing.key]:
            repeated.append(number)
    if repeated:
        log.warning(
            "%s: %d rows overrule an earlier one for the same item, from row %d. If they are "
            "for different stores, call that column store.",
            name,
            len(repeated),
            repeated[0],
        )
    return listings


def items_in(path: Path, settings: InputSettings) -> set[str]:
    """Only the ids of a catalogue, unchecked."""
    with open_small_table(path, _any_sheet(settings), _is_header) as table:
        item = _columns_of(table.header).get("item")
        return set() if item is None else {row[item] for _, row in table.rows}


def _columns_of(header: list[str]) -> dict[str, int]:
    columns = by_usual_names(header, _USUAL_NAMES)
    if "item" not in columns and (candidates := proposed("item", header)):
        columns["item"] = candidates[0]
    return columns


def _add_likely_columns(columns: dict[str, int], header: list[str], rows: list[list[str]]) -> None:
    """Give the roles that no usual name took to columns whose every value suits them."""
    has_repeats = variety(column_of(rows, columns["item"])) < 1
    suits: dict[str, Callable[[str], object]] = {
        "price": lambda cell: _as_price(cell) or cell.lower() in _NO_PRICE,
        "available": lambda cell: _COUNT.fullmatch(cell) or folded(cell) in _AVAILABLE,
        # One store's name on every row does not make the prices that store's alone.
        "store": lambda _: has_repeats,
    }
    for at, heading in enumerate(header):
        name = folded(heading.partition("(")[0])
        for role, names in _LIKELY_NAMES.items():
            is_free = role not in columns and at not in columns.values()
            is_named = is_free and re.fullmatch(names, name)
            if is_named and mostly(suits.get(role, bool), column_of(rows, at), 1):
                columns[role] = at


def _as_price(cell: str) -> re.Match[str] | None:
    return _PRICE.fullmatch(unicodedata.normalize("NFKC", cell[:100]))


def _is_header(row: list[str]) -> bool:
    columns = _columns_of(row)
    return "item" in columns and len(set(columns.values())) > 1


def _about_items(
    rows: list[tuple[int, list[str]]], columns: dict[str, int], name: str
) -> list[tuple[int, list[str]]]:
    # A product may be called Total, but it would have a name or a category, or come earlier.
    described = [columns[role] for role in ("name", "category") if role in columns]
    totals = {
        number
        for number, row in rows
        if is_total(row)
        and (sum(bool(row[at]) for at in {columns["item"], *described}) < 2)
        and (described or number >= rows[-1][0] - 2)
    }
    blank = {number for number, row in rows if not row[columns["item"]]} - totals
    if rows and len(blank) == len(rows):
        raise InputError(f"{name}:{min(blank)}: no row has an item. Fill in that column.")
    for skipped, why in ((totals, "as totals"), (blank, "without an item")):
        if skipped:
            log.warning(
                "%s: skipped %d rows %s, from row %d", name, len(skipped), why, min(skipped)
            )
    return [each for each in rows if each[0] not in totals and each[0] not in blank]


def _mend_whole_numbers(rows: list[list[str]], item: int) -> None:
    """17850.0 is 17850 unless the column has other decimals, as in the tables of events."""
    decimals = [row for row in rows if re.fullmatch(r"[A-Za-z]?\d+[.,]\d+", row[item])]
    if all(_WHOLE_NUMBER.fullmatch(row[item]) for row in decimals):
        for row in decimals:
            row[item] = _WHOLE_NUMBER.sub(r"\1", row[item])


def _any_sheet(settings: InputSettings) -> InputSettings:
    """`--sheet` is about the workbook of events, not about this one."""
    return settings._replace(files=replace(settings.files, sheet=None))


def _typed(cells: dict[str, str], prices: dict[str, float]) -> dict[str, object]:
    """Availability is a word or a count of stock. Raises `ValueError` for any other."""
    if re.fullmatch(ROUNDED, cells["item"]):
        raise ValueError(f"a spreadsheet has rounded the id {cells['item']}: save ids as text")
    typed: dict[str, object] = dict(cells)
    if cells.get("price") in prices:
        typed["price"] = prices[cells["price"]]
    elif cells.get("price", "").lower() in _NO_PRICE:
        del typed["price"]
    elif "price" in cells and not is_number(cells["price"]):
        raise ValueError(f"{cells['price'][:40]!r} is no price: write a number, or leave it blank")
    if (stock := cells.get("available")) and _COUNT.fullmatch(stock):
        typed["available"] = not stock.startswith("-") and bool(stock.strip("0.,"))
    elif stock and folded(stock) in _AVAILABLE:
        typed["available"] = _AVAILABLE[folded(stock)]
    elif stock:
        raise ValueError(f"{stock[:40]!r} is no availability: write yes, no or a count of stock")
    return typed


def read_roll_up(path: Path, settings: InputSettings) -> dict[str, str]:
    """The first column holds codes, and the second their groups."""
    with open_small_table(path, _any_sheet(settings)) as (name, header, rows, *_):
        if len(header) < 2:
            raise InputError(
                f"{name} has one column. Give --roll-up a code and a group on each row."
            )
        groups: dict[str, str] = {}
        for number, (code, group, *_) in rows:
            if not (code and group) or groups.setdefault(code, group) != group:
                raise InputError(f"{name}:{number}: a code needs exactly one group. Mend the row.")
    return groups
