"""What each store sells, from the same catalogue.csv that nextevent reads.

A row without a store is the default. A store's row replaces the cells that it fills.
"""

import csv
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

ONLY_STORE = "main"
"""For a catalogue in which no row names a store."""


@dataclass(frozen=True)
class Product:
    item: str
    name: str
    price: Decimal
    in_stock: bool


def read_stores(path: Path) -> dict[str, dict[str, Product]]:
    """Each store's products, by item."""
    with path.open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    stores = sorted({row["store"] for row in rows if row.get("store")}) or [ONLY_STORE]
    return {store: _products_of(store, rows) for store in stores}


def _products_of(store: str, rows: list[dict[str, str]]) -> dict[str, Product]:
    """One that only other stores have is out of stock. One with no price is not sold."""
    elsewhere = {row["item"]: row | {"available": "no"} for row in rows}
    own: dict[str, dict[str, str]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: bool(row.get("store"))):
        if row.get("store") in (None, "", store):
            own[row["item"]] |= {column: cell for column, cell in row.items() if cell}
    return {
        item: Product(item, row.get("name") or item, Decimal(row["price"]), _is_in_stock(row))
        for item, row in (elsewhere | own).items()
        if row.get("price")
    }


def _is_in_stock(row: dict[str, str]) -> bool:
    """Yes or no, or a number in stock."""
    cell = row.get("available", "yes").strip().lower()
    return int(cell) > 0 if cell.isdecimal() else cell in ("yes", "y", "true")
