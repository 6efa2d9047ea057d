"""Our models and published peers on the same events, predict-then-learn, in lists of ten."""

import argparse
import random
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from benchmarks.common import data_folder, interval
from benchmarks.peers.recommenders import PEERS, TOP
from nextevent.events import ADDED, CLOSED, Batch, Event
from nextevent.formats.files import InputFile
from nextevent.runtime.embedded import Embedded
from nextevent.settings import Settings
from nextevent.settings.loading import load_settings

FILES = "onlineretail", "journey_types", "prescriptions"
OURS = {"--prior none": {"prior": "none", "k": 1}, "default": {}, "blend": {"model": "blend"}}

Basket = tuple[str, str, int | None, tuple[str, ...]]
Sums = dict[str, np.ndarray]
"""By subject: baskets, the sum of their AvgCorrect, steps and hits."""


def default_files() -> list[Path]:
    return [data_folder() / f"baskets/{name}.csv.gz" for name in FILES]


def baskets_in(path: Path) -> list[Basket]:
    found = defaultdict(dict)
    for batch in InputFile(path, Settings().inputs).batches(lambda _: None):
        for event in batch.unbundled().events:
            if isinstance(event, Event) and event.item:
                found[event.subject, event.basket, event.time][event.item] = None
    return [(*key, tuple(items)) for key, items in found.items()]


def cut_and_shuffled(baskets: list[Basket]) -> list[Basket]:
    seen, draw = Counter(), random.Random(0)
    kept = [each for each in baskets if seen.update([each[0]]) or seen[each[0]] <= 2]
    return [(*each[:3], tuple(draw.sample(each[3], len(each[3])))) for each in kept]


def score_ours(baskets: list[Basket], runtime: Embedded) -> Sums:
    sums = defaultdict(lambda: np.zeros(4))
    for subject, basket, time, items in baskets:
        adds = Event(ADDED, subject, basket, time=time, items=items)
        (record,) = runtime.shard.process(Batch.of([adds, Event(CLOSED, subject, basket)])).accuracy
        scores = record.accuracy["main"]
        sums[subject] += 1, scores.avg_correct, record.steps, scores.hit_rate * record.steps
    return sums


def score_peer(baskets: list[Basket], kind: type) -> dict[str, Sums]:
    subjects = {name: n for n, name in enumerate(sorted({each[0] for each in baskets}))}
    numbers = {name: n for n, name in enumerate(sorted({i for each in baskets for i in each[3]}))}
    peer, sums = (
        kind(len(subjects), len(numbers)),
        defaultdict(lambda: defaultdict(lambda: np.zeros(4))),
    )
    for subject, _, _, items in baskets:
        basket = np.array([numbers[item] for item in items])
        for setting, ranks in peer.rank(subjects[subject], basket):
            listed = ranks.tolist()
            sums[setting][subject] += (
                1,
                listed.count(1) / len(items),
                len(items),
                len(items) - listed.count(0),
            )
        peer.learn(subjects[subject], basket)
    return sums


def rates(sums: Sums) -> tuple[float, float]:
    baskets, correct, steps, hits = sum(sums.values())
    return correct / baskets, hits / steps


def show(name: str, for_correct: Sums, for_hits: Sums, note: str = "") -> None:
    first, second = (np.array(list(each.values())).T for each in (for_correct, for_hits))
    print(
        f"  {name:14}{interval(first[1], first[0])}  {interval(second[3], second[2])}  {note}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=default_files())
    parser.add_argument("--cold", action="store_true", help="two shuffled baskets a subject")
    arguments = parser.parse_args()
    for path in arguments.files:
        baskets = cut_and_shuffled(baskets_in(path)) if arguments.cold else baskets_in(path)
        print(f"{path.name}: AvgCorrect and hit rate, with 95% intervals over subjects")
        for name, flags in OURS.items():
            with Embedded(load_settings({"top": TOP, **flags})) as runtime:
                show(name, *[score_ours(baskets, runtime)] * 2)
        for kind in () if arguments.cold else PEERS:
            found = score_peer(baskets, kind)
            # A peer gets its best setting for each figure, chosen with hindsight.
            best = [max(found, key=lambda setting: rates(found[setting])[n]) for n in (0, 1)]
            show(kind.name, found[best[0]], found[best[1]], "; ".join(filter(None, best)))


if __name__ == "__main__":
    main()
