"""All that one ranking by the blend reads and writes, as the arrays that the kernels take.

The features form a matrix with a row for each feature and a *column* for each candidate, so that
every pass runs along memory. The first columns are the slots of the subject's history, in order.
The shortlist has a matrix of its own, in which a candidate has a *place*.
"""

import math
from typing import NamedTuple

import numpy as np

from nextevent.baskets.models.blend import causes, declare
from nextevent.baskets.models.blend.described import Described
from nextevent.baskets.purchase_index import PurchaseIndex
from nextevent.core.catalogue.catalogue import Traits
from nextevent.core.models.weights import WeightArrays
from nextevent.core.population.item_sums import SumArrays
from nextevent.core.population.top_rows import TopRowArrays
from nextevent.core.population.view import Popularity
from nextevent.kernels.arrays import NOTHING, Floats, Ints, Records, Singles
from nextevent.kernels.jit import inlined
from nextevent.kernels.selection import SelectionSpace, selection_space
from nextevent.kernels.texts import SortKeys
from nextevent.kernels.vocabulary import Vocabulary

CONTEXTS = 8
"""How many numbers describe the situation. See `situation.py`."""
BARRED = -1e9
"""Added to the logit of a candidate that cannot come next."""
CLEARED_AT_ONCE = 128
SHORTLIST = 32

_OLDEST = 200
# Beyond the oldest age they are 0, which keeps clear of subnormal numbers. Those are slow.
_FADING = np.array([[*(rate ** np.arange(_OLDEST)), 0.0] for rate in (0.95, 0.9)])

_CANDIDATE = np.dtype(
    [
        ("item", "i4"),
        ("together", "f4"),  # #(a and b) while one item is being taken in, else 0.
        ("weighted", "f4"),  # The same, with older baskets weighing less.
        ("prior", "f4"),  # Likewise, the population's confidence in that rule.
        ("before", "f4"),  # How often the subject added it before an item of the basket,
        ("after", "f4"),  # and after one.
        ("place", "i2"),  # In the shortlist, or NOTHING.
        ("varying_cause", "i2"),  # See `causes.VARIES`.
        ("is_touched", "i2"),  # Whether it is in `Workspace.touched`.
        ("has_fine_features", "i2"),
        # For each kind of rule: the item whose rule is strongest, and how strong it is.
        ("lefts", "i4", causes.RULE_KINDS),
        ("strengths", "f4", causes.RULE_KINDS),
    ],
    align=True,
)
BLANK = np.zeros(1, _CANDIDATE)
"""One candidate, as it is when it gets its column."""
BLANK["place"] = BLANK["lefts"] = NOTHING
# What the kernels need of a `Feature`.
_TRAITS = np.dtype(
    [
        ("cause", "i4"),
        ("needs", "i4"),
        ("scale", "f4"),
        ("fading", "f4"),
        ("is_own", "?"),
        ("is_mean", "?"),
    ],
    align=True,
)
# How like the present its time of day was, and its weight if that halves in a month.
_BASKET = np.dtype([("likeness", "f4"), ("freshness", "f4")])
# The sum of the rules from the subject's latest items, and the strongest with its left side.
_TASTE = np.dtype([("total", "f4"), ("strongest", "f4"), ("left", "i4")], align=True)
_PROGRESS = np.dtype(
    [
        ("columns", "i8"),
        ("own_columns", "i8"),  # Those of items that the subject has bought.
        ("settled", "i8"),  # The columns whose features have their first values.
        ("cleared", "i8"),  # The columns that have been zeroed, in use or not.
        ("shortlisted", "i8"),
        ("tasted", "i8"),
        ("last_item", "i8"),  # Of the basket, or NOTHING.
        ("familiar", "i8"),  # How many of the basket's items the subject had bought before.
        ("computed_for", "i8"),  # The length of basket that the logits stand at, if any.
        ("lacking", "i8"),  # What this ranking does not know of the catalogue. See `lacks`.
        ("total_odds", "f8"),
        ("recent_baskets", "f8"),  # m, with baskets weighted 0.9^age.
        ("mean_likeness", "f8"),  # Of the history's baskets.
    ]
)


class Workspace(NamedTuple):
    """Of the first stage. Arrays are by column, unless they say otherwise."""

    candidates: Records
    features: Singles
    """By feature, and then by column."""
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
    """By context."""
    weights: Singles
    """Of each feature, in this situation."""
    traits: Records
    """By feature."""
    column_of: Ints
    """By item. See `find_item`."""
    touched: Ints
    """A list of columns, for a hook to use while it runs."""
    tastes: Records
    """By item. Zero but for the first `progress.tasted` items of `tasted`."""
    tasted: Ints
    by_basket: Records
    """Of the history."""
    selection: SelectionSpace
    progress: Records
    """One record: the kernels' variables."""


class Shortlist(NamedTuple):
    """Of the second stage. Arrays are by place, and matrices by feature and then by place."""

    columns: Ints
    values: Singles
    knots: Ints
    """Among the feature's weights: the knot of its curve at or below the value."""
    fractions: Singles
    """How far the value is from that knot to the next."""
    curve_starts: Ints
    """Among a feature's weights: the first knot of the curve that applies."""
    parts: Singles
    """What each feature adds to each logit, in both stages together."""
    first_logits: Singles
    logits: Singles
    odds: Singles
    chances: Singles
    by_cause: Singles
    """As `parts`, but summed by cause."""
    traits: Records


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
    space: Workspace
    shortlist: Shortlist
    served: Singles
    """The weights to rank by, in the first stage and in the second."""
    served_reranking: Singles
    weights: WeightArrays
    """The weights to teach, if it `learns`."""
    reranking_weights: WeightArrays
    learns: bool
    popularity: Popularity
    item_sums: SumArrays
    together: TopRowArrays
    """Top rows of the population: for each item, those most often in the same basket."""
    near: TopRowArrays
    """Within two places of it."""
    next: TopRowArrays
    """Directly after it."""
    traits: Traits
    """Of the items, by the catalogue."""
    described: Described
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
def lacks(space: Workspace, needs: int) -> bool:
    """Whether a feature with these `needs` is skipped. Its rows may then hold anything."""
    return bool(space.progress[0].lacking & needs)


@inlined
def columns_with(space: Workspace, feature: int) -> int:
    """How many of the first columns can have the feature."""
    progress = space.progress[0]
    if lacks(space, space.traits[feature].needs):
        return 0
    return int(progress.own_columns if space.traits[feature].is_own else progress.columns)


def _traits_of(features: list[declare.Feature]) -> Records:
    traits = [(f.cause, f.needs, 1 / f.divisor, f.fading, f.is_own, f.is_mean) for f in features]
    return np.array(traits, _TRAITS)


def _new_shortlist(size: int) -> Shortlist:
    features = declare.reranking_features()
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
        by_cause=np.zeros((causes.VARIES + 1, size), np.float32),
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
        columns = (items + 2 * CLEARED_AT_ONCE) | 16
        self.space = Workspace(
            candidates=np.zeros(columns, _CANDIDATE),
            features=np.zeros((len(declare.FEATURES), columns), np.float32),
            sums=np.zeros((len(declare.FEATURES), columns), np.float32),
            fine_features=np.zeros((columns, len(declare.FINE_FEATURES)), np.float32),
            bars=np.zeros(columns, np.float32),
            logits=np.zeros(columns, np.float32),
            odds=np.zeros(columns, np.float32),
            situation=np.zeros(CONTEXTS),
            weights=np.zeros(len(declare.FEATURES), np.float32),
            traits=_traits_of(declare.FEATURES),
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
