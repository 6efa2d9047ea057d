"""A few vectors of many dimensions, such as one for each word, of which most are 0.

Each vector lists the dimensions that it uses, so clearing it costs only as much as filling it did.
No value is negative.
"""

import math
from typing import NamedTuple

import numpy as np

from nextevent.kernels.arrays import Ints, Singles
from nextevent.kernels.jit import compiled, inlined, slicing

# A dimension in use never falls back to 0, or it would be listed twice. Subnormals are slow, too.
_LEAST = 1e-12


class SparseVectors(NamedTuple):
    values: Singles
    """By vector, and then by dimension."""
    used: Ints
    """By vector: the dimensions that are not 0, in the order of their first use."""
    counts: Ints
    """By vector: how many those are."""


def sparse_vectors(vectors: int, dimensions: int) -> SparseVectors:
    shape = vectors, max(1, dimensions)
    counts = np.zeros(vectors, np.int32)
    return SparseVectors(np.zeros(shape, np.float32), np.zeros(shape, np.int32), counts)


@slicing
def dimensions_of(vectors: SparseVectors, vector: int) -> Ints:
    used: Ints = vectors.used[vector]
    return used[: vectors.counts[vector]]


@compiled
def clear(vectors: SparseVectors, vector: int) -> None:
    for dimension in dimensions_of(vectors, vector):
        vectors.values[vector, dimension] = 0
    vectors.counts[vector] = 0


@inlined
def add_at(vectors: SparseVectors, vector: int, dimension: int, amount: float) -> None:
    if not vectors.values[vector, dimension]:
        vectors.used[vector, vectors.counts[vector]] = dimension
        vectors.counts[vector] += 1
    vectors.values[vector, dimension] += max(amount, _LEAST)


@compiled
def scale(vectors: SparseVectors, vector: int, factor: float) -> None:
    values = vectors.values[vector]
    for dimension in dimensions_of(vectors, vector):
        values[dimension] = max(values[dimension] * factor, _LEAST)


@compiled
def length_of(vectors: SparseVectors, vector: int) -> float:
    """Euclidean. It is above 0 even for an empty vector, so that it can divide."""
    squares = _LEAST
    for dimension in dimensions_of(vectors, vector):
        squares += float(vectors.values[vector, dimension]) ** 2
    return math.sqrt(squares)
