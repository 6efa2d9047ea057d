"""The one way in which code is compiled.

A *kernel* is a function that Python calls and numba compiles, with its machine code kept on disk.
The functions that it calls are marked `compiled`, or one of its variants, and run as plain Python
when Python calls them. `NUMBA_DISABLE_JIT=1` runs everything that way, under a debugger.

Kernels allocate nothing, so they run without reference counts, which would otherwise cost more than
the work of a small function. Numba cannot type `:=`.
"""

import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numba
from numba.extending import register_jitable

from nextevent.kernels.linking import HelperCompiler

F = TypeVar("F", bound=Callable[..., Any])
P = ParamSpec("P")
R = TypeVar("R")

OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
# Unless `forceinline` is given, a helper inherits it from its caller, and so would all below it.
HELPER_OPTIONS = OPTIONS | {"pipeline_class": HelperCompiler, "forceinline": False}
# LLVM's flags for: no NaN, no infinity, and the sign of zero does not matter.
_FINITE = "nnan", "ninf", "nsz"
_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORTS = re.compile(r"^from (nextevent[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
# A file with none of these imports holds no compiled code, so editing it recompiles nothing.
_IS_NUMERIC = re.compile(r"^(from nextevent\.kernels|import numpy|from numba)", re.MULTILINE)


def kernel(function: F) -> F:
    """Called from Python. Compiled on first use."""
    return cast(F, _dispatcher(function, ()))


def compiled(function: F) -> F:
    """Compiled into the kernels that call it."""
    return cast(F, register_jitable(**HELPER_OPTIONS)(function))


def inlined(function: F) -> F:
    """As `compiled`, for what inner loops call. That makes compiling slower."""
    return cast(F, register_jitable(**HELPER_OPTIONS | {"forceinline": True})(function))


def vectorised(function: F) -> F:
    """As `compiled`, for loops over finite numbers that can take many elements at once.

    A loop that writes an array takes one at a time when its arrays happen to lie close together in
    memory. Both ways must round alike, so nothing may be reordered or approximated.
    """
    return cast(F, register_jitable(fastmath=set(_FINITE), **HELPER_OPTIONS)(function))


def summing(function: F) -> F:
    """As `vectorised`, but the sum may be taken in any order. It must write to no array."""
    flags = {*_FINITE, "reassoc", "contract"}
    return cast(F, register_jitable(fastmath=flags, **HELPER_OPTIONS)(function))


def slicing(function: F) -> F:
    """As `inlined`, for a function that returns a slice, which needs inlining before typing."""
    return cast(F, numba.njit(inline="always")(function))


class Pinned(Generic[P, R]):
    """Calls a kernel with the argument types of its first call, without working them out again.

    For tuples of many arrays, working them out takes longer than ranking a list. The kernel is
    compiled, and kept on disk, apart for each set of classes whose methods it calls.
    """

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function
        self.call: Callable[P, R] = cast(Callable[P, R], self._first_call)

    def _first_call(self, *arguments: Any) -> R:
        function: Any = self._function
        if hasattr(function, "py_func"):  # Not under NUMBA_DISABLE_JIT.
            specialised = _dispatcher(function.py_func, tuple(_classes_in(arguments)))
            function = specialised.compile(tuple(map(numba.typeof, arguments)))
        self.call = function
        return cast(R, function(*arguments))


def _classes_in(values: Iterable[object]) -> Iterator[type]:
    """The classes of the named tuples among these values, at any depth."""
    for value in values:
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            yield type(value)
            yield from _classes_in(value)


@cache
def _dispatcher(function: FunctionType, classes: tuple[type, ...]) -> Any:
    """Numba's cache watches only a kernel's own file, so the name carries all the others' hash."""
    files = {Path(function.__code__.co_filename)}
    files |= {Path(sys.modules[each.__module__].__file__ or "") for each in classes}
    checksum = zlib.crc32(repr(classes).encode())
    for file in sorted(_with_imports(files)):
        checksum = zlib.crc32(_source(file).encode(), checksum)
    renamed = FunctionType(function.__code__, function.__globals__, argdefs=function.__defaults__)
    renamed.__qualname__ = f"{function.__name__}_{checksum:08x}"
    try:
        return numba.njit(cache=True, **OPTIONS)(renamed)
    except RuntimeError:  # No folder can be written, so each start compiles.
        return numba.njit(**OPTIONS)(renamed)


def _with_imports(files: set[Path]) -> set[Path]:
    """These files, and every file of compiled code that they import, directly or not."""
    found: set[Path] = set()
    while files:
        found |= files
        files = {each for file in files for each in _compiled_imports(file)} - found
    return found


@cache
def _compiled_imports(file: Path) -> list[Path]:
    imported = []
    for module, names in _IMPORTS.findall(_source(file)):
        path = _SOURCE_ROOT.joinpath(*module.split("."))
        imported.append(path.with_suffix(".py"))
        if path.is_dir():
            imported += [path / f"{name}.py" for name in ("__init__", *re.findall(r"\w+", names))]
    return [each for each in imported if each.is_file() and _IS_NUMERIC.search(_source(each))]


@cache
def _source(file: Path) -> str:
    return file.read_text(encoding="utf-8")
