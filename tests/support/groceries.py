"""The start of the bundled sample, for tests that need real baskets but not a year of them."""

import gzip
from itertools import islice

from nextevent import samples


def some_groceries(folder, rows):
    file = folder / "groceries.csv"
    with gzip.open(samples.GROCERIES, "rb") as whole:
        file.write_bytes(b"".join(islice(whole, 1 + rows)))
    return file
