"""How a kernel and its helpers become one piece of machine code.

Numba optimises every function together with all that it calls, and makes machine code of it, though
nothing calls a helper but its kernel. Code that lies ten calls deep would be compiled ten times
over. Here a helper is compiled only so far that a kernel can link it in.

Like `references` and `cache`, this relies on numba's internals.
"""

from types import SimpleNamespace
from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _HelperLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Is neither optimised nor turned into machine code."""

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


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Keeps its helpers to itself.

    A helper's symbol is unique only in the process that compiled it. If it were shared, a kernel
    from disk could end up calling another's helper, made for other types under the same name.
    """

    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        for function in self.get_defined_functions():
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal


class _HelperCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _HelperLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _KernelCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


# No reference counts, and a division by zero gives infinity or NaN, as in numpy.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
KERNEL_OPTIONS = _OPTIONS | {"pipeline_class": _KernelCompiler}
# Unless `forceinline` is given, a helper inherits it from its caller, and so would all below it.
HELPER_OPTIONS = _OPTIONS | {"pipeline_class": _HelperCompiler, "forceinline": False}
