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
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

from nextevent.errors import InputError
from nextevent.events import Original
from nextevent.formats.scratch import Scratch, literal
from nextevent.formats.sources import Source
from nextevent.formats.tables.workbooks import copy_workbook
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
# Lines that are too long wait in memory, so only the first few keep much of their text.
_OVERLONG_KEPT_WHOLE = 16
_LATER_KEPT = 256
# A quote that is never closed makes one cell of the rest of the file.
csv.field_size_limit(2**24)


class Sheet(NamedTuple):
    name: str
    path: Path
    separator: str = ","
    notes: tuple[str, ...] = ()
    """What was recognised."""
    overlong: tuple[Original, ...] = ()
    """Lines that were too long, and are blank here."""
    lines: int = 0
    longest_cell: int = 0
    """A cell with a role is cut to this many characters, too many for any identifier or time."""

    def rows(self) -> Iterator[list[str]]:
        with self.path.open(encoding="utf-8", newline="") as file:
            if self.separator == " ":
                yield from map(str.split, file)
            else:
                yield from csv.reader(file, delimiter=self.separator, skipinitialspace=True)

    def head(self) -> list[list[str]]:
        """The first rows, trimmed, from which the header and the layout are recognised."""
        return [[cell.strip() for cell in row] for row in islice(self.rows(), HEAD_ROWS)]

    def clipped(self, cell: str) -> str:
        """A cell that is about to be repeated on many rows. One that was too long still is."""
        if len(cell) <= self.longest_cell or len(cell := cell.strip()) <= self.longest_cell:
            return cell
        return cell[: self.longest_cell] + "…"

    def original(self, number: int, cells: Iterable[str]) -> Original:
        """A row as a record, for the list of rejects."""
        text = io.StringIO()
        csv.writer(text, delimiter=self.separator, lineterminator="").writerow(cells)
        data = text.getvalue().encode()
        return Original(f"{self.name}:{number}", data, len(data))


def sheet_of(source: Source, scratch: Scratch, settings: InputSettings) -> Sheet:
    if source.file_type == "workbook":
        path = scratch.new_path()
        names = copy_workbook(source, settings.files.sheet, path)
        return Sheet(source.name, path, notes=tuple(f"sheet {name!r}" for name in names))
    if source.file_type == "parquet":
        return _from_parquet(source, scratch)
    source.limit_unpacking()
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
    overlong: list[Original] = []
    lines = 0
    with path.open("wb") as file:
        while block := text.read(_BLOCK):
            block += (rest := text.readline(longest))
            if len(rest) == longest and not rest.endswith("\n"):
                start = block.rfind("\n") + 1
                place = f"{source.name}:{lines + block.count(chr(10)) + 1}"
                most = KEPT_BYTES if len(overlong) < _OVERLONG_KEPT_WHOLE else _LATER_KEPT
                kept = block[start:][:most].encode(errors="surrogateescape")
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


def _from_parquet(source: Source, scratch: Scratch) -> Sheet:
    """Measured before it is copied, since a few bytes of Parquet can repeat a value without end."""
    table = f"read_parquet({literal(source.path)})"
    scratch.run("SET TimeZone = 'UTC'")
    sizes = f"SELECT 1 + coalesce(strlen(COLUMNS(*)::VARCHAR), 0) FROM {table}"
    for rows in scratch.stream(f"SELECT list_sum(list_value(*COLUMNS(*)))::BIGINT FROM ({sizes})"):
        source.allowance.spend(sum(size for (size,) in rows))
    path = scratch.new_path()
    scratch.run(f"COPY (FROM {table}) TO {literal(path)} (HEADER)")
    return Sheet(source.name, path, notes=("Parquet",))
