"""How a feature of the blend is declared, and the kinds of rule that can explain one.

A feature is a number for each candidate, and is 0 for an item of which nothing is known. Its file
under `features/` declares it and computes it. Nothing else needs to know of it.
"""

from typing import NamedTuple

import numpy as np

from nextevent.kernels.arrays import Longs

# The kinds of rule that explain a feature. The first three are the subject's own.
OWN_FREQUENCY = 0
OWN_RULE = 1
OWN_NEIGHBOUR = 2
POPULARITY = 3
POPULATION_RULE = 4
POPULATION_NEIGHBOUR = 5
RULE_KINDS = 6
VARIES = -1
"""The feature says for each candidate which kind of rule explains it, in `varying_kind`."""


class Feature(NamedTuple):
    name: str
    """Weights are stored under it."""
    explained_by: int
    first_weight: float


FEATURES: list[Feature] = []
"""Complete once the `features` package has been imported."""


def declare(name: str, explained_by: int, first_weight: float = 0.0) -> int:
    """Returns the feature's row in the matrix."""
    FEATURES.append(Feature(name, explained_by, first_weight))
    return len(FEATURES) - 1


def rule_kinds() -> Longs:
    return np.array([feature.explained_by for feature in FEATURES], np.int64)
