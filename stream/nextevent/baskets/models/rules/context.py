"""All that one ranking by rules reads and writes, as the arrays that the kernels take.

Each candidate has a record in `candidates`, `rules` and `priors`, at the same index. The first
candidates are the slots of the subject's history, in the same order. Items that the subject has
never bought follow, as priors bring them in.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nextevent.baskets.lists.entries import LEFT_SIDE
from nextevent.baskets.models.rules.formula import Formula
from nextevent.baskets.purchase_index import PurchaseIndex
from nextevent.core.catalogue.catalogue import Traits
from nextevent.core.population.top_rows import TopRowArrays
from nextevent.core.population.view import Popularity
from nextevent.kernels.arrays import Ints, Records
from nextevent.kernels.jit import compiled
from nextevent.kernels.texts import SortKeys
from nextevent.kernels.vocabulary import Vocabulary

if TYPE_CHECKING:
    from nextevent.baskets.models.priors.prior import Prior

# What every pass over the candidates reads. Rules are kept apart, so that those passes stay short.
_CANDIDATE = np.dtype(
    [
        ("score", "f8"),  # Of its best rule so far.
        ("count", "f8"),  # #b
        ("together", "f8"),  # #(a and b) while one left side is being counted, else 0.
        ("item", "i4"),
        ("is_withheld", "?"),
        ("has_rule", "?"),  # Whether its record in `rules` has been filled in.
        ("is_touched", "?"),  # Whether the left side being counted has reached it.
        ("is_contending", "?"),
    ],
    align=True,
)
_BEST_RULE = np.dtype(
    [
        *LEFT_SIDE,
        ("together", "f8"),
        ("support", "f8"),
        ("numerator", "f8"),  # Of the prior.
        ("denominator", "f8"),
        ("prior_left", "i4"),  # The item whose population row gave that prior.
        ("entry", "i4"),  # Where this rule is among the entries of the lists, if it is.
    ],
    align=True,
)
# The prior's p for the left side being counted, which is all zeros between sides, and the strongest
# veto so far.
_PRIOR = np.dtype([("numerator", "f8"), ("denominator", "f8"), ("left", "i8"), ("veto", "f8")])
_PROGRESS = np.dtype(
    [
        ("candidates", "i8"),
        ("contenders", "i8"),
        ("ruled_out", "i8"),  # The negations that the basket has made false, as bits.
        ("baskets", "f8"),  # m, within the window.
        ("older_baskets", "f8"),  # What lies before the window.
        ("older_support", "f8"),  # #a before the window, for the left side being counted.
        ("has_ranked", "?"),
        ("all_contend", "?"),  # Whether the next list must be chosen from all the candidates.
    ],
    align=True,
)


class RuleOptions(NamedTuple):
    """The settings that decide which rules there are, and how baskets are counted."""

    least_support: int
    least_score: float
    prior_only_fills: bool
    window: int
    """Only so many of the latest baskets count. The older ones are left to the prior."""
    half_life: float
    """0 if every basket weighs the same."""
    directed: bool
    max_left: int
    frequent: int
    max_partners: int
    is_discreet: bool
    """Whether sensitive items and free text are kept off every left side, as for patients."""


class Workspace(NamedTuple):
    candidates: Records
    rules: Records
    priors: Records
    candidate_of: Ints
    """By item. See `find_item`."""
    touched: Ints
    contenders: Ints
    """The candidates that could be in the next list: the last one's, and any that have improved."""
    partners: Ints
    holders: Ints
    """Room for three lists of purchases, each at most one a basket."""
    progress: Records


class RuleContext(NamedTuple):
    formula: Formula
    prior: "Prior"
    options: RuleOptions
    history: PurchaseIndex
    space: Workspace
    popularity: Popularity
    top_rows: TopRowArrays
    traits: Traits
    sort_keys: SortKeys
    excluded: Ints
    top: int


@compiled
def weight_at(options: RuleOptions, age: int) -> float:
    """What a basket adds to a count: 2^(-age / half-life). The latest has age 0."""
    return 2.0 ** (-age / options.half_life) if options.half_life else 1.0


class RuleScratch:
    """The one workspace of all rule models."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._most_baskets = 64

    def fit(self, items: int) -> None:
        self._space = Workspace(
            candidates=np.zeros(items, _CANDIDATE),
            rules=np.zeros(items, _BEST_RULE),
            priors=np.zeros(items, _PRIOR),
            candidate_of=self._vocabulary.scratch,
            touched=np.zeros(items + 1, np.int32),
            contenders=np.zeros(items + 1, np.int32),
            partners=np.zeros(items + 1, np.int32),
            holders=np.zeros(3 * self._most_baskets, np.int32),
            progress=np.zeros(1, _PROGRESS),
        )

    def for_history(self, baskets: int) -> Workspace:
        if baskets > self._most_baskets:
            self._most_baskets = 2 * baskets
            self._space = self._space._replace(holders=np.zeros(3 * self._most_baskets, np.int32))
        return self._space
