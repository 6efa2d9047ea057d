"""What each store sells, from the same catalogue.csv that nextevent reads.

A row without a store is the default. A store's row replaces the cells that it fills.
"""

import csv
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
    listings = {row["item"]: dict(row) for row in rows if not row.get("store")}
    for row in rows:
        if row.get("store") == store:
            listings[row["item"]] |= {column: cell for column, cell in row.items() if cell}
    return {
        item: Product(item, row["name"], Decimal(row["price"]), row["available"] == "yes")
        for item, row in listings.items()
    }
