"""A small table with a header, read row by row: a catalogue, a roll-up or labelled examples.

It may come in any file that a table of events may. But a bad row raises, since there is no stream
to keep going and no list of rejects. A spreadsheet's errors, such as #DIV/0!, are blanks.
"""

import logging
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from nextevent.errors import InputError
from nextevent.io import contents, json_records
from nextevent.io.tables import values
from nextevent.io.tables.header import find_header
from nextevent.io.tables.json_tables import sheet_of_json
from nextevent.io.tables.sheets import Sheet, sheet_of
from nextevent.io.tables.values import AS_TEXT, MISSING
from nextevent.settings import InputSettings

log = logging.getLogger(__name__)

_ERRORS = {"#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
# Composing accents takes quadratic time, and a cell this long is no identifier or name.
_LONGEST_COMPOSED = 2048
# Short rows are padded, so a wide header over many of them would cost their product.
_FREE_PADDING = 2**20
_PADDING_PER_CELL = 32

Rows = Iterator[tuple[int, list[str]]]


class SmallTable(NamedTuple):
    name: str
    header: list[str]
    rows: Rows
    """Each with its number. A row is as wide as the header, and a missing value is empty."""
    separator: str
    spoiled: set[tuple[int, int]]
    """The row and the column of each spreadsheet error that has been read so far."""


@contextmanager
def open_small_table(
    path: Path,
    settings: InputSettings,
    names_columns: Callable[[list[str]], bool] | None = None,
    tell: Callable[[str], None] = log.warning,
) -> Iterator[SmallTable]:
    """`names_columns` may know the header when it sees it."""
    name = contents.printable_name(path)
    with contents.reading_of(name, settings, tell) as reading:
        sheets = [
            sheet_of_json(each, json_records.records_in(each, json_records.LONGEST_DOCUMENT))
            if json_records.is_json(each)
            else sheet_of(each)
            for each in contents.contents_of([path], reading)
        ]
        head = sheets[0].head() if len(sheets) == 1 else []
        if not any(map(any, head)) or sheets[0].overlong:
            raise InputError(f"{name} is not one table with a header. Give CSV, xlsx or Parquet.")
        rows = islice(enumerate(sheets[0].rows(), 1), find_header(head, names_columns), None)
        header = _tidy(next(rows)[1])
        while not header[-1]:
            header.pop()
        for note in sheets[0].notes:
            if "--encoding" in note:
                sheets[0].tell(note)
        spoiled: set[tuple[int, int]] = set()
        padded = _padded(rows, header, sheets[0], spoiled)
        yield SmallTable(name, header, padded, sheets[0].separator, spoiled)


def is_total(row: list[str]) -> bool:
    """Whether the row's first words say that it adds up the others."""
    return bool(values.is_total(next(filter(None, row), "")))


def _tidy(cells: list[str]) -> list[str]:
    cells = [re.sub(AS_TEXT, r"\1", cell) if cell.startswith("=") else cell for cell in cells]
    return [
        unicodedata.normalize("NFC", cell) if len(cell) <= _LONGEST_COMPOSED else cell
        for cell in (each.replace("\xa0", " ").strip(" \0\t\r\n").strip() for each in cells)
    ]


def _padded(rows: Rows, header: list[str], sheet: Sheet, spoiled: set[tuple[int, int]]) -> Rows:
    width = len(header)
    spare = _FREE_PADDING
    errors: list[int] = []
    for number, row in rows:
        place = f"{sheet.name}:{number}"
        errors += [number for cell in row if cell in _ERRORS]
        spoiled.update((number, at) for at, c in enumerate(row) if c in _ERRORS or c == "#N/A")
        cells = ["" if cell in MISSING or cell in _ERRORS else cell for cell in _tidy(row)]
        if any(cells[width:]):
            raise InputError(f"{place} has more cells than the header. Check its quotes.")
        # Exports that were pasted together repeat their header, and chat adds a code fence.
        is_aside = cells[:1] == ["```"] or (width > 1 and cells[:width] == header)
        if any(cells) and not is_aside:
            spare += _PADDING_PER_CELL * len(cells) - width
            if spare < 0:
                raise InputError(
                    f"{place}: the header has {width:,} columns, and the rows far fewer. "
                    "Remove the columns that are not used."
                )
            yield number, cells[:width] + [""] * (width - len(cells))
    if errors:
        sheet.tell(f"took {len(errors):,} spreadsheet errors as blank, from row {errors[0]}")
