"""Lets a kernel hand a named tuple to its parts by address.

Numba passes a tuple as all the fields of all its arrays, which makes each call long and compiling
several times slower. A reference reads as the tuple does, and is valid until its kernel returns.
Write through it only in parts: in the kernel itself, numba can drop such a write as dead code.
"""

from typing import Any, TypeVar

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    models,
    overload,
    register_model,
)

T = TypeVar("T")


def reference(named_tuple: T) -> T:
    return named_tuple


class _Reference(types.Type):  # type: ignore[misc]
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"{target.instance_class.__name__}*")

    @property
    def key(self) -> Any:
        return self.target


class _Address(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, of: _Reference) -> None:
        super().__init__(manager, of, manager.lookup(of.target).get_value_type().as_pointer())


class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _Reference

    def generic_resolve(self, of: _Reference, name: str) -> Any:
        field = of.target[of.target.fields.index(name)]
        return _Reference(field) if isinstance(field, types.BaseNamedTuple) else field


def _read_field(_: Any, builder: Any, of: _Reference, address: Any, name: str) -> Any:
    index = of.target.fields.index(name)
    field = cgutils.gep_inbounds(builder, address, 0, index)
    return field if isinstance(of.target[index], types.BaseNamedTuple) else builder.load(field)


def _copy_to_stack(_: Any, target: Any) -> Any:
    def generate(_: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once_value(builder, arguments[0])

    return _Reference(target)(target), generate


_on_stack = intrinsic(_copy_to_stack)
register_model(_Reference)(_Address)
infer_getattr(_Fields)
lower_getattr_generic(_Reference)(_read_field)
overload(reference, inline="always")(lambda named_tuple: lambda named_tuple: _on_stack(named_tuple))
