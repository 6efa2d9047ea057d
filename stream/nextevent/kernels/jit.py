"""The one way in which kernels are compiled.

Kernels allocate nothing, so they run without reference counts, which would otherwise cost more
than the work of a small function that takes a tuple of arrays. Numba cannot type `:=`.
"""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])
P = ParamSpec("P")
R = TypeVar("R")

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _checksum(folder: Path) -> int:
    """Numba's cache watches a kernel's own file, but not the files of the parts that it calls."""
    files = {*Path(__file__).parent.glob("*.py"), *folder.glob("*.py")}
    return zlib.crc32(b"".join(map(Path.read_bytes, sorted(files))))


def kernel(function: F) -> F:
    """Called from Python. Compiled on first use, with the machine code kept on disk."""
    function.__qualname__ += f"_{_checksum(Path(function.__code__.co_filename).parent):08x}"
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder can be written, so each start compiles.
        return cast(F, numba.njit(**_OPTIONS)(function))


def part(function: F) -> F:
    """Compiled into the kernels that call it. Called from Python, it runs as Python."""
    return cast(F, register_jitable(**_OPTIONS)(function))


def hot(function: F) -> F:
    """A part that inner loops call, so it is always inlined. That makes compiling slower."""
    return cast(F, register_jitable(forceinline=True, **_OPTIONS)(function))


def vectorised(function: F) -> F:
    """A part whose sums may be taken in any order, so that it can work on many numbers at once."""
    return cast(F, register_jitable(fastmath=True, **_OPTIONS)(function))


def inlined(function: F) -> F:
    """A part that may return a slice."""
    return cast(F, numba.njit(inline="always")(function))


class Pinned(Generic[P, R]):
    """Calls a kernel whose argument types never change, without working them out each time.

    For tuples of many arrays, that takes longer than ranking a list.
    """

    def __init__(self, compiled: Callable[P, R]) -> None:
        self.call: Callable[P, R]

        def first_call(*arguments: Any) -> R:
            if hasattr(compiled, "compile"):  # Not under NUMBA_DISABLE_JIT.
                self.call = compiled.compile(tuple(map(numba.typeof, arguments)))
            else:
                self.call = compiled
            return cast(Callable[..., R], self.call)(*arguments)

        self.call = cast(Callable[P, R], first_call)
