"""Lets compiled code treat a named tuple as an object: pass it by address, and call its methods.

Numba passes a tuple as all the fields of all its arrays, which makes each call long and compiling
several times slower. A reference reads as the tuple does, and is valid until its kernel returns.
Write through it only in the functions that the kernel calls: in the kernel itself, numba can drop
such a write as dead code.

A method is chosen by the tuple's class when the kernel is compiled, and is inlined. So an interface
costs nothing at run time. This relies on numba's internals.
"""

import zlib
from functools import wraps
from typing import Any, TypeVar, cast

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    models,
    overload,
    overload_method,
    register_model,
)

from nextevent.kernels.linking import HELPER_OPTIONS

T = TypeVar("T")
_COMPILED_METHODS: set[str] = set()


def reference(named_tuple: T) -> T:
    """The tuple, by address. A kernel calls it on an argument, before handing that to helpers."""
    return named_tuple


def compiled_method(method: T) -> T:
    """Marks a method of an interface: kernels can call it on any reference whose class has it."""
    name = cast(Any, method).__name__
    if name not in _COMPILED_METHODS:
        _COMPILED_METHODS.add(name)
        register = overload_method(
            _Reference, name, strict=False, jit_options=HELPER_OPTIONS | {"forceinline": True}
        )

        # Numba reads the arguments' names from this function, so it must look like the method.
        @register  # type: ignore[untyped-decorator]
        @wraps(cast(Any, method))
        def implementation_for(self: _Reference, *_: Any, **__: Any) -> Any:
            return getattr(self.target.instance_class, name, None)

    return method


def _name_of(target: Any) -> str:
    """Goes into the names of symbols, so it must tell apart the classes of nested tuples too."""
    nested = [_name_of(field) for field in target if isinstance(field, types.BaseNamedTuple)]
    return f"{target.instance_class.__name__}{zlib.crc32(repr(nested).encode()):x}"


class _Reference(types.Type):  # type: ignore[misc]
    """Numba's type for the address of a named tuple, whose own type is `target`."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"{_name_of(target)}*")

    @property
    def key(self) -> Any:
        return self.target


class _Address(models.PrimitiveModel):  # type: ignore[misc]
    """In machine code, a reference is one pointer."""

    def __init__(self, manager: Any, of: _Reference) -> None:
        super().__init__(manager, of, manager.lookup(of.target).get_value_type().as_pointer())


class _Fields(AttributeTemplate):  # type: ignore[misc]
    """Gives the type of `reference.name`. A nested tuple is a reference too."""

    key = _Reference

    def generic_resolve(self, of: _Reference, name: str) -> Any:
        if name not in of.target.fields:
            return None
        field = of.target[of.target.fields.index(name)]
        return _Reference(field) if isinstance(field, types.BaseNamedTuple) else field


def _read_field(_: Any, builder: Any, of: _Reference, address: Any, name: str) -> Any:
    """Makes the code for `reference.name`."""
    index = of.target.fields.index(name)
    field = cgutils.gep_inbounds(builder, address, 0, index)
    return field if isinstance(of.target[index], types.BaseNamedTuple) else builder.load(field)


def _copy_to_stack(_: Any, target: Any) -> Any:
    """Makes the code for `reference(named_tuple)`."""

    def generate(_: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once_value(builder, arguments[0])

    return _Reference(target)(target), generate


_on_stack = intrinsic(_copy_to_stack)
register_model(_Reference)(_Address)
infer_getattr(_Fields)
lower_getattr_generic(_Reference)(_read_field)
overload(reference, inline="always")(lambda named_tuple: lambda named_tuple: _on_stack(named_tuple))
