"""PerNIR (Ariannezhad et al., 2023): what lay near the basket's items, for the subject and kin."""

import numba
import numpy as np

from benchmarks.peers.recommenders.past import Past
from benchmarks.peers.recommenders.peer import Candidates, Peer, Ranks, leaders
from benchmarks.peers.recommenders.profiles import Profiles


@numba.njit(cache=True)
def _companions(past, wanted, shares):
    """The items that share a basket with any of these, among the subjects with a share."""
    is_found = np.zeros(len(past.latest), np.bool_)
    for item in wanted:
        place = past.latest[item]
        while place >= 0:
            number = past.basket_at[place]
            if shares[past.owners[number]]:
                for other in range(past.starts[number], past.starts[number + 1]):
                    is_found[past.items[other]] = True
            place = past.earlier[place]
    return np.flatnonzero(is_found)


@numba.njit(cache=True)
def _add_nearness(past, wanted, shares, column_of, out):
    """Adds to out[t] each item's share / (age x gap), over the past baskets with the t-th item."""
    for step, item in enumerate(wanted):
        place = past.latest[item]
        while place >= 0:
            number = past.basket_at[place]
            owner = past.owners[number]
            weight = shares[owner] / (past.lengths[owner] - past.ordinals[number])
            if weight:
                for other in range(past.starts[number], past.starts[number + 1]):
                    if other != place:
                        out[step, column_of[past.items[other]]] += weight / abs(other - place)
            place = past.earlier[place]


class Pernir(Peer):
    name = "PerNIR"

    def __init__(self, subjects: int, items: int) -> None:
        super().__init__(subjects, items)
        self._profiles = Profiles(subjects, items)
        self._past = Past.empty(subjects, items)

    def rank(self, subject: int, basket: np.ndarray) -> Ranks:
        profiles = self._profiles
        norms = np.sqrt(profiles.squares * profiles.squares[subject] + 1e-12)
        cosines = profiles.products(subject) / norms
        nearest = profiles.nearest(subject, -cosines)
        alone = np.zeros(len(cosines))
        alone[subject] = 1
        for count in (50, 300):
            kin = nearest[:count]
            shares = np.zeros(len(cosines))
            # A subject with no history is equally near to those that are found.
            shares[kin] = (cosines[kin] + 1e-6) / max(1, len(kin))
            mixed = profiles.mix(kin, shares[kin])
            candidates = Candidates(
                self,
                basket,
                leaders(mixed + self.ties, basket),
                profiles.held(subject),
                _companions(self._past, basket[:-1], shares),
            )
            own = profiles.values(subject, candidates.items)
            others = mixed[candidates.items]
            by_step = self._by_step(basket, candidates, alone, shares)
            for beta in (0.03, 0.1, 0.3, 0.7):
                fixed = beta * own + (1 - beta) * others
                for alpha in (0.1, 0.3, 0.7):
                    weights = (1 - alpha) * beta, (1 - alpha) * (1 - beta)
                    ranks = candidates.ranks(alpha * fixed, by_step, weights)
                    yield f"k {count}, alpha {alpha}, beta {beta}", ranks

    def learn(self, subject: int, basket: np.ndarray, day: float) -> None:
        super().learn(subject, basket, day)
        self._past.append(subject, basket)
        items, ordinals = self.purchases(subject)
        self._profiles.set(subject, items, 1 / (len(self.histories[subject]) - ordinals))

    def _by_step(self, basket: np.ndarray, candidates: Candidates, *shares: np.ndarray):
        """For each set of shares: nearness to the items so far, each over its steps ago."""
        added = basket[:-1]
        near = np.zeros((len(shares), len(added), len(candidates.items)))
        for each, out in zip(shares, near, strict=True):
            _add_nearness(self._past, added, each, candidates.column_of, out)
        ago = np.subtract.outer(np.arange(len(basket)), np.arange(len(added)))
        return np.where(ago > 0, 1 / ago.clip(1), 0) @ near
