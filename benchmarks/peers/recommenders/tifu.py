"""TIFU-KNN (Hu et al., 2020): decayed item frequencies, mixed with the nearest subjects'."""

from collections.abc import Iterator

import numpy as np

from benchmarks.peers.recommenders.peer import Candidates, Peer, Ranks, leaders
from benchmarks.peers.recommenders.profiles import Profiles


class Tifu(Peer):
    name = "TIFU-KNN"
    GROUPS = 7
    DECAYS = (0.9, 0.7), (1.0, 0.7), (1.0, 0.9)
    """Within a group of baskets, and between groups."""
    NEIGHBOURS = 10, 50, 300
    ALPHAS = 0.1, 0.3, 0.7, 0.9

    def __init__(self, subjects: int, items: int) -> None:
        super().__init__(subjects, items)
        self._profiles = {each: Profiles(subjects, items) for each in self.DECAYS}

    def rank(self, subject: int, basket: np.ndarray) -> Ranks:
        for setting, candidates, scores in self.scores(subject, basket):
            yield setting, candidates.ranks(scores)

    def scores(
        self, subject: int, basket: np.ndarray
    ) -> Iterator[tuple[str, Candidates, np.ndarray]]:
        """For each setting. They do not depend on the basket, which only decides the candidates."""
        for decays, profiles in self._profiles.items():
            nearest = profiles.nearest(subject, profiles.squares - 2 * profiles.products(subject))
            for count in self.NEIGHBOURS:
                kin = nearest[:count]
                mean = profiles.mix(kin, np.ones(len(kin)) / max(1, len(kin)))
                best = leaders(mean + self.ties, basket)
                candidates = Candidates(self, basket, best, profiles.held(subject))
                own = profiles.values(subject, candidates.items)
                others = mean[candidates.items]
                for alpha in self.ALPHAS:
                    scores = alpha * own + (1 - alpha) * others
                    yield f"decays {decays}, k {count}, alpha {alpha}", candidates, scores

    def learn(self, subject: int, basket: np.ndarray, day: float) -> None:
        super().learn(subject, basket, day)
        items, ordinals = self.purchases(subject)
        count = len(self.histories[subject])
        groups = np.array_split(np.arange(count), min(count, self.GROUPS))[::-1]
        sizes = [len(group) for group in groups]
        for (within, between), profiles in self._profiles.items():
            weights = [
                between ** (len(sizes) - 1 - number) * within ** np.arange(size)[::-1] / size
                for number, size in enumerate(sizes)
            ]
            profiles.set(subject, items, np.concatenate(weights)[ordinals] / len(sizes))
