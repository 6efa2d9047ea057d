"""Generated shops with no pattern beyond popularity and repeat buying."""

import csv
import random
from datetime import UTC, datetime, timedelta
from itertools import accumulate

HABITS = "none", "share of purchases", "any item bought", "favourites", "last order"


def write_plain_shop(path, seed, orders=3000):
    """The seed chooses its size, its skew, and in which of `HABITS` its customers repeat."""
    draw = random.Random(seed)
    habit = HABITS[seed % len(HABITS)]
    customers = draw.choice([60, 200, 600])
    products = range(draw.choice([40, 200, 1000]))
    skew = draw.uniform(0.6, 1.3)
    weights = list(accumulate(1 / (rank + 1) ** skew for rank in products))
    loyalty = draw.uniform(0.2, 0.7)

    def popular():
        return draw.choices(products, cum_weights=weights)[0]

    favourites = [[popular() for _ in range(8)] for _ in range(customers)]
    pasts = [[] for _ in range(customers)]
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["customer_id", "order_id", "created_at", "sku"])
        for order in range(orders):
            who = draw.randrange(customers)
            bought = [item for basket in pasts[who] for item in basket]
            own = {
                "share of purchases": bought,
                "any item bought": sorted(set(bought)),
                "favourites": favourites[who],
                "last order": pasts[who] and pasts[who][-1],
            }.get(habit)
            picks = range(draw.randint(2, 8))
            items = {
                draw.choice(own) if own and draw.random() < loyalty else popular() for _ in picks
            }
            pasts[who].append(basket := draw.sample(sorted(items), len(items)))
            time = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(hours=2 * order)
            rows.writerows([f"c{who}", f"o{order}", time.isoformat(), f"p{n}"] for n in basket)
    return path
