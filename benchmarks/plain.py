"""The baseline: adjusted confidence with dictionaries of pair counts, and JSON in and out."""

import heapq
import json
import time
from collections import defaultdict
from collections.abc import Sequence


class Shopper:
    """`pairs[a][b]` is #(a and b). The key None is the empty left side."""

    def __init__(self) -> None:
        self.pairs: dict[str | None, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        self.supports: dict[str | None, int] = defaultdict(int)
        self.cart: list[str] = []

    def close(self) -> None:
        for left in (None, *self.cart):
            self.supports[left] += 1
            row = self.pairs[left]
            for item in self.cart:
                row[item] += 1
        self.cart = []

    def add(self, item: str, k: float, top: int) -> list[tuple[float, str, str | None]]:
        self.cart.append(item)
        scores: dict[str, float] = {}
        reasons: dict[str, str | None] = {}
        for left in (None, *self.cart):
            below = self.supports[left] + k
            for candidate, together in self.pairs[left].items():
                if together / below > scores.get(candidate, 0):
                    scores[candidate], reasons[candidate] = together / below, left
        for held in self.cart:
            scores.pop(held, None)
        best = heapq.nlargest(top, scores, key=scores.__getitem__)
        return [(scores[name], name, reasons[name]) for name in best]


def cpu_seconds(lines: Sequence[bytes], k: float = 1, top: int = 5) -> float:
    shoppers: dict[str, Shopper] = defaultdict(Shopper)
    started = time.process_time()
    for line in lines:
        event = json.loads(line)
        if event["type"] == "item-added":
            json.dumps(shoppers[event["subject"]].add(event["item"], k, top))
        else:
            shoppers[event["subject"]].close()
    return time.process_time() - started
