"""Invents a grocer's exports, orders.csv and catalogue.csv: python generate.py FOLDER

The orders hold what each placement looks for. A shopper buys its staples at intervals of its own
(`due`), and has favourite meals but now and then tries another (`discover`). A meal takes one
product (`substitutes`) from each of its categories (`together`). A seed always gives the same
orders, dated so that they end yesterday.
"""

import argparse
import csv
import random
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

SHOPPERS = 200
DAYS = 90
PRICES = {
    "milk": {"Whole milk": 1.20, "Oat milk": 1.90},
    "bread": {"Sourdough": 3.40, "Rye bread": 2.60},
    "eggs": {"Eggs": 2.80},
    "fruit": {"Bananas": 1.10, "Apples": 2.20},
    "coffee": {"Ground coffee": 5.50, "Coffee beans": 7.20},
    "household": {"Dish soap": 1.80, "Kitchen roll": 2.50},
    "pasta": {"Spaghetti": 1.30, "Penne": 1.40},
    "pasta sauce": {"Tomato sauce": 2.10, "Pesto": 2.90},
    "cheese": {"Parmesan": 4.20, "Pecorino": 4.60},
    "tortillas": {"Corn tortillas": 2.00, "Flour tortillas": 1.80},
    "salsa": {"Mild salsa": 2.30, "Hot salsa": 2.40},
    "vegetables": {"Avocados": 2.70},
    "rice": {"Basmati rice": 2.40, "Jasmine rice": 2.50},
    "curry paste": {"Red curry paste": 2.20, "Green curry paste": 2.20},
    "tins": {"Coconut milk": 1.50},
    "cereal": {"Granola": 3.60, "Muesli": 3.10},
    "yoghurt": {"Greek yoghurt": 1.70, "Skyr": 1.90},
    "berries": {"Blueberries": 2.90, "Raspberries": 3.20},
    "pharmacy": {"Antacid tablets": 3.90},
    "tea": {"Ginger tea": 2.30},
}
# The usual days between purchases.
STAPLES = {"milk": 6, "fruit": 7, "bread": 8, "eggs": 12, "coffee": 20, "household": 28}
MEALS = [
    ("pasta", "pasta sauce", "cheese"),
    ("tortillas", "salsa", "vegetables"),
    ("rice", "curry paste", "tins"),
    ("cereal", "yoghurt", "berries"),
    ("pharmacy", "tea"),
]
NOT_VEGAN = {"Whole milk", "Eggs", "Pesto", "Parmesan", "Pecorino", "Greek yoghurt", "Skyr"}
ALLERGENS = {"Pesto": "nuts|milk", "Granola": "nuts", "Muesli": "nuts", "Eggs": "eggs"}
ALLERGENS |= dict.fromkeys(["Whole milk", "Parmesan", "Pecorino", "Greek yoghurt", "Skyr"], "milk")
# Nobody has bought it yet, so only a campaign or a filter lists it.
NEW_PRODUCT = "Own pesto", "pasta sauce", 1.90
OUT_OF_STOCK = {"harbour": ["Spaghetti", "Mild salsa"], "market": ["Basmati rice", "Skyr"]}
LOCAL_PRICES = {"harbour": {"Penne": 1.60, "Parmesan": 4.50}, "market": {}}


def item_of(name: str) -> str:
    return name.lower().replace(" ", "-")


def trips(chance: random.Random) -> Iterator[tuple[int, list[str]]]:
    """One shopper's orders: the day of each, and its products."""
    intervals = {
        chance.choice(list(PRICES[category])): days * chance.uniform(0.7, 1.4)
        for category, days in chance.sample(list(STAPLES.items()), 5)
    }
    runs_out = {name: chance.uniform(0, days) for name, days in intervals.items()}
    favourites = chance.sample(MEALS, 2)
    day = chance.randrange(7)
    while day < DAYS:
        basket = [name for name in intervals if runs_out[name] <= day + 2]
        for name in basket:
            runs_out[name] = day + intervals[name]
        meal = chance.choice(favourites if chance.random() < 0.9 else MEALS)
        needed = [category for category in meal if chance.random() < 0.9]
        basket += [chance.choice(list(PRICES[category])) for category in needed]
        chance.shuffle(basket)
        yield day, basket
        day += chance.randint(4, 8)


def orders(chance: random.Random) -> Iterator[tuple[object, ...]]:
    yield "order_id", "customer_id", "created_at", "sku"
    morning = datetime.now(UTC).replace(hour=9, minute=0, second=0, microsecond=0)
    for number in range(1, SHOPPERS + 1):
        shopper = f"u{number}"
        for day, basket in trips(chance):
            time = morning - timedelta(days=DAYS - day) + timedelta(minutes=chance.randrange(600))
            for name in basket:
                yield f"{shopper}-{day}", shopper, time.isoformat(), item_of(name)


def catalogue() -> Iterator[tuple[object, ...]]:
    """A store's row gives only what differs from the row without a store."""
    yield "item", "store", "name", "category", "price", "available", "vegan", "allergens"
    sold = [
        (name, category, prices[name]) for category, prices in PRICES.items() for name in prices
    ]
    for name, category, price in [*sold, NEW_PRODUCT]:
        # A blank would mean "unknown", and no filter on allergens would let the product through.
        diet = "no" if name in NOT_VEGAN else "yes", ALLERGENS.get(name, "none")
        yield item_of(name), "", name, category, f"{price:.2f}", "yes", *diet
    for store, names in OUT_OF_STOCK.items():
        for name in names:
            yield item_of(name), store, "", "", "", "no", "", ""
    for store, prices in LOCAL_PRICES.items():
        for name, price in prices.items():
            yield item_of(name), store, "", "", f"{price:.2f}", "", "", ""


def write(path: Path, rows: Iterable[tuple[object, ...]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    print(f"Wrote {path}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Invent a grocer's orders and catalogue.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    write(arguments.folder / "orders.csv", orders(random.Random(arguments.seed)))
    write(arguments.folder / "catalogue.csv", catalogue())
