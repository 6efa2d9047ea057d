"""A vector over the items for each subject, for the peers that look for similar subjects."""

import numba
import numpy as np


@numba.njit(cache=True)
def _mix(held, values, counts, subjects, weights):
    mixed = np.zeros(held.shape[1])
    for index, subject in enumerate(subjects):
        for slot in range(counts[subject]):
            mixed[held[subject, slot]] += weights[index] * values[subject, slot]
    return mixed


class Profiles:
    """Sparse by subject, to add them up, and dense by item, to compare them."""

    def __init__(self, subjects: int, items: int) -> None:
        self._held = np.zeros((subjects, items), np.int32)
        self._values = np.zeros((subjects, items), np.float32)
        self._counts = np.zeros(subjects, int)
        self._by_item = np.zeros((items, subjects), np.float32)
        self.squares = np.zeros(subjects)

    def set(self, subject: int, items: np.ndarray, weights: np.ndarray) -> None:
        """To the sum of each item's weights. The items must include all that it held before."""
        held, slots = np.unique(items, return_inverse=True)
        values = np.bincount(slots, weights)
        self._counts[subject] = len(held)
        self._held[subject, : len(held)] = held
        self._values[subject, : len(held)] = values
        self._by_item[held, subject] = values
        self.squares[subject] = values @ values

    def held(self, subject: int) -> np.ndarray:
        return self._held[subject, : self._counts[subject]]

    def values(self, subject: int, items: np.ndarray) -> np.ndarray:
        return self._by_item[items, subject].astype(float)

    def mix(self, subjects: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weighted sum of these subjects' vectors."""
        return _mix(self._held, self._values, self._counts, subjects, weights)

    def products(self, subject: int) -> np.ndarray:
        """The dot product of the subject's vector with each subject's."""
        held = self.held(subject)
        return self._values[subject, : len(held)] @ self._by_item[held]

    def nearest(self, subject: int, distances: np.ndarray) -> np.ndarray:
        """The other subjects that have a history, nearest first."""
        others = np.flatnonzero((self.squares > 0) & (np.arange(len(distances)) != subject))
        return others[np.argsort(distances[others], kind="stable")]
