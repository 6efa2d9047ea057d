"""All that one ranking by the blend reads and writes, as the arrays that the kernels take.

The features form a matrix with a row for each feature and a *column* for each candidate, so that
every pass runs along memory. The first columns are the slots of the subject's history, in order.
"""

import math
from typing import NamedTuple

import numpy as np

from nextevent.kernels.arrays import Floats, Ints, Longs, Record, Records, Singles
from nextevent.kernels.jit import inlined, vectorised
from nextevent.kernels.texts import SortKeys
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.models.blend.feature import FEATURES, RULE_KINDS, rule_kinds
from nextevent.models.catalogue import Traits
from nextevent.population.top_rows import TopRowArrays
from nextevent.population.view import Popularity
from nextevent.subjects.purchase_index import PurchaseIndex

CONTEXTS = 8
"""How many numbers describe the situation. See `situation.py`."""
BARRED = -1e9
"""Added to the logit of a candidate that cannot come next."""

_CANDIDATE = np.dtype(
    [
        ("item", "i4"),
        ("together", "f4"),  # #(a and b) while one item is being taken in, else 0.
        ("weighted", "f4"),  # The same, with older baskets weighing less.
        ("prior", "f4"),
        ("is_touched", "i4"),
        ("varying_kind", "i4"),
        ("lefts", "i4", RULE_KINDS),  # For each kind of rule, the item whose rule is strongest,
        ("strengths", "f4", RULE_KINDS),  # and how strong.
    ],
    align=True,
)
_PROGRESS = np.dtype(
    [
        ("columns", "i8"),
        ("familiar", "i8"),  # How many of the basket's items the subject had bought before.
        ("computed_for", "i8"),  # The length of basket that the features stand at, if any.
        ("total_odds", "f8"),
    ]
)


class Workspace(NamedTuple):
    candidates: Records
    features: Singles
    sums: Singles
    """In the same places: what a feature that changes with each item is made from."""
    bars: Singles
    """BARRED or 0."""
    logits: Singles
    odds: Singles
    """A candidate's chance is this over `progress.total_odds`."""
    situation: Floats
    weights: Singles
    """Of each feature, in this situation."""
    means: Singles
    """Of each feature, over the candidates."""
    rule_kinds: Longs
    by_rule_kind: Singles
    column_of: Ints
    """By item. See `find_item`."""
    touched: Ints
    progress: Records


class WeightArrays(NamedTuple):
    """Each is by feature, then by context."""

    served: Floats
    """A running mean of `latest`, which is too jumpy to serve."""
    latest: Floats
    squares: Floats
    """Of past gradients."""
    steps: Floats
    """One number: how many steps have been learned from."""


class BlendOptions(NamedTuple):
    reads_population: bool
    least_chance: float


class BlendContext(NamedTuple):
    options: BlendOptions
    history: PurchaseIndex
    days_ago: Floats
    """By basket of the history."""
    space: Workspace
    served: Floats
    """The weights to rank by."""
    learning: WeightArrays
    learns: bool
    popularity: Popularity
    together: TopRowArrays
    near: TopRowArrays
    next: TopRowArrays
    traits: Traits
    sort_keys: SortKeys
    excluded: Ints
    top: int


@inlined
def squashed(share: float) -> float:
    """ln(1 + 100x): like a logarithm, but 0 for a share of 0."""
    return math.log(1 + 100 * share)


@inlined
def credit(candidate: Record, rule_kind: int, left: int, strength: float) -> None:
    """Keep this left side as the candidate's explanation of its kind, if it is the strongest."""
    if strength > candidate.strengths[rule_kind]:
        candidate.lefts[rule_kind] = left
        candidate.strengths[rule_kind] = strength


@inlined
def halving_strength(strength: float, position: int) -> float:
    """Orders strengths that halve with each later item, and is above 0 for all of them."""
    return 200 + position + math.log2(strength)


@vectorised
def fade(space: Workspace, feature: int, factor: float) -> None:
    """Multiply a feature's sums. Tiny ones become 0, because subnormal numbers are slow."""
    sums = space.sums[feature]
    single = np.float32(factor)
    for column in range(space.progress[0].columns):
        sums[column] = sums[column] * single if sums[column] > np.float32(1e-12) else 0


@vectorised
def take_roots(space: Workspace, feature: int, terms: int) -> None:
    """The feature is 3 sqrt(sum / terms). The 3 gives it the range of the others."""
    sums = space.sums[feature]
    values = space.features[feature]
    factor = np.float32(9 / max(1, terms))
    for column in range(space.progress[0].columns):
        values[column] = np.sqrt(sums[column] * factor)


class BlendScratch:
    """The one workspace of all blends."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary

    def fit(self, items: int) -> None:
        # Compiled loops take a scalar path, which sums in another order, when two arrays lie close
        # together. So none is short, and results never depend on where they were allocated.
        # And a power of two between rows would put a column's features in one line of the cache.
        columns = (items + 256) | 16
        self.space = Workspace(
            candidates=np.zeros(columns, _CANDIDATE),
            features=np.zeros((len(FEATURES), columns), np.float32),
            sums=np.zeros((len(FEATURES), columns), np.float32),
            bars=np.zeros(columns, np.float32),
            logits=np.zeros(columns, np.float32),
            odds=np.zeros(columns, np.float32),
            situation=np.zeros(CONTEXTS),
            weights=np.zeros(len(FEATURES), np.float32),
            means=np.zeros(len(FEATURES), np.float32),
            rule_kinds=rule_kinds(),
            by_rule_kind=np.zeros(RULE_KINDS, np.float32),
            column_of=self._vocabulary.scratch,
            touched=np.zeros(columns + 1, np.int32),
            progress=np.zeros(1, _PROGRESS),
        )
