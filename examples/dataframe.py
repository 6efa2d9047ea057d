"""The library on a pandas DataFrame of order lines: python examples/dataframe.py"""

import pandas as pd

from nextevent import Predictor

orders = pd.DataFrame(
    {
        "customer": ["ann", "ann", "ann", "ann", "bob", "bob"],
        "order": [1, 1, 2, 2, 3, 3],
        "product": ["salsa", "chips", "salsa", "chips", "salsa", "lime"],
    }
)

with Predictor(k=1) as predictor:
    for (customer, order), lines in orders.groupby(["customer", "order"], sort=False):
        predictor.learn(customer, lines["product"], basket=order)
    rows = [
        (customer, entry.item, entry.score, entry.because.source)
        for customer in ("ann", "bob", "someone new")
        for entry in predictor.recommend(customer, ["salsa"], top=1)
    ]
print(pd.DataFrame(rows, columns=["customer", "next", "score", "source"]))
