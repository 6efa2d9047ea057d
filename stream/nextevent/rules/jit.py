"""The one way in which kernels are compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Numba's cache watches a kernel's own file, but not the files of the kernels that it calls.
_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


def kernel(function: F) -> F:
    """Compile on first use, and keep the machine code on disk.

    Kernels allocate nothing, so they run without reference counts, which would otherwise cost
    more than the work of a small function that takes a tuple of arrays.
    """
    function.__qualname__ += f"_{_SOURCES:08x}"
    options = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No folder can be written, so each start compiles.
        return cast(F, numba.njit(**options)(function))


def inlined(function: F) -> F:
    """A piece of other kernels. Unlike a kernel, it may return a slice."""
    return cast(F, numba.njit(inline="always")(function))
