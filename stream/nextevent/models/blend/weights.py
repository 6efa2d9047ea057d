"""The blend's weights, and their stored form.

They are stored by each feature's name. So a feature can be added or dropped between releases: one
that the stored weights do not name starts at its first weight.
"""

from typing import TypeAlias

import numpy as np

from nextevent.models.blend.context import CONTEXTS, WeightArrays
from nextevent.models.blend.feature import FEATURES
from nextevent.models.blend.situation import CONSTANT

StoredWeights: TypeAlias = tuple[int, dict[str, list[float]]]
"""The steps learned from, and each feature's served weights, latest weights and squares."""


class Weights:
    def __init__(self, stored: StoredWeights | None) -> None:
        steps, by_name = stored or (0, {})
        served = np.zeros((len(FEATURES), CONTEXTS))
        served[:, CONSTANT] = [feature.first_weight for feature in FEATURES]
        latest = served.copy()
        squares = np.zeros_like(served)
        for row, feature in enumerate(FEATURES):
            if len(values := by_name.get(feature.name, ())) == 3 * CONTEXTS:
                served[row], latest[row], squares[row] = np.reshape(values, (3, CONTEXTS))
        self.arrays = WeightArrays(served, latest, squares, np.array([float(steps)]))

    def stored_form(self) -> StoredWeights:
        arrays = self.arrays
        rows = np.hstack((arrays.served, arrays.latest, arrays.squares)).tolist()
        names = [feature.name for feature in FEATURES]
        return int(arrays.steps.item()), dict(zip(names, rows, strict=True))
