"""A subject's own part in each figure of the totals.

One subject's baskets are not independent, so an interval needs the squares of subjects' sums. To
keep those up to date basket by basket, each subject remembers its sums so far. They are stored in
its head at every close, and so are kept small: whole numbers, under a checksum of the figure's
name. Add fields at the end only, with defaults.
"""

import zlib
from functools import cache
from typing import TypeAlias

from msgspec import Struct

Parts: TypeAlias = dict[int, tuple[int, int]]
"""By figure: how many baskets the subject has in it, and the sum of their values in thousandths."""


@cache
def figure_key(*names: str) -> int:
    return zlib.crc32("\0".join(names).encode())


class Page(Struct, array_like=True, gc=False):
    """The subject's parts in some figures that start afresh together."""

    number: int
    """Which start they belong to. Once the figures have started again, the page is void."""
    parts: Parts = {}


class SubjectSums(Struct, array_like=True, gc=False):
    period: Page | None = None
    """Of the models' accuracy, its slices and the calibration."""
    placements: Page | None = None
    rivals: Page | None = None
    """Of the choice of K."""

    @property
    def size(self) -> int:
        """In parts."""
        return sum(len(page.parts) for page in (self.period, self.placements, self.rivals) if page)


def current(page: Page | None, number: int, *other_numbers: int) -> Page:
    """The page if it has one of these numbers, or else a blank one."""
    if page and (page.number == number or page.number in other_numbers):
        return page
    return Page(number)
