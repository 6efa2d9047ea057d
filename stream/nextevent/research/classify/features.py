"""Turns each column into a few values: its categories, or the bins of its numbers.

The values of a feature are coded from 0. A missing text is a category like any other, but a missing
number is in no bin.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nextevent.kernels.arrays import Floats, Longs
from nextevent.research.classify.decision_list import Condition
from nextevent.research.classify.examples import Column, TableExamples, is_numeric

BINS = 32
_FEW_VALUES = 16
MISSING = -1
"""The code of a missing number, which passes no condition."""


class Feature(NamedTuple):
    name: str
    categories: Sequence[str | None] = ()
    cuts: Sequence[float] | None = None
    """If it is numeric: bin n holds the numbers from cut n - 1 up to cut n."""
    is_item: bool = False
    """Its values are 0 for absent and 1 for present."""

    @property
    def size(self) -> int:
        """How many values it has."""
        if self.is_item:
            return 2
        return len(self.categories) if self.cuts is None else len(self.cuts) + 1

    def condition(self, values: Sequence[int]) -> Condition:
        """The test that these codes pass. Bins must be adjacent and in order."""
        if self.is_item:
            return Condition(self.name, present=bool(values[0]))
        if self.cuts is None:
            return Condition(self.name, tuple(self.categories[value] for value in values))
        edges = None, *self.cuts, None
        return Condition(self.name, low=edges[values[0]], high=edges[values[-1] + 1])


def cuts_for(numbers: Floats, bins: int = BINS) -> list[float]:
    """A value that fills a bin gets its own, or a column of mostly zeros would be one bin.

    >>> cuts_for(np.array([0.0] * 900 + list(range(1, 65))))[:4]
    [1.0, 3.0, 5.0, 7.0]
    """
    numbers = numbers[np.isfinite(numbers)]
    values, counts = np.unique(numbers, return_counts=True)
    if len(values) <= max(bins, _FEW_VALUES):
        return list(values[1:].tolist())
    is_heavy = counts >= len(numbers) / bins
    rest = np.repeat(values[~is_heavy], counts[~is_heavy])
    quantiles = rest[len(rest) * np.arange(1, bins) // bins]
    cuts = np.unique([*values[is_heavy], *values[1:][is_heavy[:-1]], *quantiles])
    return list(cuts[cuts > values[0]].tolist())


def feature_of(name: str, column: Column, bins: int = BINS) -> Feature:
    if is_numeric(column):
        return Feature(name, cuts=cuts_for(column, bins))
    return Feature(name, sorted(set(column), key=lambda text: (text is None, text)))


def codes_of(table: TableExamples, feature: Feature) -> Longs:
    """Each row's value of the feature, as its code."""
    if feature.cuts is None:
        code = {category: number for number, category in enumerate(feature.categories)}
        return np.fromiter(map(code.__getitem__, table.texts(feature.name)), np.int64, len(table))
    numbers = table.numbers(feature.name)
    return np.where(np.isnan(numbers), MISSING, np.searchsorted(feature.cuts, numbers, "right"))
