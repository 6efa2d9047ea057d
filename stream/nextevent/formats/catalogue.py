"""Tables about items: the catalogue, and the roll-up of clinical codes.

Each is read whole or not at all: a bad row raises, and the message gives its number.
"""

import re
from collections.abc import Container
from pathlib import Path

import msgspec
from msgspec.structs import replace

from nextevent.errors import InputError
from nextevent.events import Listing
from nextevent.formats.tables.columns import by_usual_names, listed
from nextevent.formats.tables.small import open_small_table
from nextevent.settings import InputSettings

_USUAL_NAMES = {
    "item": "item itemid productid sku stockcode variantsku conceptid event code id product",
    "name": "name itemname productname conceptname title display description label longtitle",
    "category": "category productcategory department domainid type",
    "price": "price unitprice variantprice",
    "available": "available instock availability stock",
    "store": "store storeid",
}
_AVAILABLE = dict.fromkeys(("true", "yes", "y", "in stock", "in_stock"), True)
_AVAILABLE |= dict.fromkeys(("false", "no", "n", "out of stock", "out_of_stock"), False)
# A spreadsheet's errors, such as #DIV/0!, begin with a hash.
_PRICE = re.compile(r"[^\d.,#-]*+(\d{1,3}(?:[., ]\d{3})+(?=[.,]\d\d?\b)|\d*)(?:[.,](\d+))?[^\d.,]*")
_COUNT = re.compile(r"-?\d{1,100}")
_OMOP_DOMAINS = {"Condition": "condition", "Drug": "medication", "Procedure": "procedure"}


def read_catalogue(
    path: Path, settings: InputSettings, only: Container[str] | None = None
) -> dict[str, Listing]:
    """The listings by key. `only` picks some out of a vocabulary too large to hold."""
    listings: dict[str, Listing] = {}
    with open_small_table(path, _any_sheet(settings)) as (name, header, rows):
        columns = by_usual_names(header, _USUAL_NAMES)
        if "item" not in columns:
            raise InputError(f"{name}: found no item column among {listed(header)}. Call it item.")
        is_omop = "concept" in header[columns["item"]].lower()
        for number, row in rows:
            cells: dict[str, object] = {role: row[at] for role, at in columns.items() if row[at]}
            if only is not None and cells.get("item") not in only:
                continue
            if is_omop and "category" in cells:
                cells["category"] = _OMOP_DOMAINS.get(row[columns["category"]], cells["category"])
            try:
                listing = msgspec.convert(_typed(cells), Listing, strict=False)
            except msgspec.ValidationError as error:
                raise InputError(f"{name}:{number}: {error}. Mend the row.") from None
            earlier = listings.get(listing.key)
            listings[listing.key] = earlier.overlaid(listing) if earlier else listing
    return listings


def _any_sheet(settings: InputSettings) -> InputSettings:
    """`--sheet` is about the workbook of events, not about this one."""
    return settings._replace(files=replace(settings.files, sheet=None))


def _typed(cells: dict[str, object]) -> dict[str, object]:
    """Read prices such as $1,250.00, and availability as a word or a count of stock."""
    if (
        "price" in cells
        and (price := _PRICE.fullmatch(str(cells["price"])))
        and any(price.groups())
    ):
        cells["price"] = float(f"{re.sub(r'[., ]', '', price[1])}.{price[2] or 0}")
    if "available" in cells:
        stock = str(cells["available"]).lower()
        is_count = _COUNT.fullmatch(stock)
        cells["available"] = int(stock) > 0 if is_count else _AVAILABLE.get(stock, stock)
    return cells


def read_roll_up(path: Path, settings: InputSettings) -> dict[str, str]:
    """The first column holds codes, and the second their groups."""
    with open_small_table(path, _any_sheet(settings)) as (name, header, rows):
        if len(header) < 2:
            raise InputError(
                f"{name} has one column. Give --roll-up a code and a group on each row."
            )
        groups: dict[str, str] = {}
        for number, (code, group, *_) in rows:
            if not (code and group) or groups.setdefault(code, group) != group:
                raise InputError(f"{name}:{number}: a code needs exactly one group. Mend the row.")
    return groups
