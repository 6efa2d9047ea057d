"""CI runs every test with `NUMBA_BOUNDSCHECK=1`. That is worth something only if it raises."""

import os
from typing import NamedTuple

import numpy as np
import pytest
from numba.core import config

from nextevent.kernels.arrays import Records, Singles
from nextevent.kernels.jit import Pinned, compiled, inlined, kernel
from nextevent.kernels.references import compiled_method, reference
from nextevent.kernels.texts import text_at, texts_of
from nextevent.kernels.vectors import fill

pytestmark = pytest.mark.skipif(
    not (config.BOUNDSCHECK or "CI" in os.environ), reason="Set NUMBA_BOUNDSCHECK=1."
)


class Shelves(NamedTuple):
    weights: Singles
    rows: Records

    @compiled_method
    def count_on_shelf(self, index):
        return self.rows[index].count


@inlined
def _weight(shelves, index):
    return shelves.weights[index]


@compiled
def _in_helpers(shelves, texts, indexes):
    fill(shelves.weights, indexes[1] + 1, 1.0)
    name = text_at(texts, indexes[2])
    return len(name) + _weight(shelves, indexes[3]) + shelves.count_on_shelf(indexes[4])


@kernel
def _touch(shelves, texts, indexes):
    shelves.weights[indexes[0]] = 1
    return _in_helpers(reference(shelves), texts, indexes)


PLACES = "kernel", "vectorised", "slicing", "inlined", "method"


@pytest.mark.parametrize("place", PLACES)
def test_an_index_past_the_end_raises_in_every_kind_of_compiled_code(place):
    shelves = Shelves(np.zeros(64, np.float32), np.full(64, 5, [("count", "i4")]))
    texts = texts_of([b"abc"] * 64)
    texts = texts._replace(ends=texts.ends[:65])
    indexes = np.full(len(PLACES), 63)
    touch = Pinned(_touch)
    assert touch.call(shelves, texts, indexes) == 3 + 1 + 5

    indexes[PLACES.index(place)] = 64
    with pytest.raises(IndexError):
        touch.call(shelves, texts, indexes)
