"""A first-order Markov chain of the subject's own, in which older baskets weigh less.

After item a, the score of b is

    share(b) + own x w(a then b) / (w(a) + 1) + population x #(a then b) / (#a + 1)

where w sums decay^age over the subject's baskets, share(b) is b's part of all w, and # counts
everybody's baskets. At the first step, a is the start of a basket. One subject's transitions are
too few to stand alone, so the other two terms are what it falls back on.
"""

import itertools

import numba
import numpy as np

from benchmarks.peers.recommenders.past import Past
from benchmarks.peers.recommenders.peer import Candidates, Peer, Ranks, leaders


@numba.njit(cache=True)
def _followers(past, basket, most):
    """Each item that ever came directly after one of the basket, and the step at which it tells."""
    steps = np.empty(most, np.int64)
    items = np.empty(most, np.int64)
    count = 0
    for step in range(1, len(basket)):
        place = past.latest[basket[step - 1]]
        while place >= 0:
            if place + 1 < past.starts[past.basket_at[place] + 1]:
                steps[count] = step
                items[count] = past.items[place + 1]
                count += 1
            place = past.earlier[place]
    return steps[:count], items[:count]


@numba.njit(cache=True)
def _own_chain(columns, ordinals, weights, step_after, out):
    """Fills out[t] with w(a then b) / (w(a) + 1). `step_after` is by column, and 0 for none."""
    out[:] = 0
    totals = np.ones(len(out))
    for index, column in enumerate(columns):
        weight = weights[index]
        if index == 0 or ordinals[index - 1] != ordinals[index]:
            totals[0] += weight
            out[0, column] += weight
        elif step_after[columns[index - 1]]:
            out[step_after[columns[index - 1]], column] += weight
        if step_after[column]:
            totals[step_after[column]] += weight
    for step in range(len(out)):
        out[step] /= totals[step]


class Markov(Peer):
    name = "Markov"
    DECAYS = 0.8, 0.95, 0.99
    OWN_WEIGHTS = 0.01, 0.1, 1, 10
    POPULATION_WEIGHTS = 0, 0.1, 1, 10

    def __init__(self, subjects: int, items: int) -> None:
        super().__init__(subjects, items)
        self._past = Past.empty(subjects, items)
        self._openings = np.zeros(items)

    def rank(self, subject: int, basket: np.ndarray) -> Ranks:
        own, ordinals = self.purchases(subject)
        steps, followers = _followers(self._past, basket, int(self.supports[basket].sum()))
        popular = leaders(self.supports, basket)
        openers = leaders(self._openings + self.ties, basket[:0])
        candidates = Candidates(self, basket, popular, own[::-1], openers, followers)
        column_of = candidates.column_of
        width = len(candidates.items)

        by_step = np.zeros((2, len(basket), width))
        own_chain, population_chain = by_step
        population_chain[0] = self._openings[candidates.items] / (self._past.lengths.sum() + 1)
        shares = 1 / (self.supports[basket] + 1)
        np.add.at(population_chain, (steps, column_of[followers]), shares[steps - 1])

        step_after = np.zeros(width, int)
        step_after[column_of[basket[:-1]]] = np.arange(1, len(basket))
        ages = len(self.histories[subject]) - 1 - ordinals
        for decay in self.DECAYS:
            weights = decay**ages
            _own_chain(column_of[own], ordinals, weights, step_after, own_chain)
            share = np.bincount(column_of[own], weights / weights.sum(), width)
            for mix in itertools.product(self.OWN_WEIGHTS, self.POPULATION_WEIGHTS):
                setting = "decay {}, own {}, population {}".format(decay, *mix)
                yield setting, candidates.ranks(share, by_step, mix)

    def learn(self, subject: int, basket: np.ndarray, day: float) -> None:
        super().learn(subject, basket, day)
        self._past.append(subject, basket)
        self._openings[basket[0]] += 1


class OwnMarkov(Markov):
    """The subject's chain and shares alone."""

    name = "own-Markov"
    POPULATION_WEIGHTS = (0,)
