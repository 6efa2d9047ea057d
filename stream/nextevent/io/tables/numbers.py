"""Numbers as people write them: 1,250.50, 1.250,50, 1 250,5 or $1,250.

Whether a point or a comma marks the decimals is decided over a whole column, and failing that over
the whole table. What is still ambiguous raises, since a price of 1.25 for 1,250 would not show.
"""

import re
import unicodedata
from collections.abc import Collection, Mapping

from nextevent.errors import InputError
from nextevent.io.tables.small import SmallTable

_CURRENCY = r"[$€£¥₹₽₩]|R\$|US\$|USD|EUR|GBP|CHF|kr\.?|zł"
_WRITTEN = re.compile(
    rf"([-+−]?)(?:(?:{_CURRENCY})\s?)?(-?)([\d.,][\d.,'’\s]{{0,40}}?)\s?(?:{_CURRENCY}|%)?"  # noqa: RUF001
)
_GROUPS = r"(?:\d*|[1-9]\d{0,2}(?:[G'’\s]\d\d\d?)*[G'’\s]\d{3})"  # noqa: RUF001
_MARKS = {"point": ".", "comma": ","}
_FORMS = {
    name: re.compile(_GROUPS.replace("G", ".,".strip(mark)) + rf"(?:[{mark}]\d+)?")
    for name, mark in _MARKS.items()
}


def plain_numbers(
    columns: Mapping[str, Collection[str]], table: SmallTable, chosen: str | None
) -> dict[str, dict[str, str]]:
    """Each column's cells that are numbers, as Python writes them. `chosen` is `--decimal`."""
    readings = {n: {c: r for c in each if (r := readings_of(c))} for n, each in columns.items()}
    shown = {
        name: {mark for each in cells.values() if len(each) == 1 for mark in each}
        for name, cells in readings.items()
    }
    in_table = set().union(*shown.values())
    separator = table.separator
    numbers = {}
    for name, cells in readings.items():
        marks = {chosen} if chosen else shown[name] or in_table
        unclear = [cell for cell, each in cells.items() if len(set(each.values())) > 1]
        # A file with commas between its cells comes from where the decimals follow a point.
        if not marks and (separator == "," or (separator != ";" and "," not in "".join(unclear))):
            marks = {"point"}
        if unclear and len(marks) != 1:
            raise InputError(
                f"{table.name}: {name!r} has {unclear[0]!r}, which can be thousands or decimals. "
                "Pass --decimal point or comma, for the mark that comes before the decimals."
            )
        mark = max(marks, default="point")
        numbers[name] = {cell: each.get(mark) or min(each.values()) for cell, each in cells.items()}
    return numbers


def quantity_in(cell: str | None, mark: str | None) -> float | None:
    """Its size, without sign or unit. None if it is no number.

    Where no decimal `mark` is known, 1,250 is a weight sooner than a count.
    """
    found = re.search(r"[\d.,]*\d", cell or "")
    each = readings_of(found[0]) if found else {}
    number = float(each[mark]) if mark in each else min(map(float, each.values()), default=0)
    return number if 0 < number <= 1e15 else None


def readings_of(cell: str) -> dict[str, str]:
    """The number that it is, by each decimal mark that it allows. Empty if it is none."""
    # East Asian keyboards type wider digits and marks.
    if not (found := _WRITTEN.fullmatch(unicodedata.normalize("NFKC", cell[:100]))):
        return {}
    sign = "-" if (found[1] + found[2]).strip("+") else ""
    return {
        mark: sign + re.sub(rf"[^\d{_MARKS[mark]}]", "", found[3]).replace(",", ".")
        for mark, form in _FORMS.items()
        if form.fullmatch(found[3])
    }
