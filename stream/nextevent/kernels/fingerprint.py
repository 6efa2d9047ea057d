"""A digest of all that the compiler reads for a kernel, which names its machine code on disk.

Numba freezes into a kernel every function, constant and method that the kernel can reach. So the
digest follows the same paths through the live objects: the bytecode, the globals that it names, and
the methods of the named tuples that it is given. No path, date, comment or line number is in it.

When in doubt it takes in too much. That can cost a compilation, but never gives stale code.
"""

import hashlib
import sys
from collections.abc import Iterator
from enum import EnumType
from types import CodeType, FunctionType, ModuleType
from typing import Any
from uuid import uuid4

import numpy as np
from numba import types
from numba.extending import is_jitted

_LIBRARIES = sys.stdlib_module_names | {"numba", "numpy"}
"""Numba has its own code for what these offer, so a name says all."""

_FIRST_READ: dict[tuple[object, str], object] = {}
"""What each name in each module or class was bound to when this process first read it."""


def fingerprint(*roots: object) -> str:
    """Equal in two processes only if these functions, types and values compile alike in both."""
    walk = _Walk()
    facts = [walk.describe(roots), *walk.describe_members()]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


class _Walk:
    """Turns objects into nested lists of plain values."""

    def __init__(self) -> None:
        self._visited: dict[object, int] = {}
        self._names: set[str] = set()
        """Every global and attribute that the code met so far mentions."""
        self._owners: list[type | ModuleType] = []
        """The classes and modules in which that code may look up those names."""

    def describe(self, value: Any) -> object:
        match value:
            case FunctionType() | ModuleType() | type():
                return self._definition(value)
            case CodeType():
                return self._code(value, value.co_consts)
            case types.BaseTuple():
                return self.describe([getattr(value, "instance_class", None), *value])
            case types.Type():
                return [str(value), self.describe(getattr(value, "instance_class", None))]
            case np.ndarray() | np.generic():
                return [repr(value.dtype), value.shape, value.strides, value.tobytes()]
            case tuple() | list():
                return [self.describe(each) for each in (type(value), *value)]
            case set() | frozenset():
                return sorted(map(repr, value))
            case dict():
                return self.describe(list(value.items()))
            case _ if is_jitted(value):
                return self.describe([value.py_func, value.targetoptions])
            case _ if hasattr(value, "__wrapped__"):
                return self.describe([type(value), value.__wrapped__])
            case _:
                return repr(value)

    def describe_members(self) -> Iterator[object]:
        """The methods and modules' attributes that the code names, which can name further ones.

        Only the compiler knows which object an attribute is read from, so each owner is tried.
        """
        done: set[tuple[object, str]] = set()
        while members := [
            (owner, name)
            for owner in self._owners
            for name in sorted(self._names & vars(owner).keys())
            if (owner, name) not in done
        ]:
            done.update(members)
            for owner, name in members:
                value = vars(owner)[name]
                if isinstance(owner, ModuleType) or callable(value):
                    yield [self._visited[owner], self._binding(owner, name, value)]

    def _definition(self, value: Any) -> object:
        """A function, class or module. Its name counts, since stored code refers to it by name."""
        is_module = isinstance(value, ModuleType)
        name = value.__name__ if is_module else f"{value.__module__}.{value.__name__}"
        if name.partition(".")[0] in _LIBRARIES:
            return name
        if value in self._visited:
            return self._visited[value]
        self._visited[value] = len(self._visited)
        if isinstance(value, FunctionType):
            return [name, self._function(value)]
        self._owners.append(value)
        if is_module:
            return name
        members: object = list(value) if isinstance(value, EnumType) else None
        fields = [getattr(value, each, None) for each in ("_fields", "_field_defaults")]
        return [name, self.describe([value.__bases__, members, fields])]

    def _function(self, function: FunctionType) -> object:
        code, scope = function.__code__, function.__globals__
        constants = code.co_consts
        if constants[:1] == (function.__doc__,):
            constants = (None, *constants[1:])
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        options = vars(function)  # As `jit` marked it.
        return [
            self._code(code, constants),
            self.describe([function.__defaults__, function.__kwdefaults__, closure, options]),
            [self._binding(function, name, scope[name]) for name in _names(code) if name in scope],
        ]

    def _code(self, code: CodeType, constants: tuple[object, ...]) -> object:
        self._names.update(code.co_names)
        arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        instructions = [code.co_code, code.co_exceptiontable, code.co_names]
        return [instructions, arguments, self.describe(constants)]

    def _binding(self, owner: object, name: str, value: object) -> object:
        if _FIRST_READ.setdefault((owner, name), value) is not value:
            # Numba may hold a helper that it compiled with either value. So from now on, what
            # reads this name gets a digest that no other process will ask for.
            _FIRST_READ[owner, name] = object()
            return uuid4().hex
        return [name, self.describe(value)]


def _names(code: CodeType) -> Iterator[str]:
    """The globals and attributes that it mentions, in its inner functions too."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
