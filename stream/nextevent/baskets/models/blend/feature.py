"""How a feature of the blend is declared, and the causes that can explain one.

A feature is a number for each candidate. Its file under `features/` declares it and computes it,
and nothing else needs to know of it. One of the first stage is computed for every candidate, and is
0 for an item of which nothing is known. A *fine* one is computed only for the shortlist.
"""

from typing import NamedTuple

import numpy as np

# The causes. The first four are rules with an item of the basket on their left.
OWN_RULE = 0
OWN_NEIGHBOUR = 1
POPULATION_RULE = 2
POPULATION_NEIGHBOUR = 3
RULE_KINDS = 4
HABIT = 4
INTERVAL = 5
POPULARITY = 6
TASTE = 7
CAUSES = 8
NO_CAUSE = 8
VARIES = 9
"""The feature says for each candidate which cause explains it, in `varying_cause`."""


class Feature(NamedTuple):
    name: str
    """Weights are stored under it."""
    cause: int
    first_weight: float = 0.0
    divisor: float = 1.0
    """Brings a feature of the first stage into the range of the second's curves."""
    is_own: bool = False
    """Whether it is 0 for every item that the subject has not bought."""


FEATURES: list[Feature] = []
"""Of the first stage. Both lists are complete once the `features` package has been imported."""
FINE_FEATURES: list[Feature] = []

FEATURE_TRAITS = np.dtype([("cause", "i8"), ("scale", "f4"), ("is_own", "?")], align=True)


def declare(
    name: str, cause: int, first_weight: float = 0.0, divisor: float = 1.0, is_own: bool = False
) -> int:
    """Returns the feature's row in the first stage's matrix."""
    FEATURES.append(Feature(name, cause, first_weight, divisor, is_own))
    return len(FEATURES) - 1


def declare_fine(name: str, cause: int) -> int:
    """Returns the feature's row in the shortlist's matrix."""
    FINE_FEATURES.append(Feature(name, cause))
    return len(FINE_FEATURES) - 1


def reranking_features() -> list[Feature]:
    """The rows of the shortlist's matrix: the fine features, and then the first stage's again."""
    return [*FINE_FEATURES, *FEATURES]
