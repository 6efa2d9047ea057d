"""All that one ranking by the blend reads and writes, as the arrays that the kernels take.

The features form a matrix with a row for each feature and a *column* for each candidate, so that
every pass runs along memory. The first columns are the slots of the subject's history, in order.
The shortlist has a matrix of its own, in which a candidate has a *place*.
"""

import math
from typing import NamedTuple

import numpy as np

from nextevent.baskets.models.blend.feature import (
    FEATURE_TRAITS,
    FEATURES,
    FINE_FEATURES,
    RULE_KINDS,
    VARIES,
    Feature,
    reranking_features,
)
from nextevent.baskets.purchase_index import PurchaseIndex
from nextevent.core.catalogue.catalogue import Traits
from nextevent.core.population.item_sums import SumArrays
from nextevent.core.population.top_rows import TopRowArrays
from nextevent.core.population.view import Popularity
from nextevent.kernels.arrays import Floats, Ints, Record, Records, Singles
from nextevent.kernels.jit import inlined, vectorised
from nextevent.kernels.selection import SelectionSpace, selection_space
from nextevent.kernels.texts import SortKeys
from nextevent.kernels.vocabulary import Vocabulary

CONTEXTS = 8
"""How many numbers describe the situation. See `situation.py`."""
KNOTS = 12
RERANKING_WEIGHTS = CONTEXTS + 2 * KNOTS
"""A feature's, in the second stage: by context, then a curve for new items, then one for repeats.
"""
BARRED = -1e9
"""Added to the logit of a candidate that cannot come next."""
COLUMNS_CLEARED_AT_ONCE = 128
SHORTLIST = 32

_OLDEST = 200
# Beyond the oldest age they are 0, which keeps clear of subnormal numbers. Those are slow.
_FADING = np.array([[*(rate ** np.arange(_OLDEST)), 0.0] for rate in (0.95, 0.9)])

_CANDIDATE = np.dtype(
    [
        ("item", "i4"),
        ("together", "f4"),  # #(a and b) while one item is being taken in, else 0.
        ("weighted", "f4"),  # The same, with older baskets weighing less.
        ("prior", "f4"),
        ("before", "f4"),  # How often the subject added it before an item of the basket,
        ("after", "f4"),  # and after one.
        ("place", "i2"),  # In the shortlist, or NOTHING.
        ("varying_cause", "i2"),
        ("is_touched", "i2"),
        ("has_fine_features", "i2"),
        ("lefts", "i4", RULE_KINDS),  # For each kind of rule, the item whose rule is strongest,
        ("strengths", "f4", RULE_KINDS),  # and how strong.
    ],
    align=True,
)
# How like the present its time of day was, and its weight if that halves in a month.
_BASKET = np.dtype([("likeness", "f4"), ("freshness", "f4")])
_TASTE = np.dtype([("total", "f4"), ("strongest", "f4"), ("left", "i4")], align=True)
_PROGRESS = np.dtype(
    [
        ("columns", "i8"),
        ("own_columns", "i8"),
        ("settled", "i8"),  # The columns whose features have their first values.
        ("cleared", "i8"),  # The columns that have been zeroed, in use or not.
        ("shortlisted", "i8"),
        ("tasted", "i8"),
        ("last_item", "i8"),  # Of the basket, or NOTHING.
        ("familiar", "i8"),  # How many of the basket's items the subject had bought before.
        ("computed_for", "i8"),  # The length of basket that the logits stand at, if any.
        ("total_odds", "f8"),
        ("recent_baskets", "f8"),  # m, with baskets weighted 0.9^age.
        ("mean_likeness", "f8"),  # Of the history's baskets.
    ]
)


class Workspace(NamedTuple):
    candidates: Records
    features: Singles
    sums: Singles
    """In the same places: what a feature is made from."""
    fine_features: Singles
    """By column, and then by feature: those that do not change as the basket fills."""
    bars: Singles
    """BARRED or 0."""
    logits: Singles
    odds: Singles
    """A candidate's chance in the first stage is this over `progress.total_odds`."""
    situation: Floats
    weights: Singles
    """Of each feature, in this situation."""
    traits: Records
    column_of: Ints
    """By item. See `find_item`."""
    touched: Ints
    tastes: Records
    """By item. Zero but for the first `progress.tasted` items of `tasted`."""
    tasted: Ints
    by_basket: Records
    """Of the history."""
    selection: SelectionSpace
    progress: Records


class Shortlist(NamedTuple):
    """Matrices are by feature, and then by place."""

    columns: Ints
    values: Singles
    knots: Ints
    """Among the feature's weights: the knot of its curve at or below the value."""
    fractions: Singles
    """How far the value is from that knot to the next."""
    curve_starts: Ints
    parts: Singles
    """What each feature adds to each logit, in both stages together."""
    first_logits: Singles
    logits: Singles
    odds: Singles
    chances: Singles
    by_cause: Singles
    gradients: Singles
    traits: Records


class WeightArrays(NamedTuple):
    """Each is by feature, then by context."""

    served: Floats
    """A running mean of `latest`, which is too jumpy to serve."""
    latest: Floats
    squares: Floats
    """Of past gradients."""
    steps: Floats
    """One number: how many steps have been learned from."""


class RerankingArrays(NamedTuple):
    """As `WeightArrays`, but each is one row: RERANKING_WEIGHTS for each feature in turn."""

    served: Singles
    latest: Singles
    squares: Singles
    steps: Floats


class BlendOptions(NamedTuple):
    reads_population: bool
    least_chance: float
    only_new: bool
    """Whether it lists, and learns from, only items that the subject has never bought."""


class BlendContext(NamedTuple):
    options: BlendOptions
    history: PurchaseIndex
    days_ago: Floats
    """By basket of the history."""
    dates: Floats
    """By basket. NaN for an undated one, whose `days_ago` is a guess."""
    """Whether those come from real times, and are not guesses."""
    space: Workspace
    shortlist: Shortlist
    served: Floats
    """The weights to rank by, in the first stage and in the second."""
    served_reranking: Singles
    learning: WeightArrays
    learning_reranking: RerankingArrays
    learns: bool
    popularity: Popularity
    item_sums: SumArrays
    together: TopRowArrays
    near: TopRowArrays
    next: TopRowArrays
    traits: Traits
    sort_keys: SortKeys
    excluded: Ints
    top: int


@inlined
def slowly_faded(age: int) -> float:
    """0.95^age."""
    return float(_FADING[0, min(age, _OLDEST)])


@inlined
def faded(age: int) -> float:
    """0.9^age."""
    return float(_FADING[1, min(age, _OLDEST)])


@inlined
def root(share: float) -> float:
    """3 sqrt(x). The 3 gives it the range of the other features."""
    return 3 * math.sqrt(share)


@inlined
def credit(candidate: Record, rule_kind: int, left: int, strength: float) -> None:
    """Keep this left side as the candidate's explanation of its kind, if it is the strongest."""
    if strength > candidate.strengths[rule_kind]:
        candidate.lefts[rule_kind] = left
        candidate.strengths[rule_kind] = strength


@inlined
def halving_strength(strength: float, position: int) -> float:
    """Orders strengths that halve with each later item, and is above 0 for all of them.

    A single's bits rise with its logarithm, by 2^23 for each doubling.
    """
    return position + int(np.float32(strength).view(np.int32)) * 2.0**-23


@inlined
def columns_with(space: Workspace, feature: int) -> int:
    """How many of the first columns can have the feature."""
    progress = space.progress[0]
    return int(progress.own_columns if space.traits[feature].is_own else progress.columns)


@vectorised
def fade(space: Workspace, feature: int, factor: float) -> None:
    """Multiply a feature's sums. Tiny ones become 0, because subnormal numbers are slow."""
    sums = space.sums[feature]
    single = np.float32(factor)
    for column in range(columns_with(space, feature)):
        sums[column] = sums[column] * single if sums[column] > np.float32(1e-12) else 0


@vectorised
def take_roots(space: Workspace, feature: int, terms: int) -> None:
    """The feature is `root(sum / terms)`."""
    sums = space.sums[feature]
    values = space.features[feature]
    factor = np.float32(9 / max(1, terms))
    for column in range(columns_with(space, feature)):
        values[column] = np.sqrt(sums[column] * factor)


def _traits_of(features: list[Feature]) -> Records:
    return np.array([(f.cause, 1 / f.divisor, f.is_own) for f in features], FEATURE_TRAITS)


def _new_shortlist(size: int) -> Shortlist:
    features = reranking_features()
    matrix = len(features), size
    return Shortlist(
        columns=np.zeros(size, np.int32),
        values=np.zeros(matrix, np.float32),
        knots=np.zeros(matrix, np.int32),
        fractions=np.zeros(matrix, np.float32),
        curve_starts=np.zeros(size, np.int32),
        parts=np.zeros(matrix, np.float32),
        first_logits=np.zeros(size, np.float32),
        logits=np.zeros(size, np.float32),
        odds=np.zeros(size, np.float32),
        chances=np.zeros(size, np.float32),
        by_cause=np.zeros((VARIES + 1, size), np.float32),
        gradients=np.zeros(len(features) * RERANKING_WEIGHTS, np.float32),
        traits=_traits_of(features),
    )


class BlendScratch:
    """The one workspace of all blends."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._most_baskets = 256
        self._usual_shortlist = self.shortlist = _new_shortlist(SHORTLIST)

    def fit(self, items: int) -> None:
        # Compiled loops take a scalar path, which sums in another order, when two arrays lie close
        # together. So none is short, and results never depend on where they were allocated.
        # And a power of two between rows would put a column's features in one line of the cache.
        columns = (items + 2 * COLUMNS_CLEARED_AT_ONCE) | 16
        self.space = Workspace(
            candidates=np.zeros(columns, _CANDIDATE),
            features=np.zeros((len(FEATURES), columns), np.float32),
            sums=np.zeros((len(FEATURES), columns), np.float32),
            fine_features=np.zeros((columns, len(FINE_FEATURES)), np.float32),
            bars=np.zeros(columns, np.float32),
            logits=np.zeros(columns, np.float32),
            odds=np.zeros(columns, np.float32),
            situation=np.zeros(CONTEXTS),
            weights=np.zeros(len(FEATURES), np.float32),
            traits=_traits_of(FEATURES),
            column_of=self._vocabulary.scratch,
            touched=np.zeros(columns + 1, np.int32),
            tastes=np.zeros(columns, _TASTE),
            tasted=np.zeros(columns + 1, np.int32),
            by_basket=np.zeros(self._most_baskets, _BASKET),
            selection=selection_space(columns),
            progress=np.zeros(1, _PROGRESS),
        )

    def make_room(self, baskets: int, top: int) -> None:
        """For a history of so many baskets. A list longer than the shortlist is reranked whole."""
        if baskets > self._most_baskets:
            self._most_baskets = 2 * baskets
            self.space = self.space._replace(by_basket=np.zeros(self._most_baskets, _BASKET))
        if len(self.shortlist.columns) != max(top, SHORTLIST):
            self.shortlist = _new_shortlist(top) if top > SHORTLIST else self._usual_shortlist
