"""`Where`: tests of items' attributes, as a request or a campaign writes them.

An item must pass every test, and one that lacks the attribute fails it, `not` included: unknown
allergens are not "no nuts". This module has their form, and `attributes` applies them.
"""

from typing import Annotated, TypeAlias

from msgspec import Meta, Struct, field

MOST_TESTS = 50
MOST_VALUES = 1000

_Name = Annotated[str, Meta(min_length=1, max_length=100)]
_Number = Annotated[float, Meta(ge=-1e18, le=1e18)]
Value: TypeAlias = bool | _Number | Annotated[str, Meta(max_length=1000)]
Values: TypeAlias = Value | Annotated[tuple[Value, ...], Meta(min_length=1, max_length=MOST_VALUES)]
"""One value, or any of several."""


class Limits(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A number from `min` to `max`, both included, and none of the values in `not`."""

    min: _Number | None = None
    max: _Number | None = None
    not_: Values | None = field(name="not", default=None)

    def __post_init__(self) -> None:
        if self.min is None and self.max is None and self.not_ is None:
            raise ValueError("A test needs `min`, `max` or `not`")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`, so nothing could pass")


Test: TypeAlias = Values | Limits
Where: TypeAlias = Annotated[
    dict[_Name, Test],
    Meta(max_length=MOST_TESTS, description="By attribute, `price` or `category`: its test."),
]


def each_of(values: Values | None) -> tuple[Value, ...]:
    if values is None:
        return ()
    return values if isinstance(values, tuple) else (values,)
