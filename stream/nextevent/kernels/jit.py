"""The one way in which code is compiled.

A *kernel* is a function that Python calls and numba compiles. `cache` keeps its machine code. The
functions that it calls are its *helpers*. They are marked `compiled`, or one of its variants, and
run as plain Python when Python calls them. `NUMBA_DISABLE_JIT=1` runs kernels that way too.

Compiled code:

- takes numbers, arrays and named tuples of them. `references` lets it call a tuple's methods.
- allocates nothing. So it runs without reference counts, which would cost more than the work of a
  small function.
- checks no index, unless `NUMBA_BOUNDSCHECK=1`.
- sees a global as a constant, with the value that it had at compile time.
- cannot use `:=`, which numba does not type.
"""

from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numba
from numba.extending import is_jitted, register_jitable

from nextevent.kernels.cache import KernelCache
from nextevent.kernels.interpreted import interpreted
from nextevent.kernels.linking import HELPER_OPTIONS, KERNEL_OPTIONS

F = TypeVar("F", bound=Callable[..., Any])
P = ParamSpec("P")
R = TypeVar("R")

# LLVM's flags for: no NaN, no infinity, and the sign of zero does not matter.
_FINITE = {"nnan", "ninf", "nsz"}


def kernel(function: F) -> F:
    """Called from Python. Compiled on first use."""
    if numba.config.DISABLE_JIT:
        return cast(F, interpreted(function))
    dispatcher = numba.njit(**KERNEL_OPTIONS)(function)
    dispatcher._cache = KernelCache(cast(Any, function))
    return cast(F, dispatcher)


def compiled(function: F) -> F:
    """Compiled into the kernels that call it."""
    return _helper(function)


def inlined(function: F) -> F:
    """As `compiled`, for what inner loops call. That makes compiling slower."""
    return _helper(function, forceinline=True)


def vectorised(function: F) -> F:
    """As `compiled`, for loops over finite numbers that can take many elements at once.

    A loop that writes an array takes one at a time when its arrays happen to lie close together in
    memory. Both ways must round alike, so nothing may be reordered or approximated.
    """
    return _helper(function, fastmath=_FINITE)


def summing(function: F) -> F:
    """As `vectorised`, but the sum may be taken in any order. It must write to no array."""
    return _helper(function, fastmath=_FINITE | {"reassoc", "contract"})


def slicing(function: F) -> F:
    """As `inlined`, for a function that returns a slice, which needs inlining before typing."""
    return cast(F, numba.njit(inline="always")(function))


def _helper(function: F, **options: object) -> F:
    vars(function)["jit_options"] = options  # Where its kernels' fingerprints will find them.
    return cast(F, register_jitable(**HELPER_OPTIONS | options)(function))


class Pinned(Generic[P, R]):
    """Calls a kernel with the argument types of its first call, without working them out again.

    For tuples of many arrays, working them out takes longer than ranking a list. Nothing checks
    later calls, so each needs the same classes of tuples and the same types of arrays.
    """

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function
        self.call: Callable[P, R] = cast(Callable[P, R], self._first_call)

    def _first_call(self, *arguments: Any) -> R:
        function: Any = self._function
        if is_jitted(function):  # Not under NUMBA_DISABLE_JIT.
            function = function.compile(tuple(map(numba.typeof, arguments)))
        self.call = function
        return cast(R, function(*arguments))
