"""Reads a file as baskets, and scores a model on them, each basket predicted before it is learned.

Scores are kept as sums by subject, so that intervals can be drawn over subjects.
"""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nextevent.baskets.events import ShopEvent
from nextevent.core.events import ADDED, CLOSED, Batch, Event
from nextevent.io.files import InputFile
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings import Settings

FILES = "onlineretail", "journey_types", "journey_products", "prescriptions"
TOP = 10
Sums = dict[str, np.ndarray]
"""By subject: baskets, the sum of their AvgCorrect, steps and hits."""


class Basket(NamedTuple):
    subject: str
    id: str
    time: int | None
    items: tuple[str, ...]


def baskets_in(path: Path) -> list[Basket]:
    found = defaultdict(dict)
    for batch in InputFile(path, Settings().inputs).batches(lambda _: None):
        for event in batch.unbundled().events:
            if isinstance(event, Event) and event.item:
                found[event.subject, event.basket, event.time][event.item] = None
    return [Basket(*key, tuple(items)) for key, items in found.items()]


def score_ours(baskets: list[Basket], runtime: Embedded) -> Sums:
    sums = defaultdict(lambda: np.zeros(4))
    for subject, basket, time, items in baskets:
        adds = ShopEvent(ADDED, subject, basket, time=time, items=items)
        (record,) = runtime.shard.process(
            Batch.of([adds, ShopEvent(CLOSED, subject, basket)])
        ).accuracy
        scores = record.accuracy["main"]
        sums[subject] += 1, scores.avg_correct, record.steps, scores.hit_rate * record.steps
    return sums


def rates(sums: Sums) -> tuple[float, float]:
    """AvgCorrect and hit rate."""
    baskets, correct, steps, hits = sum(sums.values())
    return correct / baskets, hits / steps
