"""The blend's weights, and their stored form."""

from collections.abc import Mapping, Sequence

import numpy as np

from nextevent.rules.blend.mixing import Weights
from nextevent.rules.blend.scores import CONTEXTS, COUNT, SCORES

StoredWeights = tuple[int, dict[str, list[float]]]
"""The steps learned from, and each score's served weights, latest weights and squares."""


def first_weights() -> Weights:
    served = np.zeros((COUNT, CONTEXTS))
    served[:, 0] = [score.first_weight for score in SCORES]
    return Weights(served, served.copy(), np.zeros_like(served), np.zeros(1))


def stored_form(weights: Weights) -> StoredWeights:
    rows = np.hstack(weights[:3]).tolist()
    return int(weights.steps[0]), {score.name: row for score, row in zip(SCORES, rows, strict=True)}


def restored(steps: int, rows: Mapping[str, Sequence[float]]) -> Weights:
    """A score that the stored weights do not name starts afresh."""
    weights = first_weights()
    weights.steps[0] = steps
    for number, score in enumerate(SCORES):
        if len(row := rows.get(score.name, ())) == 3 * CONTEXTS:
            for held, values in zip(weights[:3], np.reshape(row, (3, CONTEXTS)), strict=True):
                held[number] = values
    return weights
