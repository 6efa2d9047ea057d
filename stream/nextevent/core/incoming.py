"""The JSON that senders write for a class of events, worked out from its `Given` fields.

Each type of event becomes a struct of its own, with only the fields that it takes. msgspec then
checks a record in one pass, and says which field is missing or wrong. The published schemas are
those of the same structs.
"""

import re
from collections.abc import Callable
from functools import cache, reduce
from operator import or_
from typing import Any, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import FieldInfo, asdict, fields

from nextevent.core.events import Event, Given, Refusal

_FIELD_NAMED = re.compile(r"(?:`(?:\$\.)?|has no |is not a )(\w+)")


class Incoming:
    """Get one from `incoming`, which makes it only once."""

    def __init__(self, event_class: type[Event]) -> None:
        self._event_class = event_class
        given = [
            (field, marker)
            for field in fields(event_class)
            for marker in get_args(field.type)
            if isinstance(marker, Given)
        ]
        self.identifiers = [(f.name, f.encode_name) for f, marker in given if marker.is_identifier]
        """Each such field's name in Python, and in JSON."""
        self._names = {"type", *(field.encode_name for field, _ in given)}
        self._types: dict[type, tuple[str, list[tuple[str, Callable[[Any], Any]]]]] = {}
        """By struct: its type of event, and the fields that must be converted."""
        for event_type, meaning in event_class.meanings.items():
            own = [(field, marker) for field, marker in given if _takes(event_type, marker)]
            conversions = [(field.name, marker.convert) for field, marker in own if marker.convert]
            self._types[_struct_for(event_type, meaning, own)] = event_type, conversions
        self.structs: Any = reduce(or_, self._types)
        """Their union, for msgspec to decode."""

    def event_of(self, record: Struct) -> Event:
        """From one of the `structs`. Raises msgspec.ValidationError if its fields disagree."""
        event_type, conversions = self._types[type(record)]
        values = asdict(record)
        for name, convert in conversions:
            if (value := values[name]) is not None:
                values[name] = convert(value)
        return self._event_class(event_type, **values)

    def field_at_fault(self, refusal: Refusal) -> str | None:
        """The one that its message names. It is a name of ours, so it may be shown to anyone."""
        if refusal.reason not in ("missing-field", "invalid-field"):
            return None
        named = _FIELD_NAMED.findall(refusal.detail)
        return next((name for name in named if name in self._names), None)


@cache
def incoming(event_class: type[Event]) -> Incoming:
    return Incoming(event_class)


def _takes(event_type: str, given: Given) -> bool:
    named = given.needed_in + given.optional_in
    return event_type in named or not named


def _struct_for(event_type: str, meaning: str, own: list[tuple[FieldInfo, Given]]) -> type:
    declared: list[Any] = []
    for field, given in own:
        if field.required or event_type in given.needed_in:
            declared.append((field.name, given.written_as))
        else:
            written_as = given.written_as | None if field.default is None else given.written_as
            declared.append((field.name, written_as, field.default))
    return msgspec.defstruct(
        event_type.title().replace("-", ""),
        declared,
        namespace={"__doc__": meaning},
        tag_field="type",
        tag=event_type,
        rename={field.name: field.encode_name for field, _ in own},
        kw_only=True,
        gc=False,
    )
