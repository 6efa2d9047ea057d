"""Copies a table, whatever it came in, to a sheet: a UTF-8 CSV file.

Later steps therefore read one kind of file, and row n of the copy is row n as a spreadsheet would
show it. The copy is on disk, so a pipe can be read twice.
"""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date, time
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

from nextevent.errors import InputError
from nextevent.events import Original
from nextevent.formats.scratch import Scratch, literal
from nextevent.formats.sources import Source
from nextevent.records import KEPT_BYTES
from nextevent.settings import InputSettings

HEAD_ROWS = 200
MISSING = {"", "NaN", "nan", "NaT", "NULL", "null", "\\N", "#N/A", "<NA>"}
"""Not "NA" or "None", which are names too."""
_BLOCK = 2**16
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_EMPTY_LINE = re.compile(r"^\n", re.MULTILINE)
_COMMENTS = "@", "# ", "% ", "```"
_WINDOWS_1252 = {0xDC00 + n: bytes([n]).decode("cp1252", "replace") for n in range(128, 256)}
csv.field_size_limit(2**31 - 1)


class Sheet(NamedTuple):
    name: str
    path: Path
    separator: str = ","
    notes: tuple[str, ...] = ()
    """What was recognised."""
    overlong: tuple[Original, ...] = ()
    """Lines that were too long, and are blank here."""
    lines: int = 0

    def rows(self) -> Iterator[list[str]]:
        with self.path.open(encoding="utf-8", newline="") as file:
            if self.separator == " ":
                yield from map(str.split, file)
            else:
                yield from csv.reader(file, delimiter=self.separator, skipinitialspace=True)

    def head(self) -> list[list[str]]:
        """The first rows, trimmed, from which the header and the layout are recognised."""
        return [[cell.strip() for cell in row] for row in islice(self.rows(), HEAD_ROWS)]

    def original(self, number: int, cells: Iterable[str]) -> Original:
        """A row as a record, for the list of rejects."""
        text = io.StringIO()
        csv.writer(text, delimiter=self.separator, lineterminator="").writerow(cells)
        data = text.getvalue().encode()
        return Original(f"{self.name}:{number}", data, len(data))


def sheet_of(source: Source, scratch: Scratch, settings: InputSettings) -> Sheet:
    if source.file_type == "workbook":
        return _from_workbook(source, scratch, settings.files.sheet)
    if source.file_type == "parquet":
        path = scratch.new_path()
        scratch.run("SET TimeZone = 'UTC'")
        scratch.run(f"COPY (FROM read_parquet({literal(source.path)})) TO {literal(path)} (HEADER)")
        return Sheet(source.name, path, notes=("Parquet",))
    return _from_text(source, scratch.new_path(), settings.records.max_event_bytes)


def write_sheet(name: str, path: Path, rows: Iterable[Iterable[object]]) -> Sheet:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
    return Sheet(name, path)


def _from_text(source: Source, path: Path, longest: int) -> Sheet:
    """Copy the text as UTF-8, blanking lines that run on for `longest` characters."""
    is_utf16 = source.stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding = ("utf-16", "replace") if is_utf16 else ("utf-8-sig", "surrogateescape")
    text = io.TextIOWrapper(source.stream, *encoding)
    notes = {"UTF-16"} if is_utf16 else set()
    overlong = []
    lines = 0
    with path.open("wb") as file:
        while block := text.read(_BLOCK):
            block += (rest := text.readline(longest))
            if len(rest) == longest and not rest.endswith("\n"):
                start = block.rfind("\n") + 1
                place = f"{source.name}:{lines + block.count(chr(10)) + 1}"
                kept = block[start:][:KEPT_BYTES].encode(errors="surrogateescape")
                overlong.append(Original(place, kept, len(block) - start + _skip_line(text)))
                block = block[:start] + "\n"
            # DuckDB would pass over an empty line, and miscount the rows after it.
            block = _EMPTY_LINE.sub(" \n", block) if "\n\n" in f"\n{block}" else block
            lines += block.count("\n") + (not block.endswith("\n"))
            try:
                file.write(block.encode())
            except UnicodeEncodeError:  # Bytes that were not UTF-8 were escaped as surrogates.
                notes.add("Windows-1252")
                file.write(block.translate(_WINDOWS_1252).encode())
    text.detach()
    separator = _separator_of(path, source.name)
    notes.add(_SEPARATORS.get(separator, "spaces"))
    return Sheet(source.name, path, separator, tuple(sorted(notes)), tuple(overlong), lines)


def _skip_line(text: TextIO) -> int:
    skipped = 0
    while (part := text.readline(_BLOCK)) and not part.endswith("\n"):
        skipped += len(part)
    return skipped + len(part.removesuffix("\n"))


def _separator_of(path: Path, name: str) -> str:
    """The one that splits the most lines, and then the most evenly."""
    with path.open(encoding="utf-8") as file:
        lines = [line for line in islice(file, HEAD_ROWS) if not line.startswith(_COMMENTS)]
    if sum(line.count("\0") + line.count("\ufffd") for line in lines) > 10 + 2 * len(lines):
        raise InputError(f"{name} is no text that can be read. Save it as UTF-8 CSV, or xlsx.")
    if lines and (declared := re.fullmatch(r'"?sep=([\t;|,])"?\s*', lines[0])):
        return declared[1]

    def merit(separator: str) -> tuple[int, int]:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return widths.total(), max(widths.values(), default=0)

    best = max(_SEPARATORS, key=merit)
    has_one_column = name.lower().removesuffix(".gz").endswith((".csv", ".tsv")) and not all(
        word.isdigit() for line in lines for word in line.split()
    )
    return best if merit(best)[0] else "," if has_one_column else " "


def _from_workbook(source: Source, scratch: Scratch, chosen: str | None) -> Sheet:
    """The longest sheet, with any others that have the same first row."""
    from python_calamine import CalamineError, CalamineWorkbook

    assert source.path
    try:
        with source.path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        names = [name for name in book.sheet_names if chosen in (None, name)]
        sheets = [each for each in map(book.get_sheet_by_name, names) if each.start]
    except CalamineError as error:
        raise InputError(
            f"{source.name} cannot be read ({error}). Save it again as xlsx."
        ) from None
    if not sheets:
        listed = ", ".join(map(repr, book.sheet_names))
        raise InputError(f"{source.name}: found no rows. Give --sheet one of {listed}.")
    header = max(sheets, key=lambda each: each.height).to_python(nrows=1)
    alike = [each for each in sheets if each.to_python(nrows=1) == header]
    # Only the first sheet's header is kept.
    rows = (
        [*map(_as_text, row), ""]
        for index, sheet in enumerate(alike)
        for row in islice(sheet.iter_rows(), 1 + (sheet.start or (0, 0))[0] if index else 0, None)
    )
    notes = tuple(f"sheet {each.name!r}" for each in alike)
    return write_sheet(source.name, scratch.new_path(), rows)._replace(notes=notes)


def _as_text(cell: object) -> object:
    """A workbook holds every number as a float, but the id 17850 is not 17850.0."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return cell.isoformat() if isinstance(cell, date | time) else cell
