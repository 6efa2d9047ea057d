"""All that one ranking by sequential rules reads and writes, as the arrays that the kernels take.

The first candidates are the slots of the subject's history, in the same order. Only the last few
adds of a basket are left sides. They take turns in the rows of the workspace: the add at position
n has row n % `LEFT_SIDES`.
"""

from typing import NamedTuple

import numpy as np

from nextevent.baskets.purchase_index import PurchaseIndex
from nextevent.core.catalogue.catalogue import Traits
from nextevent.core.population.item_sums import SumArrays
from nextevent.core.population.top_rows import TopRowArrays
from nextevent.core.population.view import Popularity
from nextevent.kernels.arrays import Floats, Ints, Records
from nextevent.kernels.texts import SortKeys
from nextevent.kernels.vocabulary import Vocabulary

LEFT_SIDES = 4

_CANDIDATE = np.dtype(
    [
        ("item", "i4"),
        ("until", "i4"),  # The longest basket whose list it may be in.
        ("is_withheld", "?"),
        ("count", "f8"),  # The subject's weighted baskets with it.
        ("spread", "f8"),  # The same, with each basket's weight divided by its size.
        ("trend", "f8"),
    ],
    align=True,
)
_LEFT_SIDE = np.dtype(
    [
        ("candidate", "i8"),
        ("denominator", "f8"),  # #a + K
        ("factor", "f8"),  # What turns a numerator into a score.
    ]
)
_PROGRESS = np.dtype(
    [
        ("candidates", "i8"),
        ("length", "i8"),  # Of the basket that the scores are for.
        ("first_left", "i8"),  # Earlier adds are the left side of no list that is wanted.
        ("listed", "i8"),  # How much of `last_list` is in use.
        ("baskets", "f8"),  # These two are the subject's, weighted.
        ("purchases", "f8"),
        ("trend_baskets", "f8"),  # Everybody's, weighted.
        ("per_trend", "f8"),  # These three spare each candidate its divisions.
        ("per_basket", "f8"),
        ("per_purchase", "f8"),
    ]
)


class SequentialOptions(NamedTuple):
    k: float
    half_life: float
    least_score: float


class Workspace(NamedTuple):
    """The arrays of floats are by candidate. Those with rows have one for each left side."""

    candidates: Records
    candidate_of: Ints
    """By item. See `find_item`."""
    scores: Floats
    from_share: Floats
    """The part of a rule's numerator that is the same for every left side."""
    from_rule: Floats
    """The rest of it, in rows."""
    from_population: Floats
    """How much of that the population gave, in rows."""
    last_list: Ints
    lefts: Records
    progress: Records


class SequentialContext(NamedTuple):
    options: SequentialOptions
    history: PurchaseIndex
    space: Workspace
    popularity: Popularity
    item_sums: SumArrays
    near: TopRowArrays
    next: TopRowArrays
    traits: Traits
    sort_keys: SortKeys
    excluded: Ints
    top: int


class SequentialScratch:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary

    def fit(self, items: int) -> None:
        self.space = Workspace(
            candidates=np.zeros(items, _CANDIDATE),
            candidate_of=self._vocabulary.scratch,
            scores=np.zeros(items),
            from_share=np.zeros(items),
            from_rule=np.zeros((LEFT_SIDES, items)),
            from_population=np.zeros((LEFT_SIDES, items)),
            last_list=np.zeros(items, np.int32),
            lefts=np.zeros(LEFT_SIDES, _LEFT_SIDE),
            progress=np.zeros(1, _PROGRESS),
        )
