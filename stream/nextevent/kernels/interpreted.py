"""Runs a kernel as plain Python, under `NUMBA_DISABLE_JIT=1`, for a debugger or for coverage.

Numba and numpy read an array differently, so a kernel is given views that read as numba's do:

- A record's field is an attribute, even where numpy has its own of that name, such as `item`.
- Arithmetic on a small integer is done in 64 bits, where numpy would overflow.

The last digits of a single-precision result can still differ from the compiled kernel's.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np


def interpreted(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(*arguments: object) -> Any:
        with np.errstate(all="ignore"):  # Compiled code divides by zero in silence.
            return _for_python(function(*map(_for_kernel, arguments)))

    return call


class _Record(np.void):  # type: ignore[misc]
    def __getattribute__(self, name: str) -> Any:
        if name in super().__getattribute__("dtype").fields:
            return _for_kernel(self[name])
        return super().__getattribute__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


class _Array(np.ndarray[Any, Any]):
    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return found if isinstance(found, _Array) else _for_kernel(found)


def _for_kernel(value: Any) -> Any:
    match value:
        case np.integer() if value.itemsize < 8:
            return np.int64(value)
        case np.ndarray():
            dtype = np.dtype((_Record, value.dtype)) if value.dtype.names else value.dtype
            return value.view(dtype, _Array)
        case tuple():
            return tuple.__new__(type(value), map(_for_kernel, value))
    return value


def _for_python(result: Any) -> Any:
    """A compiled kernel returns Python's own numbers."""
    if isinstance(result, tuple):
        return tuple(map(_for_python, result))
    return result.item() if isinstance(result, np.generic) else result
