"""Finds the header of a sheet, below any titles and blank lines.

Every reader of tables finds it here, so a report's title is passed over alike by all of them.
"""

from collections.abc import Callable
from statistics import median_high

_MOST_TITLE_ROWS = 30
# A sheet is a grid if more than this share of its rows are of one width.
_GRID_SHARE = 0.6


def find_header(
    head: list[list[str]],
    names_columns: Callable[[list[str]], bool] | None = None,
    may_be_ragged: bool = False,
) -> int:
    """The index of the first row that `names_columns`, or else is about as wide as most.

    `head` is the sheet's first rows, not all blank. In a ragged sheet, such as one with a basket
    a line, a short first row is no title.

    >>> find_header([["Sales"], [], ["order", "item"], ["1", "tea"], ["1", "milk"]])
    2
    """
    if names_columns:
        for index, row in enumerate(head[:_MOST_TITLE_ROWS]):
            if names_columns(row):
                return index
    widths = [sum(map(bool, row)) for row in head]
    filled = [width for width in widths if width]
    usual = median_high(filled)
    if may_be_ragged and filled.count(usual) <= _GRID_SHARE * len(filled):
        least = 1
    else:
        # An index column has no name, so a header may be one short. But one cell is a title.
        least = max(usual - 1, min(usual, 2))
    return next(index for index, width in enumerate(widths) if width >= least)
