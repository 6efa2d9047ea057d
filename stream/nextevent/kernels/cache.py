"""Keeps each kernel's machine code on disk, in a file named for what it was compiled from.

A name holds the kernel's fingerprint and the CPU that it is for. A file appears whole and never
changes, so any number of processes, checkouts and versions can share a folder, and any file can be
deleted.

Numba's own cache cannot do this, even with another locator. It sees neither the helpers nor the
methods that a kernel calls, it loads only code for exactly this CPU, and two processes that add to
one of its indexes at once can give one signature the code of another.
"""

import pickle
import pkgutil
import sys
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any
from uuid import uuid4

import numba
from llvmlite.binding import llvm_version_info
from numba.core import config, serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.misc.appdirs import user_cache_dir

from nextevent.kernels.cpu import PORTABLE_CPU, runs_portable_code
from nextevent.kernels.fingerprint import fingerprint

SHIPPED = Path(__file__).with_name("shipped")
"""The kernels that came in the wheel. A checkout has none."""

# Numba's settings that change the code that it makes.
_SWITCHES = "BOUNDSCHECK DEBUG_JIT DEBUGINFO_DEFAULT LOOP_VECTORIZE OPT SLP_VECTORIZE USING_SVML"
# Our own extensions of the compiler. No kernel names their parts, so they count as wholes.
_EXTENSIONS = "jit", "linking", "references"

used: set[Path] = set()
"""The files that this process has loaded or written."""


class KernelCache(NullCache):  # type: ignore[misc]
    """Stands in for the cache of numba's dispatcher, which calls it under the compiler's lock."""

    def __init__(self, function: FunctionType) -> None:
        self._function = function

    def load_overload(self, argument_types: Any, context: Any) -> Any:
        """The compiled kernel, or None, upon which numba compiles it and calls `save_overload`."""
        context.refresh()
        function = self._function
        config.reload_config()  # As numba does before it compiles.
        switches = [getattr(config, name) for name in _SWITCHES.split()]
        digest = fingerprint(function, argument_types, switches, _compiler())
        # Symbols are named after it, and those of two variants must differ in whichever process
        # loads both. Numba's own names leave out the classes of named tuples.
        function.__qualname__ = f"{function.__name__}_{digest}"
        for target in _runnable_targets(*context.codegen().magic_tuple()):
            for folder in (SHIPPED, *_folders()):
                file = folder / self._file_name(target)
                if parts := _read(file):
                    used.add(file)
                    return CompileResult._rebuild(context, *parts)
        _tell_of_compiling()
        return None

    def save_overload(self, argument_types: Any, compiled: Any) -> None:
        """Where no folder can be written, nothing is kept, and each start compiles."""
        if compiled.library.has_dynamic_globals:  # It holds addresses in this process.
            return
        content = zlib.compress(serialize.dumps(compiled._reduce()))
        for folder in _folders():
            file = folder / self._file_name(compiled.codegen.magic_tuple())
            with suppress(OSError):
                _write(file, content)
                used.add(file)
                return

    def _file_name(self, target: tuple[str, ...]) -> str:
        _, cpu, _ = target
        return f"{self._function.__qualname__}.{cpu}.{fingerprint(target)[:16]}.kernel"


def _runnable_targets(system: str, cpu: str, features: str) -> list[tuple[str, ...]]:
    """Given what numba compiles for, which is this machine unless its settings name another."""
    own = (system, cpu, features)
    return [(system, PORTABLE_CPU, ""), own] if runs_portable_code(features) else [own]


def _folders() -> list[Path]:
    if config.CACHE_DIR:
        return [Path(config.CACHE_DIR, "nextevent")]
    return [Path(__file__).with_name("__pycache__"), Path(user_cache_dir("numba"), "nextevent")]


@cache
def _compiler() -> str:
    """A fingerprint of what turns a function into machine code."""
    versions = numba.__version__, llvm_version_info, sys.implementation.cache_tag
    abi = getattr(sys, "abiflags", "")
    sources = [pkgutil.get_data(__package__, f"{name}.py") or b"" for name in _EXTENSIONS]
    extensions = [compile(source, "", "exec") for source in sources]
    return fingerprint(versions, abi, extensions)


@cache
def _tell_of_compiling() -> None:
    """Says once why a first run stands still. What a script reads must not depend on the cache."""
    if sys.stderr and sys.stderr.isatty():
        print("Compiling kernels, for later runs too. That can take a minute.", file=sys.stderr)


def _read(file: Path) -> Any:
    """None if it is missing, or fails its checksum, as after a power cut."""
    try:
        return pickle.loads(zlib.decompress(file.read_bytes()))
    except (OSError, zlib.error):
        return None


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_suffix(f".{uuid4().hex}")
    try:
        partial.write_bytes(content)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
