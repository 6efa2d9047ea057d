"""The peers that ignore the open basket, and only count."""

import itertools
import math

import numpy as np

from benchmarks.peers.recommenders.peer import Candidates, Peer, Ranks, leaders


class Popularity(Peer):
    name = "popularity"

    def rank(self, subject: int, basket: np.ndarray) -> Ranks:
        candidates = Candidates(self, basket, leaders(self.supports, basket))
        yield "", candidates.ranks(self.supports[candidates.items])


class TopFrequent(Peer):
    """The subject's most frequent items, and then everybody's (Li et al., 2023)."""

    name = "GP-TopFreq"

    def rank(self, subject: int, basket: np.ndarray) -> Ranks:
        own, _ = self.purchases(subject)
        candidates = Candidates(self, basket, own, leaders(self.supports, basket))
        counts = np.bincount(candidates.column_of[own], minlength=len(candidates.items))
        yield "", candidates.ranks(counts)


class DecayedPopularity(Peer):
    """Each basket adds 1 or 1 / its size to its items, and that halves in so many days."""

    name = "decayed-popularity"
    HALF_LIVES = 0.25, 1, 3, 7, 30, 90, 365, 36_500
    # Lifts the logarithm of any 1 / size above 0, which is the score of an item never bought.
    _OFFSET = 64

    def __init__(self, subjects: int, items: int) -> None:
        super().__init__(subjects, items)
        # Later baskets weigh more, which orders items as decay would, and touches only the basket.
        # Such weights would overflow, so these are the logarithms of the sums, to base 2.
        settings = itertools.product(self.HALF_LIVES, ("1", "1 / size"))
        self._logs = {setting: np.zeros(items) for setting in settings}

    def rank(self, subject: int, basket: np.ndarray) -> Ranks:
        for (half_life, weight), logs in self._logs.items():
            candidates = Candidates(self, basket, leaders(logs, basket))
            ranks = candidates.ranks(logs[candidates.items])
            yield f"half-life {half_life}, weight {weight}", ranks

    def learn(self, subject: int, basket: np.ndarray, day: float) -> None:
        super().learn(subject, basket, day)
        log_weights = {"1": 0, "1 / size": -math.log2(len(basket))}
        for (half_life, weight), logs in self._logs.items():
            added = self._OFFSET + day / half_life + log_weights[weight]
            logs[basket] = np.logaddexp2(logs[basket], added)
