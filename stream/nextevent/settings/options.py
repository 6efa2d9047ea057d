"""The settings as users see them: one flat list, each with its flag, its help and its check.

Flags, environment variables, TOML keys and keywords all pass through `Option.checked`, so a value
is held to the same rules wherever it is written.
"""

import ast
import inspect
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import Any, Literal, NamedTuple, get_args, get_origin

import msgspec
from msgspec import Meta
from msgspec.structs import fields

from nextevent import settings
from nextevent.errors import SettingsError
from nextevent.settings import Group, Settings
from nextevent.settings.mappings import checked_mappings
from nextevent.settings.values import ItemOrCategory


class Option(NamedTuple):
    """One setting."""

    name: str
    annotation: Any
    default: Any
    group: type[Group]

    @property
    def description(self) -> str:
        return _docstrings()[self.name]

    @property
    def wanted(self) -> str:
        """Completes the sentence "It must be ..."."""
        nested = list(_nested_in(self.annotation))
        wanted = [each.title for each in nested if isinstance(each, Meta) and each.title]
        for choices in (get_args(each) for each in nested if get_origin(each) is Literal):
            wanted.append(f"one of {', '.join(choices)}" if len(choices) > 1 else choices[0])
        return " or ".join(wanted) or ("true or false" if bool in nested else "text")

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def repeats(self) -> bool:
        return isinstance(self.default, tuple)

    @property
    def choices(self) -> str:
        """A sentence that starts with a space, if it has any."""
        return f" O{self.wanted[1:]}." if self.wanted.startswith("one of") else ""

    def checked(self, value: object, place: str) -> Any:
        """The value in the setting's own type. An error names `place` as where it was written."""
        if self.name == "mapping":
            return checked_mappings(value, place)
        if self.repeats:
            value = self._as_list(value, place)
        with suppress(msgspec.ValidationError):
            converted = msgspec.convert(self._as_number(value), self.annotation, strict=False)
            if not (isinstance(converted, float) and math.isnan(converted)):
                return converted
        raise SettingsError(f"{place} cannot be {value!r}. It must be {self.wanted}.")

    def _as_list(self, value: object, place: str) -> object:
        if isinstance(value, list | tuple):
            return [str(each) if type(each) is int else each for each in value]  # Ids, as a rule.
        if not isinstance(value, str):
            return value
        parts = split_at_commas(value)
        # An item's name can have a comma, and a guard that is misread protects nothing.
        if len(parts) > 1 and ItemOrCategory in _nested_in(self.annotation):
            raise SettingsError(
                f"{place} can be one name or several. Write {json.dumps([value])} or "
                f"{json.dumps(parts)}."
            )
        return parts

    def _as_number(self, value: object) -> object:
        """Where a word is allowed too, as in `--k auto`, msgspec would not read "5" as a number."""
        if isinstance(value, str) and float in _nested_in(self.annotation):
            with suppress(ValueError):
                return float(value)
        return value


def split_at_commas(text: str) -> list[str]:
    return re.split(r"\s*,\s*", text.strip())


def _nested_in(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _nested_in(argument)


@cache
def _docstrings() -> dict[str, str]:
    """By field. Python keeps no docstring of a field, so they are read from the source."""
    found: dict[str, str] = {}
    for group in ast.parse(inspect.getsource(settings)).body:
        for pair in pairwise(ast.iter_child_nodes(group)):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    # A later class that is no group may have a field of the same name.
                    found.setdefault(name, " ".join(text.split()))
    return found


OPTIONS = {
    field.name: Option(field.name, field.type, field.default, group.type)
    for group in fields(Settings)
    if issubclass(group.type, Group)
    for field in fields(group.type)
}
