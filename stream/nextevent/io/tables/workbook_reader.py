"""A program that prints a workbook's table: a line of JSON about it, and then CSV.

calamine holds every cell between a sheet's corners, filled or not, and aborts when it cannot. So it
runs in a process of its own, whose memory is limited: one stray cell far from the data ends that
process, and not ours. It imports nothing of nextevent, so that it starts quickly.

Arguments: the workbook's path, the most bytes of memory, and the name of a sheet or a blank.
"""

import csv
import json
import sys
from contextlib import suppress
from datetime import date, time
from itertools import islice

from python_calamine import CalamineError, CalamineWorkbook

_HEAD_ROWS = 20


def print_table(path: str, chosen: str) -> None:
    """The longest sheet, with any others that have the same header, under whatever title."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            book = CalamineWorkbook.from_filelike(file)
        names = [name for name in book.sheet_names if chosen in ("", name)]
        sheets = [each for each in map(book.get_sheet_by_name, names) if each.start]
    except CalamineError as error:
        print(json.dumps({"error": str(error)[:200]}))
        return
    heads = {each.name: each.to_python(nrows=_HEAD_ROWS) for each in sheets}
    head = heads[max(sheets, key=lambda each: each.height).name] if sheets else [[]]
    header = next((row for row in head if len(row) - row.count("") > 1), head[0])
    alike = [each for each in sheets if header in heads[each.name]]
    firsts = [(each.start or (0, 0))[0] + heads[each.name].index(header) + 1 for each in alike]
    print(json.dumps({"sheets": book.sheet_names, "read": [each.name for each in alike]}))
    # Only the first sheet's header is kept.
    rows = (
        [*map(_as_text, row), ""]
        for index, sheet in enumerate(alike)
        for row in islice(sheet.iter_rows(), firsts[index] if index else 0, None)
    )
    csv.writer(sys.stdout, lineterminator="\n").writerows(rows)


def _as_text(cell: object) -> object:
    """A workbook holds every number as a float, but the id 17850 is not 17850.0."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return cell.isoformat() if isinstance(cell, date | time) else cell


if __name__ == "__main__":
    workbook, most_bytes, sheet = sys.argv[1:]
    # Windows has no such limits, and elsewhere a lower one may be in force already.
    with suppress(ImportError, ValueError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (int(most_bytes), int(most_bytes)))
    # Otherwise Windows would change the line breaks within cells.
    sys.stdout.reconfigure(newline="")  # type: ignore[union-attr]
    print_table(workbook, sheet)
