"""What the formats share when they read a record's fields.

Feeds write ids as text or numbers, and have several ways to leave one out.
"""

from typing import TypeAlias

import msgspec

from nextevent.core.events import Refusal, Skipped
from nextevent.io.format import Fields

Id: TypeAlias = str | int | None
OTHER_EVENT = Skipped("other-event")


class Unset(int):
    """A 0 that may only mean that no number was given: Protobuf 3 sends the two alike."""


def without_unset(fields: Fields) -> Fields:
    """With plain zeros, for code that cannot make use of the doubt."""
    plain: Fields = msgspec.to_builtins(fields, enc_hook=int)
    return plain


def with_native_time(fields: Fields) -> Fields:
    """For a producer's own fields. The decoder takes a format's `int` time for milliseconds."""
    is_count = type(time := fields.get("time")) is int and abs(time) < 2**63
    return fields | {"time": float(fields["time"])} if is_count else fields


def left_out(what: str, why: str) -> Skipped:
    """Totals count these, so both texts must come from closed lists and never from a record."""
    return Skipped("other-event", f"{what}: {why}")


def lacking(what: str) -> Refusal:
    """The refusal of a record without a field that is needed."""
    return Refusal("missing-field", f"The record has no {what}. Add it.")


def malformed(error: Exception, cure: str) -> Refusal:
    """The refusal of one part whose fields have the wrong types. It spoils no other part."""
    return Refusal("invalid-field", f"{str(error)[:200]}. {cure}")


def first_given(*values: Id) -> Id:
    """Google Analytics writes "(not set)" for nothing."""
    return next((value for value in values if value not in (None, "", "(not set)")), None)
