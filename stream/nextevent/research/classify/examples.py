"""What is classified: the rows of a table, or baskets of items.

A column is either numeric or text, and either can be read as the other. So a saved model gives the
same answers whether its input came from a CSV file, a workbook or a data frame.
"""

import math
import numbers
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nextevent.kernels.arrays import Bools, Floats, Longs

Column: TypeAlias = NDArray[Any]
"""Floats, with NaN for what is missing; or else objects that are text or None."""

AS_DIGITS: dict[str | None, str] = {"True": "1", "False": "0"}
_NO_NUMBER = {"?", "NA", "N/A", "n/a", "-"}
_TRUTHS = {"true": "True", "TRUE": "True", "false": "False", "FALSE": "False"}
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")


class TableExamples:
    """Examples as named columns of equal length."""

    def __init__(self, columns: Mapping[str, Column], rows: int) -> None:
        self.columns = columns
        self._rows = rows

    def __len__(self) -> int:
        return self._rows

    def take(self, rows: Longs) -> "TableExamples":
        return TableExamples(
            {name: column[rows] for name, column in self.columns.items()}, len(rows)
        )

    def numbers(self, name: str) -> Floats:
        column = self.columns[name]
        if is_numeric(column):
            return column
        return np.array([_as_number(AS_DIGITS.get(text, text)) for text in column], float)

    def texts(self, name: str) -> Column:
        column = self.columns[name]
        return text_column(column.tolist()) if is_numeric(column) else column


class BasketExamples:
    """Examples as sets of items."""

    def __init__(self, baskets: Iterable[Collection[str]]) -> None:
        self.baskets = list(map(frozenset, baskets))

    def __len__(self) -> int:
        return len(self.baskets)

    def take(self, rows: Longs) -> "BasketExamples":
        return BasketExamples(map(self.baskets.__getitem__, rows))

    @cached_property
    def holders(self) -> dict[str, list[int]]:
        """For each item, the numbers of the baskets that hold it."""
        found = defaultdict(list)
        for number, basket in enumerate(self.baskets):
            for item in basket:
                found[item].append(number)
        return dict(found)

    def holding(self, item: str) -> Bools:
        flags = np.zeros(len(self), bool)
        flags[self.holders.get(item, [])] = True
        return flags


Examples: TypeAlias = TableExamples | BasketExamples


def is_numeric(column: Column) -> bool:
    return bool(column.dtype != object)


def text_column(values: Iterable[object]) -> Column:
    """Truth values get one spelling, whichever program wrote them."""
    return np.array([_TRUTHS.get(v, v) if type(v) is str else _as_text(v) for v in values], object)


def column_of(values: Sequence[object]) -> Column:
    """Numeric if it holds numbers and nothing else, truth values aside."""
    present = (value for value in values if _as_text(value) is not None)
    if all(isinstance(v, numbers.Real) and not isinstance(v, bool) for v in present):
        return np.array([v if isinstance(v, numbers.Real) else math.nan for v in values], float)
    return text_column(values)


def column_from_cells(cells: Sequence[str]) -> Column:
    """Numeric if every cell is a number or a blank. A code such as 007 is no number."""
    distinct = set(cells) - {""} - _NO_NUMBER
    is_numbers = all(not math.isnan(_as_number(c)) and not re.match(r"0\d", c) for c in distinct)
    texts = text_column(cell or None for cell in cells)
    return np.array(list(map(_as_number, texts)), float) if distinct and is_numbers else texts


def _as_text(value: object) -> str | None:
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, float):
        return None if math.isnan(value) else str(value).removesuffix(".0")
    return str(value)


def _as_number(text: str | None) -> float:
    """NaN if it is none. A comma before three digits marks thousands, and else decimals."""
    if text and _THOUSANDS.fullmatch(text):
        text = text.replace(",", "")
    elif text and _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    try:
        return float(text or "nan")
    except ValueError:
        return math.nan


def strays_among_numbers(cells: Collection[str]) -> list[str]:
    """The few texts that keep a column of many numbers from being numeric."""
    distinct = set(cells) - {""} - _NO_NUMBER
    strays = sorted(cell for cell in distinct if math.isnan(_as_number(cell)))
    return strays if 10 * len(strays) <= len(distinct) else []


def bits_of(flags: Bools) -> int:
    """An integer whose bit n is flag n."""
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def places_in(bits: int) -> Longs:
    """The numbers of the bits that are set, in order."""
    packed = np.frombuffer(bits.to_bytes((bits.bit_length() + 7) // 8, "little"), np.uint8)
    return np.flatnonzero(np.unpackbits(packed, bitorder="little").view(bool))
