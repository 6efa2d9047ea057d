"""What a catalogue is worth to the blend: on all steps, and where there is little else to go by.

A *first-time customer* has no earlier basket. An item has *under five sales* if fewer than five
earlier baskets held it. Each cell is AvgCorrect / hit rate in ten, over that slice's steps.
"""

import argparse
import time
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.common import data_folder
from benchmarks.scoring import TOP, Basket, baskets_in, score_ours
from nextevent.baskets.models.blend.model import Blend
from nextevent.core.subjects.scorecard import UNLISTED
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings.loading import load_settings

SLICES = "all steps", "first-time customers", "under five sales"


def ranks_of(baskets: list[Basket], catalogue: Path | None) -> tuple[list[np.ndarray], float]:
    """For each basket, where each of its items stood in the list before it. And the CPU-seconds."""
    ranks = []
    rank_and_learn = Blend.rank_and_learn

    # An accuracy record has only a basket's means, so the ranks are taken from the model itself.
    def noting(*arguments):
        ranking = rank_and_learn(*arguments)
        ranks.append(np.array(ranking.ranks))
        return ranking

    chosen = {"model": "blend", "top": TOP} | ({"catalogue": str(catalogue)} if catalogue else {})
    with (
        mock.patch.object(Blend, "rank_and_learn", noting),
        Embedded(load_settings(chosen)) as runtime,
    ):
        score_ours(baskets[:1], runtime)  # Loading the kernels is not timed.
        started = time.process_time()
        score_ours(baskets[1:], runtime)
        return ranks, time.process_time() - started


def slices_of(baskets: list[Basket]) -> list[np.ndarray]:
    """For each basket: by slice, and then by step, whether the step is in it."""
    sales, subjects, found = Counter(), set(), []
    for basket in baskets:
        is_first = basket.subject not in subjects
        found.append(np.array([(True, is_first, sales[item] < 5) for item in basket.items]).T)
        sales.update(basket.items)
        subjects.add(basket.subject)
    return found


def cells(ranks: list[np.ndarray], slices: list[np.ndarray]) -> list[str]:
    found = []
    for number in range(len(SLICES)):
        chosen = (each[within[number]] for each, within in zip(ranks, slices, strict=True))
        by_basket = [each for each in chosen if len(each)]
        if not by_basket:
            found.append("no steps")
            continue
        avg_correct = np.mean([np.mean(each == 1) for each in by_basket])
        found.append(f"{avg_correct:.4f} / {np.mean(np.concatenate(by_basket) != UNLISTED):.4f}")
    return found


def main() -> None:
    folder = data_folder() / "baskets"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=folder / "onlineretail.csv.gz")
    parser.add_argument(
        "catalogues", nargs="*", type=Path, default=[folder / "onlineretail_items.csv"]
    )
    parser.add_argument("--baskets", type=int, help="only so many of the file's first")
    arguments = parser.parse_args()
    baskets = baskets_in(arguments.file)[: arguments.baskets]
    slices = slices_of(baskets)
    half = len(baskets) // 2
    print("| catalogue | baskets |", *(f"{name} |" for name in SLICES), "CPU-s |")
    for catalogue in (None, *arguments.catalogues):
        ranks, seconds = ranks_of(baskets, catalogue)
        name = catalogue.name if catalogue else "none"
        print("", name, "all", *cells(ranks, slices), f"{seconds:.1f}", "", sep=" | ")
        later = cells(ranks[half:], slices[half:])
        print("", name, "later half", *later, "", "", sep=" | ", flush=True)


if __name__ == "__main__":
    main()
