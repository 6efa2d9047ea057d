"""The placements on real baskets: `due` against its peers, `discover`, `together`, and speed."""

import argparse
import random
import time
from bisect import bisect
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from benchmarks.common import data_folder, some_of
from benchmarks.peers.recommenders.tifu import Tifu
from benchmarks.scoring import TOP, Basket, baskets_in
from nextevent import Predictor
from nextevent.baskets.history import DAY
from nextevent.core.arrival import wall_clock
from nextevent.settings.registry import NEXT, PLACEMENTS
from tests.support.events import shop_for

FILES = {
    "due": ("journey_products", "journey_types"),
    "calibration": ("journey_products", "journey_types", "onlineretail"),
    "discover": ("onlineretail", "journey_types", "prescriptions"),
    "together": ("journey_products",),
    "speed": ("journey_products",),
}
COMMONEST = 200
DISTANCES = 0.04, 1, 7, 30, 120


def learn(predictor: Predictor, basket: Basket) -> None:
    predictor.learn(basket.subject, basket.items, time=basket.time)


def due(baskets: list[Basket]) -> None:
    """Recall in ten, over all baskets after each subject's second: by basket, and by item."""
    subjects = {name: n for n, name in enumerate({each.subject: None for each in baskets})}
    numbers = {item: n for n, item in enumerate({i: None for each in baskets for i in each.items})}
    tifu = Tifu(len(subjects), len(numbers))
    counts = defaultdict(Counter)
    hits = defaultdict(list)
    sizes = []
    with Predictor(top=TOP, prior="none", score_placement=["due"]) as predictor:
        for basket in baskets:
            subject = subjects[basket.subject]
            came = np.array([numbers[item] for item in basket.items])
            if len(tifu.histories[subject]) >= 2:
                sizes.append(len(came))
                listed = predictor.recommend(basket.subject, placement="due", time=basket.time)
                hits["due"].append(sum(entry.item in basket.items for entry in listed))
                frequent = counts[subject].most_common(TOP)
                hits["frequency"].append(sum(item in basket.items for item, _ in frequent))
                for setting, candidates, scores in tifu.scores(subject, came[:0]):
                    scores = scores + tifu.ties[candidates.items]
                    best = candidates.items[
                        np.argpartition(-scores, min(TOP, len(scores) - 1))[:TOP]
                    ]
                    hits[setting].append(len(set(best.tolist()).intersection(came.tolist())))
            learn(predictor, basket)
            tifu.learn(subject, came, 0)
            counts[subject].update(basket.items)
    recalls = {
        name: (np.mean(np.divide(own, sizes)), sum(own) / sum(sizes)) for name, own in hits.items()
    }
    ours = {name: recalls.pop(name) for name in ("due", "frequency")}
    for name, (by_basket, by_item) in (
        ours | {Tifu.name: np.max(list(recalls.values()), 0)}
    ).items():
        print(f"  {name:12}by basket {by_basket:.4f}, by item {by_item:.4f}")


def calibration(baskets: list[Basket]) -> None:
    """The mean chance of what `due` lists, and the share that came, by days since its purchase."""
    bought = {}
    sums = np.zeros((len(DISTANCES) + 1, 3))
    with Predictor(top=TOP, prior="none", score_placement=["due"]) as predictor:
        for basket in baskets:
            for entry in predictor.recommend(basket.subject, placement="due", time=basket.time):
                days = (basket.time - bought[basket.subject, entry.item]) / DAY
                sums[bisect(DISTANCES, days)] += 1, entry.score, entry.item in basket.items
            learn(predictor, basket)
            bought.update({(basket.subject, item): basket.time for item in basket.items})
        accuracy = predictor.summary().placements["due"]["main"]
    print(f"  AvgCorrect {accuracy.avg_correct:.5f}, recall {accuracy.hit_rate:.4f}")
    for start, (listed, chances, came) in zip((0, *DISTANCES), sums, strict=True):
        if listed:
            shares = f"{chances / listed:.1%} said, {came / listed:.1%} came"
            print(f"  from day {start:<5g}{listed:7,.0f} listed: {shares}")


def discover(baskets: list[Basket]) -> None:
    """The hit rate on first-time purchases."""
    # Live events may not be of the future, where MIMIC has put its patients' dates.
    ahead = max(0, max(each.time or 0 for each in baskets) - wall_clock())
    with Predictor(top=TOP, score_placement=["discover"]) as predictor:
        for each in baskets:
            time = each.time and each.time - ahead
            outputs = predictor.process(shop_for(each.items, each.id, each.subject, time=time))
            assert not outputs.rejected, outputs.rejected[0]
        for name, accuracy in predictor.summary().placements["discover"].items():
            print(f"  {name:12}{accuracy.hit_rate:.4f}")


def together(baskets: list[Basket]) -> None:
    """How many of the commonest items get a list, and how many lists one item leads."""
    supports = Counter(item for each in baskets for item in each.items)
    with Predictor(top=TOP) as predictor:
        for basket in baskets:
            learn(predictor, basket)
        for placement in (NEXT, "together", "substitutes"):
            commonest = (item for item, _ in supports.most_common(COMMONEST))
            lists = [predictor.recommend("new", [item], placement=placement) for item in commonest]
            leaders = Counter(listed[0].item for listed in lists if listed)
            most = max(leaders.values(), default=0)
            print(f"  {placement:12}{leaders.total()} lists of {COMMONEST}; one item leads {most}")


def speed(baskets: list[Basket]) -> None:
    """The library's CPU time for a request about a real subject and the start of a real basket."""
    asked = random.Random(0).sample(baskets, 1000)
    seconds = defaultdict(list)
    with Predictor(score_placement=list(PLACEMENTS)) as predictor:
        for basket in baskets:
            learn(predictor, basket)
        for _ in range(5):
            for placement in (NEXT, *PLACEMENTS):
                started = time.process_time()
                for basket in asked:
                    predictor.recommend(basket.subject, basket.items[:3], placement=placement)
                seconds[placement].append((time.process_time() - started) / len(asked))
    for placement, measured in seconds.items():
        ratio = np.median(measured) / np.median(seconds[NEXT])
        print(f"  {placement:12}{1e6 * np.median(measured):4.0f} CPU-µs, {ratio:.2f} × next")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="default: some for each part")
    parser.add_argument("--only", type=some_of(list(FILES)), default=list(FILES))
    arguments = parser.parse_args()
    parts = {part.__name__: part for part in (due, calibration, discover, together, speed)}
    for name in arguments.only:
        usual = [data_folder() / f"baskets/{each}.csv.gz" for each in FILES[name]]
        for path in arguments.files or usual:
            print(f"{name}, {path.name}", flush=True)
            parts[name](baskets_in(path))


if __name__ == "__main__":
    main()
