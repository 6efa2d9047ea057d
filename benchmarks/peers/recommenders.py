"""Published next-item methods, each scored under many settings in one pass over the baskets.

Every peer breaks its ties, and fills its empty places, by popularity.
"""

from collections import defaultdict
from collections.abc import Iterator

import numba
import numpy as np

TOP = 10
Ranks = Iterator[tuple[str, np.ndarray]]
"""A setting, and where each of the basket's items stood: from 1, or 0 if it was not listed."""


@numba.njit(cache=True)
def ranks_of(basket, fixed, by_step, weight):
    """The score at step t is `fixed + weight * by_step[t]`, or `fixed` if there are no steps."""
    ranks, taken = np.zeros(len(basket), np.int64), np.zeros(len(fixed), np.bool_)
    for step, came in enumerate(basket):
        own = by_step[step] if len(by_step) else fixed
        mark, rank = fixed[came] + weight * own[came], 1
        for item in range(len(fixed)):
            score = fixed[item] + weight * own[item]
            rank += (score > mark or (score == mark and item < came)) and not taken[item]
            if rank > TOP:
                break
        ranks[step], taken[came] = rank * (rank <= TOP and mark > 0), True
    return ranks


_NO_STEPS = np.zeros((0, 0))


class Popularity:
    name = "Popularity"

    def __init__(self, subjects: int, items: int) -> None:
        self.supports = np.zeros(items)
        self.histories = defaultdict(list)

    def rank(self, subject: int, basket: np.ndarray) -> Ranks:
        yield "", self._ranks(basket, 0)

    def learn(self, subject: int, basket: np.ndarray) -> None:
        self.supports[basket] += 1
        self.histories[subject].append(basket)

    def _ranks(self, basket, fixed, by_step=_NO_STEPS, weight=0.0) -> np.ndarray:
        return ranks_of(basket, fixed + 1e-12 * self.supports, by_step, weight)

    def _weighted(self, subject: int, weights: np.ndarray) -> np.ndarray:
        """The sum of the subject's baskets, oldest first, with these weights."""
        history = self.histories[subject]
        if not history:
            return np.zeros(len(self.supports))
        each = np.repeat(weights, list(map(len, history)))
        return np.bincount(np.concatenate(history), each, len(self.supports))


class TopFrequent(Popularity):
    """The subject's most frequent items, and then everybody's (Li et al., 2023)."""

    name = "GP-TopFreq"

    def rank(self, subject: int, basket: np.ndarray) -> Ranks:
        yield (
            "",
            self._ranks(basket, self._weighted(subject, np.ones(len(self.histories[subject])))),
        )


class _Profiles:
    """One vector for each subject, held both ways round, since both are read."""

    def __init__(self, subjects: int, items: int) -> None:
        self.rows = np.zeros((subjects, items), np.float32)
        self._columns = np.zeros((items, subjects), np.float32)
        self.squares = np.zeros(subjects)

    def set(self, subject: int, vector: np.ndarray) -> None:
        held = np.flatnonzero(vector)
        self.rows[subject], self._columns[held, subject] = vector, vector[held]
        self.squares[subject] = vector @ vector

    def products(self, subject: int) -> np.ndarray:
        held = np.flatnonzero(self.rows[subject])
        return self.rows[subject, held] @ self._columns[held]

    def nearest(self, subject: int, distances: np.ndarray) -> np.ndarray:
        others = np.flatnonzero((self.squares > 0) & (np.arange(len(distances)) != subject))
        return others[np.argsort(distances[others], kind="stable")]


class Tifu(Popularity):
    """Hu et al., 2020: decayed item frequencies, mixed with those of the nearest subjects."""

    name = "TIFU-KNN"
    GROUPS = 7

    def __init__(self, subjects: int, items: int) -> None:
        super().__init__(subjects, items)
        decays = (0.9, 0.7), (1.0, 0.7), (1.0, 0.9)
        self._profiles = {each: _Profiles(subjects, items) for each in decays}

    def rank(self, subject: int, basket: np.ndarray) -> Ranks:
        for decays, profiles in self._profiles.items():
            nearest = profiles.nearest(subject, profiles.squares - 2 * profiles.products(subject))
            for count in (10, 50, 300):
                others = profiles.rows[nearest[:count]].sum(axis=0) / max(1, len(nearest[:count]))
                for alpha in (0.1, 0.3, 0.7, 0.9):
                    scores = alpha * profiles.rows[subject] + (1 - alpha) * others
                    yield f"decays {decays}, k {count}, alpha {alpha}", self._ranks(basket, scores)

    def learn(self, subject: int, basket: np.ndarray) -> None:
        super().learn(subject, basket)
        count = len(self.histories[subject])
        groups = np.array_split(np.arange(count), min(count, self.GROUPS))[::-1]
        sizes = [len(group) for group in groups]
        for (within, between), profiles in self._profiles.items():
            weights = [
                between ** (len(sizes) - 1 - number) * within ** np.arange(size)[::-1] / size
                for number, size in enumerate(sizes)
            ]
            profiles.set(subject, self._weighted(subject, np.concatenate(weights) / len(sizes)))


@numba.njit(cache=True)
def _nearness(basket, items, places, latest, baskets, shares, lengths, out):
    """Adds to out[t] each item's share / (age x gap), over the past baskets with the t-th item."""
    for step, item in enumerate(basket):
        place = latest[item]
        while place >= 0:
            owner, number, start, end = baskets[places[place, 0]]
            weight = shares[owner] / (lengths[owner] - number)
            for other in range(start, end if weight else start):
                if other != place:
                    out[step, items[other]] += weight / abs(other - place)
            place = places[place, 1]


class Pernir(Popularity):
    """Ariannezhad et al., 2023: what lay near the basket's items, for the subject and its kin."""

    name = "PerNIR"
    ROOM = 2**21

    def __init__(self, subjects: int, items: int) -> None:
        super().__init__(subjects, items)
        self._profiles = _Profiles(subjects, items)
        self._items, self._places = np.zeros(self.ROOM, int), np.zeros((self.ROOM, 2), int)
        self._baskets = np.zeros((self.ROOM, 4), int)
        self._latest, self._lengths = np.full(items, -1), np.zeros(subjects, int)
        self._count = self._end = 0

    def rank(self, subject: int, basket: np.ndarray) -> Ranks:
        profiles, subjects = self._profiles, np.arange(len(self._lengths))
        cosines = profiles.products(subject) / np.sqrt(
            profiles.squares * profiles.squares[subject] + 1e-12
        )
        nearest, own = (
            profiles.nearest(subject, -cosines),
            self._scores(basket, 1.0 * (subjects == subject)),
        )
        for count in (50, 300):
            # A subject with no history is equally near to those that are found.
            shares = (
                np.isin(subjects, nearest[:count]) * (cosines + 1e-6) / max(1, len(nearest[:count]))
            )
            others = self._scores(basket, shares)
            for beta in (0.03, 0.1, 0.3, 0.7):
                fixed, by_step = (
                    beta * a + (1 - beta) * b for a, b in zip(own, others, strict=True)
                )
                for alpha in (0.1, 0.3, 0.7):
                    ranks = self._ranks(basket, alpha * fixed, by_step, 1 - alpha)
                    yield f"k {count}, alpha {alpha}, beta {beta}", ranks

    def learn(self, subject: int, basket: np.ndarray) -> None:
        super().learn(subject, basket)
        span = np.arange(self._end, self._end + len(basket))
        self._items[span], self._places[span, 0] = basket, self._count
        self._places[span, 1], self._latest[basket] = self._latest[basket], span
        self._baskets[self._count] = subject, self._lengths[subject], span[0], span[-1] + 1
        self._count, self._end = self._count + 1, span[-1] + 1
        self._lengths[subject] += 1
        self._profiles.set(
            subject, self._weighted(subject, 1 / np.arange(self._lengths[subject], 0, -1))
        )

    def _scores(self, basket: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        near, held = np.zeros((len(basket), len(self.supports))), np.flatnonzero(shares)
        _nearness(
            basket,
            self._items,
            self._places,
            self._latest,
            self._baskets,
            shares,
            self._lengths,
            near,
        )
        ago = np.subtract.outer(np.arange(len(basket)), np.arange(len(basket)))
        return shares[held] @ self._profiles.rows[held], ((ago > 0) / ago.clip(1)) @ near


PEERS = Popularity, TopFrequent, Tifu, Pernir
