"""What adapters take and give."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from nextevent.events import Refusal, Skipped

Fields: TypeAlias = dict[str, Any]
Translation: TypeAlias = Iterator[Fields | Refusal | Skipped]
"""The fields of native events, and whatever else a record gives rise to. Never empty."""

Id: TypeAlias = str | int | None
OTHER_EVENT = Skipped("other-event")


def lacking(what: str) -> Refusal:
    return Refusal("missing-field", f"The record has no {what}. Add it.")


def first_given(*values: Id) -> Id:
    """Google Analytics writes "(not set)" for nothing."""
    return next((value for value in values if value not in (None, "", "(not set)")), None)
