"""The weights of the blend's two stages, and their stored forms.

They are stored by each feature's name. So a feature can be added or dropped between releases: one
that the stored weights do not name keeps its first weight.
"""

from typing import TypeAlias

import numpy as np

from nextevent.baskets.models.blend.context import (
    CONTEXTS,
    RERANKING_WEIGHTS,
    RerankingArrays,
    WeightArrays,
)
from nextevent.baskets.models.blend.feature import FEATURES, reranking_features
from nextevent.baskets.models.blend.situation import CONSTANT

StoredWeights: TypeAlias = tuple[int, dict[str, list[float]]]
"""The steps learned from, and each feature's served weights, latest weights and squares."""
StoredReranking: TypeAlias = tuple[int, dict[str, bytes]]
"""The same, as little-endian singles."""
_STORED = np.dtype("<f4")
# The second stage's slopes overlap each other and the first stage's, so they all move the same way
# at once. They start slowly, or a small shop would get mostly noise from them.
_FIRST_SQUARES_OF_SLOPES = 2000.0


class Weights:
    def __init__(self) -> None:
        self._all = np.zeros((3, len(FEATURES), CONTEXTS))
        self._all[:2, :, CONSTANT] = [feature.first_weight for feature in FEATURES]
        served, latest, squares = self._all
        self.arrays = WeightArrays(served, latest, squares, steps=np.zeros(1))

    def stored_form(self) -> StoredWeights:
        rows = np.hstack(tuple(self._all)).tolist()
        names = [feature.name for feature in FEATURES]
        return int(self.arrays.steps.item()), dict(zip(names, rows, strict=True))

    def mix_in(self, stored: StoredWeights, share: float) -> None:
        steps, by_name = stored
        self.arrays.steps[0] = max(steps, self.arrays.steps.item())
        for row, feature in enumerate(FEATURES):
            if len(values := by_name.get(feature.name, ())) == 3 * CONTEXTS:
                theirs = np.reshape(values, (3, CONTEXTS))
                self._all[:, row] = (1 - share) * self._all[:, row] + share * theirs


class RerankingWeights:
    def __init__(self) -> None:
        self._names = [feature.name for feature in reranking_features()]
        self._all = np.zeros((3, len(self._names), RERANKING_WEIGHTS), np.float32)
        self._all[2, :, :CONTEXTS] = _FIRST_SQUARES_OF_SLOPES
        served, latest, squares = self._all.reshape(3, -1)
        self.arrays = RerankingArrays(served, latest, squares, steps=np.zeros(1))

    def stored_form(self) -> StoredReranking:
        by_feature = np.ascontiguousarray(self._all.swapaxes(0, 1), _STORED)
        rows = map(np.ndarray.tobytes, by_feature)
        return int(self.arrays.steps.item()), dict(zip(self._names, rows, strict=True))

    def mix_in(self, stored: StoredReranking, share: float) -> None:
        steps, by_name = stored
        self.arrays.steps[0] = max(steps, self.arrays.steps.item())
        for row, name in enumerate(self._names):
            if len(values := by_name.get(name, b"")) == self._all[:, row].nbytes:
                theirs = np.frombuffer(values, _STORED).reshape(3, -1)
                self._all[:, row] = (1 - share) * self._all[:, row] + share * theirs
