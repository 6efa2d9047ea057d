"""The placements on real baskets: their accuracy beside their peers, their scores, and speed."""

import argparse
import random
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from itertools import compress, pairwise
from pathlib import Path

import numpy as np

from benchmarks.common import data_folder, interval, some_of
from benchmarks.peers.recommenders.peer import leaders
from benchmarks.peers.recommenders.tifu import Tifu
from benchmarks.scoring import TOP, Basket, baskets_in
from nextevent import Predictor
from nextevent.baskets.history import DAY
from nextevent.core.arrival import wall_clock
from nextevent.settings.registry import NEXT, PLACEMENTS
from tests.support.events import shop_for

FILES = {
    "basket": ("journey_products", "journey_types", "onlineretail"),
    "peers": ("journey_products", "journey_types"),
    "discover": ("onlineretail", "journey_types", "prescriptions"),
    "together": ("journey_products",),
    "speed": ("journey_products",),
}
COMMONEST = 200
DISTANCES = 0, 0.04, 1, 7, 30, 120, np.inf
"""Days since an item was last bought: the bounds of the groups whose scores are checked."""
LAPSED_DAYS = 30, 60
LEAST_CASES = 500
GAINS = 1 / np.log2(np.arange(TOP) + 2)
"""What a hit adds to the DCG, by its place."""


def learn(predictor: Predictor, basket: Basket) -> None:
    predictor.learn(basket.subject, basket.items, time=basket.time)


def is_judged(baskets: list[Basket]) -> list[bool]:
    """For each basket: whether it comes after its subject's second."""
    seen = Counter()
    judged = []
    for basket in baskets:
        judged.append(seen[basket.subject] >= 2)
        seen[basket.subject] += 1
    return judged


def print_accuracy(name: str, baskets: list[Basket], hits: list[list[list[bool]]]) -> None:
    """`hits` is by setting, by basket and by place in the list. Each figure has its best setting.

    Recall and NDCG are means over baskets, with intervals over subjects.
    """
    judged = np.array(is_judged(baskets))
    sizes = np.array([len(each.items) for each in baskets])[judged]
    _, subjects = np.unique(
        [each.subject for each in compress(baskets, judged)], return_inverse=True
    )
    found = np.array(hits)[:, judged]
    counts = found.sum(axis=2)
    ndcg = found @ GAINS / GAINS.cumsum()[np.minimum(sizes, TOP) - 1]
    figures = []
    for title, values in {"recall": counts / sizes, "NDCG": ndcg}.items():
        best = values[values.mean(axis=1).argmax()]
        spread = interval(np.bincount(subjects, best), np.bincount(subjects)).partition(" ")[2]
        figures.append(f"{title} {best.mean():.4f} {spread}")
    by_item = counts.sum(axis=1).max() / sizes.sum()
    print(f"  {name:12}{', '.join(figures)}, recall by item {by_item:.4f}", flush=True)


def hits_in(listed: Sequence[object], came: Collection[object]) -> list[bool]:
    return [item in came for item in listed] + [False] * (TOP - len(listed))


def print_calibration(
    title: str, groups: dict[str, np.ndarray], said: np.ndarray, came: np.ndarray
) -> None:
    """For each group of listed items that is large enough: the mean score and the share bought."""
    shares = (
        f"{name}: {100 * said[chosen].mean():.1f} ({100 * came[chosen].mean():.1f})"
        for name, chosen in groups.items()
        if chosen.sum() >= LEAST_CASES
    )
    print(f"    {title:24}{'  '.join(shares)}")


def next_basket(baskets: list[Basket], catalogue: Path | None = None) -> None:
    """The accuracy of `basket` and `due`, and their mean scores beside the shares that came."""
    hits = {"basket": [], "due": []}
    cases = {name: [] for name in hits}
    visited, bought = {}, {}
    # The placements do not depend on the cart's model, so that is the cheapest.
    settings = {"model": "support"} | ({"catalogue": str(catalogue)} if catalogue else {})
    with Predictor(top=TOP, score_placement=["basket"], **settings) as predictor:
        for each in baskets:
            away = (each.time - visited.get(each.subject, np.nan)) / DAY
            for name, own in hits.items():
                listed = predictor.recommend(each.subject, placement=name, time=each.time)
                own.append(hits_in([entry.item for entry in listed], each.items))
                for entry in listed:
                    since = (each.time - bought.get((each.subject, entry.item), np.nan)) / DAY
                    cases[name].append((entry.score, entry.item in each.items, away, since))
            learn(predictor, each)
            visited[each.subject] = each.time
            bought.update({(each.subject, item): each.time for item in each.items})
    for name, own in hits.items():
        print_accuracy(name, baskets, [own])
        said, came, away, since = np.transpose(cases[name])
        tenths = {f".{n}": np.floor(10 * said).clip(max=9) == n for n in range(10)}
        print_calibration("by tenth", tenths, said, came)
        for days in LAPSED_DAYS:
            lapsed = {tenth: chosen & (away > days) for tenth, chosen in tenths.items()}
            print_calibration(f"away over {days} days", lapsed, said, came)
        spans = {f"{a:g}": (a <= since) & (since < b) for a, b in pairwise(DISTANCES)}
        print_calibration("by days since bought", spans | {"new": np.isnan(since)}, said, came)


class TunedTifu(Tifu):
    """With more settings than the cart's benchmark can afford."""

    DECAYS = (0.9, 0.7), (1.0, 0.6), (1.0, 0.7), (1.0, 0.9)
    NEIGHBOURS = 30, 100, 300
    ALPHAS = 0.3, 0.5, 0.6, 0.7, 0.8, 0.9


def peers(baskets: list[Basket]) -> None:
    """The accuracy of the peers of `basket` and `due`, on the same baskets."""
    subjects = {name: n for n, name in enumerate({each.subject: None for each in baskets})}
    numbers = {item: n for n, item in enumerate({i: None for each in baskets for i in each.items})}
    tifu = TunedTifu(len(subjects), len(numbers))
    of_tifu, of_frequency = defaultdict(list), defaultdict(list)
    for each in baskets:
        subject = subjects[each.subject]
        came = np.array([numbers[item] for item in each.items])
        wanted = set(came.tolist())
        for setting, candidates, scores in tifu.scores(subject, came[:0]):
            best = leaders(scores + tifu.ties[candidates.items], came[:0])
            of_tifu[setting].append(hits_in(candidates.items[best].tolist(), wanted))
        items, ordinals = tifu.purchases(subject)
        counts = np.bincount(items, minlength=len(numbers)) + tifu.ties
        of_frequency["popular first"].append(hits_in(leaders(counts, came[:0]).tolist(), wanted))
        counts[items] += (1 + ordinals) / (2 + len(ordinals))
        of_frequency["latest first"].append(hits_in(leaders(counts, came[:0]).tolist(), wanted))
        tifu.learn(subject, came, 0)
    print_accuracy(Tifu.name, baskets, list(of_tifu.values()))
    print_accuracy("frequency", baskets, list(of_frequency.values()))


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
    parser.add_argument("--catalogue", type=Path, help="for basket and due; default: none")
    arguments = parser.parse_args()
    parts = {part.__name__: part for part in (peers, discover, together, speed)}
    parts["basket"] = partial(next_basket, catalogue=arguments.catalogue)
    for name in arguments.only:
        usual = [data_folder() / f"baskets/{each}.csv.gz" for each in FILES[name]]
        for path in arguments.files or usual:
            print(f"{name}, {path.name}", flush=True)
            parts[name](baskets_in(path))


if __name__ == "__main__":
    main()
