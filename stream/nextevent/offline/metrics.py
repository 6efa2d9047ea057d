"""Recall, NDCG, hit rate and coverage: of whole baskets, of their repeats, and of their new items.

The first three are means over shoppers. For a part, the list stays as it is, the basket is cut down
to that part, and shoppers who have nothing left are not counted.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean, pvariance

from nextevent.core.accuracy.intervals import FEW_SUBJECTS
from nextevent.offline.holdout import Split, Test

_Z_95 = 1.96
_PARTS: dict[str, Callable[[Test, str], bool]] = {
    "": lambda test, item: True,
    "repeat_": lambda test, item: item in test.bought,
    "new_": lambda test, item: item not in test.bought,
}
_OF_A_PART: dict[str, type] = {
    "subjects": int,
    **{m + end: float for m in ("recall", "ndcg", "hit_rate") for end in ("", "_low", "_high")},
    "coverage": float,
}
COLUMNS = {part + name: kind for part in _PARTS for name, kind in _OF_A_PART.items()}


def figures_of(lists: Sequence[Sequence[str]], split: Split, top: int) -> Iterator[float | None]:
    """In the order of `COLUMNS`. There is a list for each test."""
    for is_of_part in _PARTS.values():
        recalls, ndcgs = [], []
        shown: set[str] = set()
        for listed, test in zip(lists, split.tests, strict=True):
            shown.update(item for item in listed if is_of_part(test, item))
            if wanted := {item for item in test.items if is_of_part(test, item)}:
                ranks = [rank for rank, item in enumerate(listed, 1) if item in wanted]
                recalls.append(len(ranks) / len(wanted))
                ndcgs.append(_gain(ranks) / _gain(range(1, min(top, len(wanted)) + 1)))
        yield len(recalls)
        for values in (recalls, ndcgs, [float(each > 0) for each in recalls]):
            yield from _mean_and_interval(values)
        yield len(shown & split.sales.keys()) / len(split.sales)


def _gain(ranks: Sequence[int]) -> float:
    return sum(1 / math.log2(rank + 1) for rank in ranks)


def _mean_and_interval(values: list[float]) -> tuple[float | None, float | None, float | None]:
    """With its 95% interval.

    That adds two 0s and two 1s, as Agresti and Coull's does. It would otherwise be too narrow where
    nearly all values are alike.
    """
    if len(values) < FEW_SUBJECTS:
        return fmean(values) if values else None, None, None
    padded = [*values, 0.0, 0.0, 1.0, 1.0]
    margin = _Z_95 * math.sqrt(pvariance(padded) / len(padded))
    return fmean(values), max(0.0, fmean(padded) - margin), min(1.0, fmean(padded) + margin)
