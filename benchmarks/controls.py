"""What a shop's controls cost and gain, and how fast `fit` is.

Speeds are ratios of CPU times within one run, as the median of rounds that take turns. The
range is that of their middle half.
"""

import argparse
import csv
import gzip
import random
import statistics
import time
from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from itertools import groupby
from operator import itemgetter

from benchmarks.common import basket_files, some_of
from nextevent import Predictor
from nextevent.io.files import InputFile
from nextevent.runtime.embedded.replay import replay
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings import Settings

LISTINGS = 200_000
CAMPAIGNS = 100
ROUNDS = 60


def orders_of(name: str) -> list[tuple[str, str, datetime, list[str]]]:
    (path,) = basket_files([name])
    with gzip.open(path, "rt") as file:
        rows = list(csv.reader(file))[1:]
    return [
        (subject, basket, datetime.fromisoformat(moment), [row[3] for row in lines])
        for (subject, basket, moment), lines in groupby(rows, key=itemgetter(0, 1, 2))
    ]


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def requests() -> None:
    """Real histories, in a catalogue that is padded with products that have not sold."""
    orders, draw = orders_of("journey_products"), random.Random(1)
    sold = sorted({item for *_, items in orders for item in items})
    names = sold + [f"new-{number}" for number in range(LISTINGS - len(sold))]
    listings = [
        {
            "item": item,
            "category": f"c{draw.randrange(500)}",
            "price": draw.randrange(50, 2000) / 100,
            "attributes": {"brand": f"b{draw.randrange(100)}", "vegan": draw.random() < 0.3},
        }
        for item in names
    ]
    carts = [(subject, items[:3]) for subject, _, _, items in draw.sample(orders, 200)]
    filters = {
        "keeps 15%": {"vegan": True, "price": {"max": 10}},
        "keeps 1%": {"brand": "b7"},
    }

    def asking(predictor: Predictor, **fields: object) -> float:
        return cpu_seconds(lambda: sum(len(predictor.recommend(*each, **fields)) for each in carts))

    for model in ("sequential", "blend"):
        plain, shop = Predictor(model=model, top=10), Predictor(model=model, top=10)
        for predictor in (plain, shop):
            predictor.update_catalogue(listings)
            for subject, basket, moment, items in orders:
                predictor.learn(subject, items, basket=basket, time=moment)
        for number in range(CAMPAIGNS):
            products = [{"items": draw.sample(sold, 20)}, {"where": {"brand": f"b{number}"}}]
            actions = [{"pin": draw.randint(1, 10)}, {"boost": 1.5}, {"hide": True}]
            condition = {"with": [f"c{draw.randrange(500)}"]} if number % 5 < 2 else {}
            if number == 7:  # Hiding the brand that the filter keeps would leave nothing to time.
                actions = actions[:1] * 3
            shop.set_campaign(f"k{number}", products[number % 2] | actions[number % 3] | condition)

        for placement in ("next", "basket") if model == "sequential" else ("next",):
            for label, where in filters.items():
                ask = partial(asking, placement=placement, time=orders[-1][2])
                ask(plain), ask(shop, where=where)
                rounds = [(ask(plain), ask(shop, where=where)) for _ in range(ROUNDS)]
                ratios = [controlled / bare for bare, controlled in rounds]
                micros = 1e6 * statistics.median(bare for bare, _ in rounds) / len(carts)
                low, median, high = statistics.quantiles(ratios, n=4)
                print(
                    f"{model} {placement}, a filter that {label}: {median:.2f}x "
                    f"({low:.2f} to {high:.2f}) a plain request of {micros:.0f} us"
                )


def replaces() -> None:
    """The 20 best-sellers get new ids halfway through. The figures are the next 30 days'."""
    orders = orders_of("journey_products")
    sales = Counter(item for *_, items in orders for item in items)
    new_ids = {item: f"new-{item}" for item, _ in sales.most_common(20)}
    middle = orders[0][2] + (orders[-1][2] - orders[0][2]) / 2

    def accuracy(model: str, names: dict[str, str], says_so: bool) -> tuple[float, float]:
        predictor = Predictor(model=model, top=10)
        for subject, basket, moment, items in (each for each in orders if each[2] < middle):
            predictor.learn(subject, items, basket=basket, time=moment)
        if says_so:
            predictor.update_catalogue({"item": new, "replaces": old} for old, new in names.items())
        for subject, basket, moment, items in orders:
            if middle <= moment < middle + timedelta(days=30):
                common = {"subject": subject, "basket": basket, "time": moment}
                adds = [common | {"type": "item-added", "item": names.get(i, i)} for i in items]
                predictor.process([*adds, common | {"type": "basket-closed"}])
        main = predictor.summary().accuracy["main"]
        return round(main.avg_correct, 4), round(main.hit_rate, 4)

    for model in ("sequential", "blend"):
        print(
            f"{model}, AvgCorrect and hit rate: unchanged {accuracy(model, {}, False)}, "
            f"with replaces {accuracy(model, new_ids, True)}, "
            f"without {accuracy(model, new_ids, False)}"
        )


def views() -> None:
    """Each guest has one of 40 interests, with 25 products each, looks at some, and buys three."""

    def hit_rate(model: str, views_on_topic: float | None) -> float:
        predictor, draw, looks = Predictor(model=model, top=10), random.Random(1), random.Random(2)
        weights = [1 / (1 + rank) for rank in range(25)]
        for number in range(6000):
            topic, common = draw.randrange(40), {"subject": f"guest-{number}"}
            bought = dict.fromkeys(f"{topic}-{n}" for n in draw.choices(range(25), weights, k=3))
            events = []
            for rank in looks.choices(range(25), weights, k=0 if views_on_topic is None else 4):
                shelf = topic if looks.random() < (views_on_topic or 0) else looks.randrange(40)
                events.append(common | {"type": "item-viewed", "item": f"{shelf}-{rank}"})
            events += [common | {"type": "item-added", "item": item} for item in bought]
            predictor.process([*events, common | {"type": "basket-closed"}])
        return round(predictor.summary().accuracy["main"].hit_rate, 3)

    for model in ("sequential", "blend"):
        print(
            f"{model}, hit rate: no views {hit_rate(model, None)}, 70% of them on the topic "
            f"{hit_rate(model, 0.7)}, views at random {hit_rate(model, 0)}"
        )


def fit() -> None:
    import pandas as pd
    import polars as pl

    def fitted(frame: object) -> None:
        Predictor().fit(frame).close()

    def replayed(path: object, backfill: bool) -> None:
        with Embedded(Settings()) as runtime:
            file = InputFile(path, Settings().inputs)
            replay(runtime, file, None, lambda _: None, lambda _: None, backfill)

    for path in basket_files(["onlineretail", "journey_products"]):
        works = {
            "replay": partial(replayed, path, False),
            "replay --backfill": partial(replayed, path, True),
            "fit on pandas": partial(fitted, pd.read_csv(path)),
            "fit on Polars": partial(fitted, pl.read_csv(path, infer_schema=False)),
        }
        rounds = [{name: cpu_seconds(work) for name, work in works.items()} for _ in range(4)][1:]
        for name in list(works)[1:]:
            ratio = statistics.median(each[name] / each["replay"] for each in rounds)
            print(f"{path.name}: {name} takes {ratio:.2f}x replay's {rounds[0]['replay']:.1f} s")


def main() -> None:
    parts = {each.__name__: each for each in (requests, replaces, views, fit)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="?", type=some_of(list(parts)), default=list(parts))
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
