"""What the readers of Avro and of Protobuf have in common.

A reader is made from the schema that a record was written with, and turns its bytes into what JSON
would have given: times and decimals as text, enums by name. So a mapping means the same in all.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

Reader = Callable[[bytes], Any]
"""Raises ValueError for bytes that do not fit the schema, and RecursionError for deep ones."""


class SchemaText(NamedTuple):
    """A schema as the registry has it."""

    kind: str
    """AVRO, PROTOBUF or JSON."""
    text: str
    references: dict[str, str]
    """Those that it refers to, directly or not, by name. Each follows those that it needs."""


def bytes_as_text(value: bytes) -> str:
    """An id may be kept as bytes: text if it is that, and otherwise hexadecimal."""
    try:
        text = value.decode()
    except UnicodeDecodeError:
        return value.hex()
    return text if text.isprintable() else value.hex()
