"""The kinds of value that settings take, each with the words that an error uses for it."""

from typing import Annotated, Any

from msgspec import Meta

CATEGORY = "category:"
"""Starts a name that stands for every item of a category, as in `--block category:alcohol`."""

DAY = 86_400_000
"""In milliseconds, as all times are."""
_MILLISECONDS = {"s": 1_000, "m": 60_000, "h": 3_600_000, "d": DAY, "w": 7 * DAY, "y": 365 * DAY}


def accepts(wanted: str, **constraints: Any) -> Meta:
    """`wanted` completes the sentence "It must be ..."."""
    return Meta(title=wanted, **constraints)


Count = Annotated[int, accepts("a whole number, 1 or more", ge=1, le=2**31 - 1)]
CountOrZero = Annotated[int, accepts("a whole number, 0 or more", ge=0, le=2**31 - 1)]
ListLength = Annotated[int, accepts("a whole number from 1 to 1000", ge=1, le=1000)]
LeftSideLength = Annotated[int, accepts("1, 2 or 3", ge=1, le=3)]
Weight = Annotated[float, accepts("a number from 0 to 1e9", ge=0, le=1e9)]
Positive = Annotated[float, accepts("a number above 0", gt=0, le=1e9)]
Proportion = Annotated[float, accepts("a number from 0 to 1", ge=0, le=1)]
Port = Annotated[int, accepts("a port from 0 to 65535", ge=0, le=65535)]
Duration = Annotated[
    str, accepts("a duration such as 30s, 15m, 12h or 14d", pattern=r"^[1-9]\d{0,10}[smhdwy]\Z")
]
Topic = Annotated[
    str, accepts("made of letters, digits, '.', '_' and '-'", pattern=r"^[A-Za-z0-9._-]{1,200}\Z")
]
TokenUrl = Annotated[
    str, accepts("an https or http URL with no login in it", pattern=r"^https?://[^/\s@]+(/\S*)?$")
]
SaslExtension = Annotated[
    str, accepts("NAME=VALUE, with a name of letters", pattern=r"^(?!auth=)[A-Za-z]+=[ -~]+$")
]
ItemOrCategory = Annotated[str, accepts("an item, or category:NAME", min_length=1)]
CategoryLimit = Annotated[str, accepts("CATEGORY=N, with N from 0 to 3", pattern=r"^.+=[0-3]$")]
ArmText = Annotated[
    str,
    accepts(
        "NAME=SHARE:MODEL, such as b=0.5:blend", pattern=r"^[\w.-]{1,64}=(\d+\.?\d*|\.\d+):.+$"
    ),
]
Origin = Annotated[
    str, accepts("an origin such as https://shop.example", pattern=r"^(\*|https?://[^/\s]+/?)$")
]


def milliseconds(duration: str) -> int:
    """
    >>> milliseconds("2m")
    120000
    """
    return int(duration[:-1]) * _MILLISECONDS[duration[-1]]
