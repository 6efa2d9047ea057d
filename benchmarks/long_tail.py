"""Generates shoppers of a long-tail catalogue, as gzipped JSON Lines of native events.

The item of rank r, from 1, is drawn with weight 1 / (r + 10). Every subject has two baskets, and
all the first come before all the second, so no cache smaller than the state holds a subject until
it returns. The same count of subjects always gives the same events. Neither writing the file nor
replaying it needs memory that grows with it.
"""

import argparse
import gzip
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.common import GENERATED

ITEMS = 200_000
MEAN_DRAWS = 20
"""A basket has a Poisson number of draws. An item that is drawn twice is added once."""
BASKETS_A_SUBJECT = 2
SEED = 0
_CHUNK_BASKETS = 2_000
_START_MS = 1_735_689_600_000  # 2025-01-01
_SPAN_MS = 7 * 86_400_000


def baskets(count: int) -> Iterator[list[bytes]]:
    """The items of each, in the order of adding."""
    random = np.random.default_rng(SEED)
    ranks = np.arange(1, ITEMS + 1)
    cumulative = np.cumsum(1 / (ranks + 10))
    names = np.array([b"item-%d" % rank for rank in ranks.tolist()], object)
    for first in range(0, count, _CHUNK_BASKETS):
        sizes = random.poisson(MEAN_DRAWS, min(_CHUNK_BASKETS, count - first)).clip(min=1)
        points = random.uniform(0, cumulative[-1], sizes.sum())
        drawn = names[np.searchsorted(cumulative, points)].tolist()
        start = 0
        for size in sizes.tolist():
            yield list(dict.fromkeys(drawn[start : start + size]))
            start += size


def write(subjects: int, path: Path, as_orders: bool) -> None:
    """`as_orders` gives the same baskets as backfill, one event each."""
    count = BASKETS_A_SUBJECT * subjects
    # Under another name until it is whole, so that an interrupted run leaves nothing to reuse.
    draft = path.with_suffix(".partial")
    with gzip.open(draft, "wb", compresslevel=1) as file:
        for number, items in enumerate(baskets(count)):
            time = _START_MS + number * _SPAN_MS // count
            fields = b'"subject":"s%d","basket":"b%d","time":%d' % (number % subjects, number, time)
            if as_orders:
                close = b'{"type":"basket-closed",%s,"backfill":true,"items":["%s"]}\n'
                file.write(close % (fields, b'","'.join(items)))
                continue
            before = b'{"type":"item-added",%s,"item":"' % fields
            after = b'"}\n'
            adds = before + (after + before).join(items) + after
            file.write(adds + b'{"type":"basket-closed",%s}\n' % fields)
    draft.rename(path)


def path_of(subjects: int, as_orders: bool) -> Path:
    return GENERATED / f"long-tail-{'orders-' * as_orders}{subjects}.jsonl.gz"


def file_of(subjects: int, as_orders: bool = False) -> Path:
    """Generated on first use, in another process so that this one's peak memory stays low."""
    if not path_of(subjects, as_orders).exists():
        command = [sys.executable, "-m", "benchmarks.long_tail", str(subjects)]
        command += ["--as-orders"] * as_orders
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return path_of(subjects, as_orders)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", type=int)
    parser.add_argument("--as-orders", action="store_true", help="one backfill event a basket")
    arguments = parser.parse_args()
    subjects, as_orders = arguments.subjects, arguments.as_orders
    print(f"Generating {subjects:,} subjects...", file=sys.stderr)
    GENERATED.mkdir(exist_ok=True)
    write(subjects, path_of(subjects, as_orders), as_orders)
    print(path_of(subjects, as_orders))


if __name__ == "__main__":
    main()
