"""Array types, and growth for arrays that kernels fill."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Bytes: TypeAlias = NDArray[np.uint8]
Ints: TypeAlias = NDArray[np.int32]
Longs: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float64]
Rows: TypeAlias = NDArray[Any]
"""An array of records, whose fields kernels read as attributes."""
Row: TypeAlias = Any

NOTHING = -1

T = TypeVar("T", bound=np.generic)


def with_room(array: NDArray[T], size: int) -> NDArray[T]:
    """The array if it holds `size` elements, or else a longer copy, padded with zeros."""
    if size <= len(array):
        return array
    longer = np.zeros(size + size // 2, array.dtype)
    longer.view(np.uint8)[: array.nbytes] = array.view(np.uint8)
    return longer
