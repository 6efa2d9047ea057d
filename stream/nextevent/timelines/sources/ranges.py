"""Whether a number lies outside its own reference range, for every standard that gives one.

A result is high or low only if that is certain. So "<5" is low only where 5 is no more than the
lower limit, and whatever cannot be read as a number or a range says nothing.
"""

import math
import re
from typing import NamedTuple

from nextevent.timelines.sources.qualifiers import HIGH, LOW

# A comma is left unread, since 1,250 has two meanings.
_NUMBER = r"[-+]?(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})(?:[eE][-+]?\d{1,3})?"
_AMOUNT = re.compile(rf"([<>]=?|=|) ?({_NUMBER})", re.ASCII)
_BETWEEN = re.compile(rf"({_NUMBER}) ?(?:-|to) ?({_NUMBER})", re.ASCII)
_SIGNS = str.maketrans({"\u2264": "<=", "\u2265": ">=", "\u2013": "-", "\u2212": "-"})


class Amount(NamedTuple):
    number: float
    comparator: str = ""
    """One of <, <=, > and >=, if the true value is only known to lie on that side."""


class Range(NamedTuple):
    """What is normal. A limit that is not given is infinite."""

    low: float = -math.inf
    high: float = math.inf

    def side_of(self, amount: Amount | None) -> str | None:
        """`HIGH`, `LOW` or None.

        >>> [Range(3.5, 5).side_of(amount_in(text)) for text in ("7.2", "5", ">5", "<4", "<3.5")]
        ['high:', None, 'high:', None, 'low:']
        """
        if amount is None or self.low > self.high:
            return None
        possible = _values_of(amount)
        return HIGH if possible.low > self.high else LOW if possible.high < self.low else None


def amount_in(written: object) -> Amount | None:
    """From a number, or from text such as "7.2" or "<0.5"."""
    found = _AMOUNT.fullmatch(_plain(written))
    return Amount(float(found[2]), found[1].removeprefix("=")) if found else None


def range_between(low: object, high: object) -> Range:
    """From limits that are given apart. Either may be missing."""
    least, most = amount_in(low), amount_in(high)
    return Range(least.number if least else -math.inf, most.number if most else math.inf)


def range_in(written: str, unit: str = "") -> Range:
    """From text such as "3.5-5.0", "<200" or ">= 60", which may end in the result's own unit.

    >>> range_in("-2 - 2 mmol/L", "mmol/L"), range_in("1-2 g/L", "mg/dL")
    (Range(low=-2.0, high=2.0), Range(low=-inf, high=inf))
    """
    text = _plain(written).removesuffix(unit).strip(" ()[]")
    if found := _BETWEEN.fullmatch(text):
        return range_between(found[1], found[2])
    limit = amount_in(text)
    return _values_of(limit) if limit and limit.comparator else Range()


def _values_of(amount: Amount) -> Range:
    number, comparator = amount
    if comparator.startswith("<"):
        return Range(high=number if "=" in comparator else math.nextafter(number, -math.inf))
    if comparator.startswith(">"):
        return Range(low=number if "=" in comparator else math.nextafter(number, math.inf))
    return Range(number, number)


def _plain(written: object) -> str:
    return " ".join(str(written).translate(_SIGNS).split())
