"""The array types that kernels take, and growth for the arrays that they fill.

Kernels allocate nothing, so Python makes room before each call.
"""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Bytes: TypeAlias = NDArray[np.uint8]
Ints: TypeAlias = NDArray[np.int32]
Longs: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Singles: TypeAlias = NDArray[np.float32]
Floats: TypeAlias = NDArray[np.float64]
Records: TypeAlias = NDArray[Any]
"""A structured array. Kernels read its fields as attributes.

An array of one record is how a kernel keeps named variables between calls, since it can assign to
nothing else.
"""
Record: TypeAlias = Any
"""One element of `Records`. Assigning to its fields changes the array."""

NOTHING = -1
"""Stands for None where a kernel needs an index or an item."""

T = TypeVar("T", bound=np.generic)


def with_room(array: NDArray[T], size: int) -> NDArray[T]:
    """The array if it holds `size` elements, or else a longer copy, padded with zeros."""
    if size <= len(array):
        return array
    longer = np.zeros(size + size // 2, array.dtype)
    # As bytes, because numpy copies records field by field.
    longer.view(np.uint8)[: array.nbytes] = array.view(np.uint8)
    return longer
