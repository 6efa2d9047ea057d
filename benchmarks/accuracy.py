"""Our models and published peers on the same events, predict-then-learn, in lists of ten."""

import argparse
import random
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from benchmarks.common import basket_files, interval, some_of
from benchmarks.peers.recommenders import PEERS
from benchmarks.peers.recommenders.peer import Peer
from benchmarks.scoring import FILES, TOP, Basket, Sums, baskets_in, rates, score_ours
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings.loading import load_settings

OURS = {
    "blend": {"model": "blend"},
    "default": {},
    "adjusted-confidence": {"model": "adjusted-confidence"},
    "no-prior": {"prior": "none", "k": 1},
}
_DAY_MS = 86_400_000


def cut_and_shuffled(baskets: list[Basket]) -> list[Basket]:
    """Each subject's first two baskets, with nothing to learn from the order within them."""
    seen = Counter()
    draw = random.Random(0)
    kept = []
    for basket in baskets:
        seen[basket.subject] += 1
        if seen[basket.subject] <= 2:
            kept.append(basket._replace(items=tuple(draw.sample(basket.items, len(basket.items)))))
    return kept


def days_of(baskets: list[Basket]) -> np.ndarray:
    """Since the earliest basket. If any has no time, they are taken to be a day apart."""
    times = [basket.time for basket in baskets]
    if None in times:
        return np.arange(len(times), dtype=float)
    return (np.array(times) - min(times)) / _DAY_MS


def score_peer(baskets: list[Basket], kind: type[Peer]) -> dict[str, Sums]:
    """By setting."""
    subjects = {name: n for n, name in enumerate(sorted({each.subject for each in baskets}))}
    names = sorted({item for each in baskets for item in each.items})
    numbers = {name: n for n, name in enumerate(names)}
    peer = kind(len(subjects), len(numbers))
    sums = defaultdict(int)
    for basket, day in zip(baskets, days_of(baskets), strict=True):
        items = np.array([numbers[item] for item in basket.items])
        found = dict(peer.rank(subjects[basket.subject], items))
        ranks = np.array(list(found.values()))
        ones = np.ones(len(found))
        scores = ones, (ranks == 1).mean(axis=1), len(items) * ones, (ranks > 0).sum(axis=1)
        sums[basket.subject] += np.array(scores)
        peer.learn(subjects[basket.subject], items, day)
    return {
        setting: {subject: each[:, column] for subject, each in sums.items()}
        for column, setting in enumerate(found)
    }


def show(name: str, for_correct: Sums, for_hits: Sums, note: str = "") -> None:
    baskets, correct, _, _ = np.array(list(for_correct.values())).T
    _, _, steps, hits = np.array(list(for_hits.values())).T
    print(f"  {name:20}{interval(correct, baskets)}  {interval(hits, steps)}  {note}", flush=True)


def show_peer(baskets: list[Basket], kind: type[Peer]) -> None:
    """A peer gets its best setting for each figure, chosen with hindsight."""
    found = score_peer(baskets, kind)
    for_correct = max(found, key=lambda setting: rates(found[setting])[0])
    for_hits = max(found, key=lambda setting: rates(found[setting])[1])
    note = f"of {len(found)}: {for_correct}; {for_hits}" if len(found) > 1 else ""
    show(kind.name, found[for_correct], found[for_hits], note)


def main() -> None:
    methods = [*OURS, *PEERS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=basket_files(FILES))
    parser.add_argument("--cold", action="store_true", help="two shuffled baskets a subject")
    parser.add_argument("--only", type=some_of(methods), default=methods, help=",".join(methods))
    arguments = parser.parse_args()
    for path in arguments.files:
        baskets = cut_and_shuffled(baskets_in(path)) if arguments.cold else baskets_in(path)
        print(f"{path.name}: AvgCorrect and hit rate, with 95% intervals over subjects")
        for name in arguments.only:
            if name in PEERS:
                show_peer(baskets, PEERS[name])
                continue
            with Embedded(load_settings({"top": TOP, **OURS[name]})) as runtime:
                sums = score_ours(baskets, runtime)
            show(name, sums, sums)


if __name__ == "__main__":
    main()
