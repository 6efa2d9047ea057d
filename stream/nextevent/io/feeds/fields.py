"""What the formats share when they read a record's fields.

Feeds write ids as text or numbers, and have several ways to leave one out. A reader that finds a
part of a record unusable raises, and `isolated` turns that into the refusal of that part alone.
"""

from typing import TypeAlias

import msgspec

from nextevent.core.events import Reason, Refusal, Skipped
from nextevent.io.format import Fields, Translation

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


class UnusableError(Exception):
    """A record, or one part of it, cannot be used. `detail` gives the cause and the cure."""

    def __init__(self, detail: str, reason: Reason = "invalid-field") -> None:
        self.refusal = Refusal(reason, detail)


def lacking(what: str) -> UnusableError:
    """For a record without a field that is needed."""
    return UnusableError(f"The record has no {what}. Add it.", "missing-field")


def isolated(parts: Translation, cure: str = "") -> Translation:
    """What a generator yields, and then a refusal if it raises, so that it spoils nothing else.

    `cure` is for a field of the wrong type, as `msgspec.convert` finds it.
    """
    try:
        yield from parts
    except UnusableError as error:
        yield error.refusal
    except msgspec.ValidationError as error:
        yield malformed(error, cure)


def malformed(error: msgspec.ValidationError, cure: str) -> Refusal:
    return Refusal("invalid-field", f"{str(error)[:200]}. {cure}")


def first_given(*values: Id) -> Id:
    """Google Analytics writes "(not set)" for nothing."""
    return next((value for value in values if value not in (None, "", "(not set)")), None)
