"""What the catalogue tells the blend of items, and the arrays in which its features work.

A catalogue may lack names, categories or prices. The features that need what it lacks are skipped:
they cost next to nothing, and their weights stay as they are until it has some.
"""

from typing import NamedTuple

import numpy as np

from nextevent.core.catalogue.catalogue import TRAIT
from nextevent.core.catalogue.similarity import NO_NAMES, NameVectors, SimilarNames
from nextevent.core.models.toolkit import Toolkit
from nextevent.kernels.arrays import Ints, Records
from nextevent.kernels.sparse import SparseVectors, sparse_vectors

# What a feature can need, as bits.
NAMES = 1
CATEGORIES = 2
PRICES = 4

_VECTORS = 6
"""How many sums the names' features may keep, and the categories' too."""
# Of the logarithms of prices, over the items that have one.
_PRICE_SUMS = np.dtype([("total", "f8"), ("count", "f8")])


class Described(NamedTuple):
    lacking: int
    """Those of NAMES, CATEGORIES and PRICES that no item has."""
    names: NameVectors
    added: Ints
    """The basket's items, in order, if there are names."""
    by_word: SparseVectors
    by_category: SparseVectors
    usual_price: float
    """The median."""
    price_sums: Records
    """Two records: of the history, and of the basket."""


def _described(names: NameVectors, traits: Records) -> Described:
    last_category = int(traits["category"].max(initial=0))
    prices = traits["price"][traits["price"] > 0]
    counts = {NAMES: len(names.terms), CATEGORIES: last_category, PRICES: len(prices)}
    return Described(
        lacking=sum(part for part, count in counts.items() if not count),
        names=names,
        added=np.zeros(len(traits), np.int32),
        by_word=sparse_vectors(_VECTORS, len(names.holder_starts)),
        by_category=sparse_vectors(_VECTORS, last_category + 1),
        usual_price=float(np.median(prices)) if len(prices) else 1.0,
        price_sums=np.zeros(2, _PRICE_SUMS),
    )


UNDESCRIBED = _described(NO_NAMES, np.zeros(0, TRAIT))
"""For a blend that does not read the catalogue."""


class Descriptions:
    """One for the process: get it by `Toolkit.shared`."""

    def __init__(self, toolkit: Toolkit) -> None:
        self._catalogue = toolkit.catalogue
        self._names = toolkit.shared(SimilarNames)
        self._made_for = -1, 0
        self._described = UNDESCRIBED

    def current(self) -> Described:
        """Ask anew for each ranking."""
        traits = self._catalogue.traits.of
        state = self._catalogue.revision, len(traits)
        if self._made_for != state:
            self._made_for = state
            self._described = _described(self._names.vectors(), traits)
        return self._described
