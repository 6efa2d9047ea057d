"""Tables about items: the catalogue, and the roll-up of clinical codes.

One odd cell does not stop a catalogue: it is left out, and named in the log. So are rows that are
about no item, such as a total or a further picture. But a column that is mostly odd raises, since
it is then not what its name says.
"""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from nextevent.core.domain import domain_of
from nextevent.core.events import Listing
from nextevent.errors import InputError
from nextevent.io.attributes import read_attributes
from nextevent.io.tables import values
from nextevent.io.tables.columns import by_usual_names, listed
from nextevent.io.tables.names import folded, proposed
from nextevent.io.tables.numbers import plain_numbers
from nextevent.io.tables.small import SmallTable, is_total, open_small_table
from nextevent.io.tables.values import column_of, is_nothing, mostly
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
_MOST_SIZES = 100
_SHOPS_NAMES = {"group": "group", "replaces": "replaces"}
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
# A number with a currency or a unit. But 99p or 1.2k is not that number.
_PRICE = re.compile(
    r"(?:[^\d.,#(\u2212-]++\.?(?= )|[A-Za-z/]{2,3}\.|[^\d.,#(\u2212-]*+) ?([\d.,'\u2019\s]*\d)"
    r"(?!\s?[pckPK¢]$)[^\d]*"
)
_FAULTS = {
    "item": "an id that a spreadsheet rounded (save ids as text)",
    "price": "no price (write a number, or leave it blank)",
    "available": "no availability (write yes, no or a count of stock)",
}
_COUNT = re.compile(r"-?\d[\d.,]{0,100}")
_OMOP_DOMAINS = {"Condition": "condition", "Drug": "medication", "Procedure": "procedure"}


def read_catalogue(
    path: Path,
    settings: InputSettings,
    only: Container[str] | None = None,
    tell: Callable[[str], None] = log.warning,
) -> dict[str, Listing]:
    """The listings by key. `only` picks some out of a vocabulary too large to hold."""
    with open_small_table(path, _any_sheet(settings), _is_header, tell) as table:
        name, header, *_ = table
        columns = _columns_of(header)
        if (item := columns.get("item")) is None:
            raise InputError(f"{name}: found no item column among {listed(header)}. Call it item.")
        rows = {number: row for number, row in table.rows if only is None or row[item] in only}
    faults = _not_about_items(rows, columns)
    for number in set().union(*faults.values()):
        del rows[number]
    if not rows and faults["have no item, and are skipped"]:
        raise InputError(f"{name}: no row has an item. Fill in that column.")
    _add_likely_columns(columns, header, list(rows.values()))
    attributes = {}
    if domain_of(settings.subjects).catalogue.is_assortment:
        columns |= by_usual_names(header, _SHOPS_NAMES)
        attributes = read_attributes(table, rows, set(columns.values()), settings, tell)
        if "group" in columns and _are_departments(rows, columns):
            heading = header[columns.pop("group")]
            tell(
                f"{name}: {heading!r} is not read, since its values are no sizes of one product. "
                "Call it category, or give it another name to filter on it."
            )
    if only is None and len(columns) == 1 < len(header):
        tell(f"{name}: only the items are read. Call other columns {', '.join(_LIKELY_NAMES)}.")
    # Ids, prices and stock are each judged over their whole column, before any row is used.
    meanings = {}
    for role, at in ((role, columns[role]) for role in _FAULTS if role in columns):
        written = {row[at] for row in rows.values()} - {""}
        meanings[role] = _meanings(role, written, table, at, settings)
        unknown = {c for c in written - meanings[role].keys() if not is_nothing(c)}
        odd = [number for number, row in rows.items() if row[at] in unknown]
        if 2 * len(odd) > len(rows):
            raise InputError(f"{name}:{odd[0]}: {rows[odd[0]][at][:40]!r} is {_FAULTS[role]}.")
        outcome = "and are not offered" if role == "available" else "which is left out"
        faults[f"have what is {_FAULTS[role]}, {outcome}"] = odd
    for role in _SHOPS_NAMES.keys() & columns.keys():
        ids = {row[columns[role]] for row in rows.values()}
        ids = {cell for cell in ids if 0 < len(cell) <= 1000 and not is_nothing(cell)}
        meanings[role] = _meanings(role, ids, table, columns[role], settings)
    domains = _OMOP_DOMAINS if "concept" in header[item].lower() else {}
    # Several rows may be about one item. A later one adds to the earlier, or overrules it.
    listings: dict[str, Listing] = {}
    for number, row in rows.items():
        fields: dict[str, Any] = {role: row[at][:1000] or None for role, at in columns.items()}
        fields |= {role: each.get(row[columns[role]]) for role, each in meanings.items()}
        if (stock := columns.get("available")) is not None and fields["available"] is None:
            # As a blank, it would put a recalled product back on offer.
            is_odd = row[stock] and not is_nothing(row[stock])
            if is_odd or (number, stock) in table.spoiled:
                fields["available"] = False
        fields["category"] = domains.get(fields.get("category", ""), fields.get("category"))
        new = Listing(**fields, attributes=attributes.get(number))
        if new.item and (earlier := listings.setdefault(new.key, new)) != new:
            listings[new.key] = earlier.overlaid(new)
            if new.overlaid(earlier) != listings[new.key]:
                faults["overrule an earlier one (call a column of stores store)"].append(number)
    for fault, numbers in faults.items():
        if numbers:
            tell(f"{name}: {len(numbers):,} rows {fault}, from row {numbers[0]}")
    return listings


def _meanings(
    role: str, cells: set[str], table: SmallTable, at: int, settings: InputSettings
) -> Mapping[str, object]:
    """Of those cells that have one."""
    if role == "available":
        return {cell: yes for cell in cells if (yes := _is_available(cell)) is not None}
    if role == "price":
        amounts = {cell: found[1] for cell in cells if (found := _as_price(cell))}
        column = {table.header[at]: amounts.values()}
        (plain,) = plain_numbers(column, table, settings.files.decimal).values()
        prices = {cell: plain[each] for cell, each in amounts.items() if each in plain}
        prices |= {cell: cell for cell in cells if re.fullmatch(r"\d(\.\d+)?[eE][-+]?\d\d?", cell)}
        return {cell: float(price) for cell, price in prices.items() if float(price) <= 1e15}
    # 17850.0 is 17850 unless the column has other decimals, as in the tables of events.
    whole = re.compile(values.whole_number(domain_of(settings.subjects).sources().has_codes))
    are_whole = all(whole.fullmatch(cell) for cell in cells if re.fullmatch(values.DECIMAL, cell))
    ids = (cell for cell in cells if not re.fullmatch(values.ROUNDED, cell))
    return {cell: whole.sub(r"\1", cell) if are_whole else cell for cell in ids}


def _is_available(cell: str) -> bool | None:
    """By a word or a count of stock."""
    cell = unicodedata.normalize("NFKC", cell)  # East Asian keyboards type wider digits.
    if _COUNT.fullmatch(cell):
        return not cell.startswith("-") and bool(cell.strip("0.,"))
    return _AVAILABLE.get(folded(cell))


def _columns_of(header: list[str]) -> dict[str, int]:
    columns = by_usual_names(header, _USUAL_NAMES)
    if "item" not in columns and (candidates := proposed("item", header)):
        columns["item"] = candidates[0]
    return columns


def _add_likely_columns(columns: dict[str, int], header: list[str], rows: list[list[str]]) -> None:
    """Give the roles that no usual name took to columns whose values suit them."""
    has_repeats = values.variety(column_of(rows, columns["item"])) < 1
    suits: dict[str, Callable[[str], object]] = {
        "price": lambda cell: _as_price(cell) or is_nothing(cell),
        "available": lambda cell: _is_available(cell) is not None,
        # One store's name on every row does not make the prices that store's alone.
        "store": lambda _: has_repeats,
    }
    for at, heading in enumerate(header):
        name = folded(heading.partition("(")[0])
        for role, names in _LIKELY_NAMES.items():
            is_free = role not in columns and at not in columns.values()
            is_named = is_free and re.fullmatch(names, name)
            if is_named and mostly(suits.get(role, bool), column_of(rows, at), 0.5):
                columns[role] = at


def _are_departments(rows: dict[int, list[str]], columns: dict[str, int]) -> bool:
    """Whether most products that have a `group` share it with more than any product has sizes."""
    pairs = {(row[columns["item"]], row[columns["group"]]) for row in rows.values()}
    sizes = Counter(group for _, group in pairs if not is_nothing(group) and group)
    return 2 * sum(size for size in sizes.values() if size > _MOST_SIZES) > sizes.total()


def _as_price(cell: str) -> re.Match[str] | None:
    return _PRICE.fullmatch(unicodedata.normalize("NFKC", cell[:100]))


def _is_header(row: list[str]) -> bool:
    columns = _columns_of(row)
    return "item" in columns and len(set(columns.values())) > 1


def _not_about_items(rows: dict[int, list[str]], columns: dict[str, int]) -> dict[str, list[int]]:
    """The numbers of such rows, by what is to be said of them."""
    # A product may be called Total, but it would have a name or a category, or come earlier.
    named = {columns[role] for role in ("item", "name", "category") if role in columns}
    earliest = 0 if len(named) > 1 else max(rows, default=0) - 2
    faults = defaultdict(list)
    for number, row in rows.items():
        if number >= earliest and is_total(row) and sum(bool(row[at]) for at in named) < 2:
            faults["are skipped as totals"].append(number)
        elif not row[columns["item"]].strip("-[]() "):  # As in a row of units or of dashes.
            faults["have no item, and are skipped"].append(number)
    return faults


def _any_sheet(settings: InputSettings) -> InputSettings:
    """`--sheet` is about the workbook of events, not about this one."""
    return settings._replace(files=replace(settings.files, sheet=None))


def read_roll_up(path: Path, settings: InputSettings) -> dict[str, str]:
    """The first column holds codes, and the second their groups."""
    with open_small_table(path, _any_sheet(settings)) as (name, header, rows, *_):
        if len(header) < 2:
            raise InputError(f"{name} has one column. Give --roll-up a code and a group a row.")
        groups: dict[str, str] = {}
        for number, (code, group, *_) in rows:
            if not (code and group) or groups.setdefault(code, group) != group:
                raise InputError(f"{name}:{number}: a code needs exactly one group. Mend the row.")
    return groups
