"""The blend beside release 1's, on generated shoppers of whose catalogue a tenth is promoted.

The item of rank r, from 1, has weight 1 / (r + 10). Each week a new tenth of the items, drawn at
random, is several times likelier. A shopper comes only a few times, at random, and takes part of
each basket from a few favourites, among which promotions work too. Order within a basket means
nothing. The same seed always gives the same file.
"""

import argparse
import csv
import json
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks import release
from benchmarks.common import run
from benchmarks.scoring import TOP

ITEMS = 5_000
SHOPPERS = 4_000
WEEKS = 26
MEAN_BASKETS = 3
MEAN_DRAWS = 8
FAVOURITES = 20
FAVOURITE_SHARE = 0.3
PROMOTED_SHARE = 0.1
_START = datetime(2025, 1, 6)


def rows(seed: int, lift: float) -> Iterator[tuple[str, str, str, str]]:
    """Shopper, basket, time and item, in time order. A promoted item's weight is times `lift`."""
    random = np.random.default_rng(seed)
    usual = 1 / (np.arange(1, ITEMS + 1) + 10)
    favourites = random.choice(ITEMS, (SHOPPERS, FAVOURITES), p=usual / usual.sum())
    shoppers = np.repeat(np.arange(SHOPPERS), random.geometric(1 / MEAN_BASKETS, SHOPPERS))
    random.shuffle(shoppers)
    weeks = np.sort(random.uniform(0, WEEKS, len(shoppers)))
    for week in range(WEEKS):
        lifts = np.ones(ITEMS)
        lifts[random.choice(ITEMS, round(PROMOTED_SHARE * ITEMS), replace=False)] = lift
        chances = usual * lifts / (usual @ lifts)
        for basket in np.flatnonzero(weeks.astype(int) == week):
            own = favourites[shoppers[basket]]
            draws = 1 + random.poisson(MEAN_DRAWS - 1)
            items = np.where(
                random.random(draws) < FAVOURITE_SHARE,
                random.choice(own, draws, p=lifts[own] / lifts[own].sum()),
                random.choice(ITEMS, draws, p=chances),
            )
            time = (_START + timedelta(weeks=weeks[basket])).isoformat(timespec="seconds")
            for item in dict.fromkeys(items.tolist()):
                yield f"shopper-{shoppers[basket]}", f"basket-{basket}", time, f"item-{item}"


def scores_of(path: Path, environment: dict[str, str] | None = None) -> np.ndarray:
    """AvgCorrect and hit rate."""
    replay = run(
        "replay", path, "--model", "blend", "--top", TOP, "--json", environment=environment
    )
    main = json.loads(replay.output)["accuracy"]["main"]
    return np.array([main["avg_correct"], main["hit_rate"]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="how many files to generate")
    parser.add_argument("--lift", type=float, default=5, help="how much likelier, when promoted")
    arguments = parser.parse_args()
    print("AvgCorrect / hit rate")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "promotions.csv")
        for seed in range(arguments.seeds):
            with path.open("w", newline="") as file:
                writer = csv.writer(file)
                writer.writerow(["customer_id", "basket_id", "timestamp", "item"])
                writer.writerows(rows(seed, arguments.lift))
            ours = scores_of(path)
            released = scores_of(path, release.environment())
            print(
                f"  seed {seed}:",
                "{:.4f} / {:.4f},".format(*ours),
                "release 1 {:.4f} / {:.4f},".format(*released),
                "gain {:+.0%} / {:+.0%}".format(*(ours / released - 1)),
                flush=True,
            )


if __name__ == "__main__":
    main()
