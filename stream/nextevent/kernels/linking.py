"""Compiles a helper only so far that a kernel can link it in.

Numba optimises every function together with all that it calls, and makes machine code of it, though
nothing calls a helper but its kernel. So code that lies ten calls deep was compiled ten times over.
Here only the kernel is. Like `references`, this relies on numba's internals.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkedOnly(JITCodeLibrary):  # type: ignore[misc]
    _finalized: bool

    @property
    def codegen(self) -> Any:
        """Numba uses it to point the machine code at Python objects. A helper has neither."""
        return SimpleNamespace(set_env=lambda *_: None)

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    def _optimize_final_module(self) -> None: ...

    def _finalize_final_module(self) -> None:
        self._finalized = True


class HelperCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
