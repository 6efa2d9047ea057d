"""Stratified cross-validation: a model's accuracy and size on rows that it was not fitted to.

Each row is tested exactly once, and each fold has both labels in nearly the same shares.
"""

import numpy as np
from msgspec import Struct

from nextevent.errors import InputError
from nextevent.kernels.arrays import Bools, Longs
from nextevent.research.classify.decision_list import DecisionList
from nextevent.research.classify.examples import Examples


class Result(Struct):
    accuracy: float
    rules: float
    conditions: float


def result_of(model: DecisionList, examples: Examples, is_positive: Bools) -> Result:
    return Result(float(np.mean(model.is_positive(examples) == is_positive)), *model.size)


def folds_for(is_positive: Bools, count: int, seed: int) -> list[tuple[Longs, Longs]]:
    """The training rows and the test rows of each."""
    if count > (rarer := min(is_positive.sum(), (~is_positive).sum())):
        raise InputError(
            f"The rarer label has {rarer} rows, too few for {count} folds. Lower --cv."
        )
    shuffled = np.random.default_rng(seed).permutation(len(is_positive))
    dealt = shuffled[np.argsort(is_positive[shuffled], kind="stable")]
    tests = [np.sort(dealt[fold::count]) for fold in range(count)]
    return [(np.setdiff1d(dealt, test), test) for test in tests]
