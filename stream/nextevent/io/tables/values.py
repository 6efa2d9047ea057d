"""What a column's values show, judged from a table's first rows.

Each function takes the trimmed cells of a column, with "" for a blank. A few rows can refute a
reading but seldom prove one, so each test asks for a pattern that chance would hardly give.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, pairwise

from nextevent.io.times import read_time

Cells = Sequence[str]

MISSING = {"", "NaN", "nan", "NaT", "NULL", "null", "\\N", "#N/A", "<NA>"}
"""Not "NA" or "None", which are names too."""
NOBODY = r"(?i)n[./]a\.?|none|nil|unknown|undefined|missing|\((blank|not set|none)\)|[-?.]"
NOTHING = f"{NOBODY}|na|0000-00-00.*"
"""What stands for a blank among numbers, times or codes. Among names, NA may be initials."""
TOTAL = (
    r"(?i)(grand |sub-? ?)?(totals?|totale|totaal|totaux|sum|summe|gesamt|gesamtsumme|"
    r"gesamtergebnis|razem|итого|всего|合计|总计|合計)( g[eé]n[eé]ral)? ?:?"
)
"""What a spreadsheet or a report calls the row that adds up the others."""
AS_TEXT = r'^="(.*)"$'
"""How an export keeps a spreadsheet from dropping the zeros of 00123."""
ROUNDED = r"\d([.,]\d{1,5})?E\+(0[7-9]|[1-9]\d)"
"""As a spreadsheet shows a long number, such as 2.69848E+10, and then saves it."""
DECIMAL = r"[A-Za-z]?\d+[.,]\d+"
_AMOUNT = re.compile(r"[-$€£]*\d[\d.,]*[.,]\d\d? ?[€%]?|[$€£]\d+")
_LONGEST_TIME = 64

is_number = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?").fullmatch
is_total = re.compile(TOTAL).fullmatch
is_nothing = re.compile(NOTHING).fullmatch
is_clock = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)? ?([ap]m)?", re.IGNORECASE).fullmatch
is_time_in_digits = re.compile(
    r"(1\d|20)\d{8}(\d{3}){0,3}(\.\d+)?|(19|20)\d\d[01]\d[0-3]\d(\d{6})?"
).fullmatch
"""2001 to 2036, in seconds or a finer unit; or a date without separators."""


def column_of(body: Sequence[Sequence[str]], at: int) -> list[str]:
    return ["" if at >= len(row) or row[at] in MISSING else row[at] for row in body]


def mostly(test: Callable[[str], object], cells: Cells, share: float = 0.8) -> bool:
    """Whether the cells that are filled pass, but for a few. False if none is filled."""
    filled = [cell for cell in cells if cell]
    spare = (1 - share) * len(filled)
    for cell in filled:
        if not test(cell) and (spare := spare - 1) < -1e-9:
            return False
    return bool(filled)


def is_amount(cell: str) -> bool:
    return len(cell) < 30 and bool(_AMOUNT.fullmatch(cell))


def is_measure(cell: str) -> bool:
    """A date or a price, and so no id. But 17850.0 is an id that has been through a data frame."""
    return is_date(cell) or (is_amount(cell) and not cell.endswith(".0"))


def is_count(cell: str) -> bool:
    return cell.isdigit() and len(cell) < 3


def whole_number(are_codes: bool) -> str:
    """The pattern of an id such as 17850.0. Among clinical codes, 428.0 is one as it stands."""
    return r"^(\d{4,})[.,]00?$" if are_codes else r"^(\d+)[.,]00?$"


def is_time(cell: str) -> bool:
    """Any small number can be a spreadsheet's day, so this confirms only a name."""
    return len(cell) < _LONGEST_TIME and read_time(cell, partial=True) != (None, None)


def is_date(cell: str) -> bool:
    """Whether it can hardly be anything else, whatever its column is called."""
    has_parts = len(re.findall(r"\d+|[A-Za-z]{3,}", cell[:_LONGEST_TIME])) > 2
    return has_parts and len(cell) > 5 and not is_number(cell) and is_time(cell)


def variety(cells: Cells) -> float:
    """The share of the filled cells that are distinct: 1 if none repeats."""
    filled = [cell for cell in cells if cell]
    return len(set(filled)) / len(filled) if filled else 1


def grouped(cells: Cells, keys: Iterable[object]) -> list[list[str]]:
    """The filled cells of each key, such as those of each basket."""
    groups = defaultdict(list)
    for cell, key in zip(cells, keys, strict=True):
        if cell and key:
            groups[key].append(cell)
    return list(groups.values())


def varying(cells: Cells, keys: Iterable[object], least: int = 1) -> float:
    """The share of the keys that have different cells, among those with `least` or more."""
    groups = [each for each in grouped(cells, keys) if len(each) >= least]
    return sum(len(set(each)) > 1 for each in groups) / max(1, len(groups))


def runs(cells: Cells) -> int:
    """As many as there are values, if each one's rows are together."""
    return sum(1 for _ in groupby(cells))


def are_nested(these: Cells, those: Cells) -> bool:
    """Whether one column all but settles the other, as a SKU does its product's name."""
    return min(varying(these, those), varying(those, these)) <= 0.1


def fills_in(fuller: Cells, cells: Cells, least: int = 1) -> bool:
    """Whether it tells apart what `cells` does, and `least` more things where that is blank."""
    if fuller.count("") >= cells.count("") - 0.02 * len(cells):
        return False
    shared = [ours for ours, theirs in zip(fuller, cells, strict=True) if theirs]
    extra = {ours for ours, theirs in zip(fuller, cells, strict=True) if ours and not theirs}
    is_as_fine = 0.7 < variety(shared) / variety(cells) < 1.3
    return is_as_fine and len(extra) >= least and are_nested(fuller, cells)


def is_ascending(numbers: Cells) -> bool:
    return list(numbers) == sorted(numbers, key=lambda number: (len(number), number))


def counts_up(cells: Cells) -> bool:
    """Whole numbers in even steps, as 1, 2, 3 or 10, 20, 30."""
    if not all(cell.isdecimal() and len(cell) < 20 for cell in cells):
        return False
    steps = {int(b) - int(a) for a, b in pairwise(cells)}
    return len(steps) < 2 and all(step > 0 for step in steps)


def are_line_numbers(cells: Cells, baskets: Cells) -> bool:
    """Whether they count up in every basket, from the same start.

    >>> are_line_numbers(["1", "2", "1", "2", "3"], "aabbb")
    True
    """
    groups = grouped(cells, baskets)
    long = [group for group in groups if len(group) > 1]
    starts = {group[0] for group in groups}
    is_first = len(starts) == 1 and starts.pop().lstrip("0").rstrip("0") in ("", "1")
    return is_first and len(long) > 1 and all(map(counts_up, long))


def wandering(lists: Iterable[Sequence[object]]) -> float:
    """The share of the values that are met in more than one place of a list.

    A table's values keep to their columns, whereas an item can be anywhere in a basket.
    """
    places = defaultdict(list)
    for values in lists:
        for place, value in enumerate(values):
            places[value].append(place)
    moving = sum(len(each) for each in places.values() if len(set(each)) > 1)
    return moving / max(1, sum(map(len, places.values())))
