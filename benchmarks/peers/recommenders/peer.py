"""What every peer has: the items' supports, the subjects' histories, and a way to find ranks.

A peer scores only its *candidates*: the basket, the items that it has evidence for, and the leaders
of whatever it scores the rest by. There are enough leaders that no item left out could be listed,
so the ranks are those that scoring the whole catalogue would give.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numba
import numpy as np

from benchmarks.scoring import TOP

Ranks = Iterator[tuple[str, np.ndarray]]
"""A setting, and where each of the basket's items stood: from 1, or 0 if it was not listed."""
TIE_WEIGHT = 1e-12
"""What a basket of support adds to a score."""
_NO_STEPS = np.zeros((0, 0, 0))


@numba.njit(cache=True)
def _leaders(scores, count):
    """The items with the highest scores above 0. A tie goes to the lower number."""
    best = np.full(count, -1)
    marks = np.zeros(count)
    floor = 0.0
    for item in range(len(scores)):
        if scores[item] > floor:
            place = count - 1
            while place > 0 and scores[item] > marks[place - 1]:
                best[place] = best[place - 1]
                marks[place] = marks[place - 1]
                place -= 1
            best[place] = item
            marks[place] = scores[item]
            floor = marks[-1]
    return best[best >= 0]


def leaders(scores: np.ndarray, basket: np.ndarray) -> np.ndarray:
    """Enough of the best items to fill a list, even if the basket takes some of them."""
    return _leaders(scores, TOP + len(basket))


@numba.njit(cache=True)
def _assign_columns(wanted, column_of):
    """The distinct items, in order of first mention. `column_of` may hold anything at first."""
    items = np.empty(len(wanted), np.int64)
    count = 0
    for item in wanted:
        if column_of[item] >= count or items[column_of[item]] != item:
            column_of[item] = count
            items[count] = item
            count += 1
    return items[:count]


@numba.njit(cache=True)
def _ranks(came_columns, items, fixed, by_step, weights):
    ranks = np.zeros(len(came_columns), np.int64)
    is_taken = np.zeros(len(items), np.bool_)
    for step, came in enumerate(came_columns):
        is_taken[came] = True
        mark = fixed[came]
        for part in range(len(weights)):
            mark += weights[part] * by_step[part, step, came]
        rank = 1
        for column in range(len(items)):
            score = fixed[column]
            for part in range(len(weights)):
                score += weights[part] * by_step[part, step, column]
            is_ahead = score > mark or (score == mark and items[column] < items[came])
            if is_ahead and not is_taken[column]:
                rank += 1
                if rank > TOP:
                    break
        if rank <= TOP and mark > 0:
            ranks[step] = rank
    return ranks


class Candidates:
    """Each has a *column*. Name the likeliest first: most steps are misses, and end sooner so."""

    def __init__(self, peer: "Peer", basket: np.ndarray, *groups: np.ndarray) -> None:
        self.column_of = peer.column_of
        """By item. It holds until the peer's next `Candidates`."""
        self.items = _assign_columns(np.concatenate([*groups, basket]), self.column_of)
        self._came = self.column_of[basket]
        self._ties = peer.ties[self.items]

    def ranks(
        self, fixed: np.ndarray, by_step: np.ndarray = _NO_STEPS, weights: Sequence[float] = ()
    ) -> np.ndarray:
        """At step t, the scores by column are fixed + the sum of weights[n] * by_step[n, t]."""
        return _ranks(self._came, self.items, fixed + self._ties, by_step, np.array(weights, float))


class Peer(ABC):
    """Subjects and items are numbers from 0. A basket holds an item once. A day is a time."""

    name: str

    def __init__(self, subjects: int, items: int) -> None:
        self.ties = np.zeros(items)
        """Each item's support, times TIE_WEIGHT."""
        self.supports = np.zeros(items)
        self.histories = defaultdict(list)
        self.column_of = np.zeros(items, np.int64)

    @abstractmethod
    def rank(self, subject: int, basket: np.ndarray) -> Ranks:
        """Yields the same settings, in the same order, for every basket."""

    def learn(self, subject: int, basket: np.ndarray, day: float) -> None:
        self.supports[basket] += 1
        self.ties[basket] = TIE_WEIGHT * self.supports[basket]
        self.histories[subject].append(basket)

    def purchases(self, subject: int) -> tuple[np.ndarray, np.ndarray]:
        """The items of the subject's baskets, end to end, and each one's basket, the oldest 0."""
        history = self.histories[subject]
        if not history:
            return np.zeros(0, int), np.zeros(0, int)
        return np.concatenate(history), np.repeat(np.arange(len(history)), list(map(len, history)))
