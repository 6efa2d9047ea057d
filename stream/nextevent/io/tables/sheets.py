"""Copies a table, whatever it came in, to a sheet: a UTF-8 CSV file.

Later steps therefore read one kind of file, and row n of the copy is row n as a spreadsheet would
show it. The copy is on disk, so a pipe can be read twice.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

from nextevent.core.events import Original
from nextevent.core.records import KEPT_BYTES
from nextevent.errors import InputError
from nextevent.io.contents import Content, Reading, skip_line
from nextevent.io.scratch import file_literal, literal
from nextevent.io.tables.values import MISSING
from nextevent.io.tables.workbooks import copy_workbook
from nextevent.text import as_record, as_western

HEAD_ROWS = 200
BLANKS = f"[{', '.join(map(literal, sorted(MISSING)))}]"
"""The missing values, as SQL."""
_BLOCK = 2**16
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_EMPTY_LINE = re.compile(r"^\n", re.MULTILINE)
_BRACKETS = "[]", "{}", "()", ""
_COMMENTS = "@", "# ", "% ", "```"
_MARKUP = re.compile(r"\s*<(\?xml|!doctype|[a-z][\w:]*[ >].*[<>]|[a-z][\w:]*>\s*$)", re.IGNORECASE)
# OMOP's vocabularies, as Athena gives them, have tabs and no quoting: a quote is part of a name.
_UNQUOTED_TABLE = re.compile(r"concept_id\t", re.IGNORECASE)
_OPENS_WITH_QUOTE = re.compile(r'(?<=\t) *"[^\t\r\n]*')
_PROPERLY_QUOTED = re.compile(r'"[^"]*+(""[^"]*+)++"')
# Lines that are too long wait in memory, so only the first few keep much of their text.
_OVERLONG_KEPT_WHOLE = 16
_LATER_KEPT = 256
# A quote that is never closed makes one cell of the rest of the file.
csv.field_size_limit(2**24)


class Sheet(NamedTuple):
    name: str
    reading: Reading
    path: Path
    separator: str = ","
    notes: tuple[str, ...] = ()
    """What was recognised."""
    overlong: tuple[Original, ...] = ()
    """Lines that were too long, and are blank here."""
    lines: int = 0

    @property
    def longest_cell(self) -> int:
        """A cell with a role is cut to this: too long for an id, with room for an item's name."""
        return max(1024, 2 * self.reading.settings.records.max_id_bytes)

    def tell(self, line: str) -> None:
        self.reading.tell(f"{self.name}: {line}")

    def rows(self) -> Iterator[list[str]]:
        with self.path.open(encoding="utf-8", newline="") as file:
            if self.separator == " ":
                yield from map(str.split, file)
            else:
                yield from csv.reader(file, delimiter=self.separator, skipinitialspace=True)

    def head(self) -> list[list[str]]:
        """The first rows, trimmed, from which the header and the layout are recognised."""
        return [[cell.strip() for cell in row] for row in islice(self.rows(), HEAD_ROWS)]

    def as_sql(self, width: int) -> str:
        """A DuckDB table of the text columns c0, c1... and `ordinality`, the row's number."""
        types = {f"c{n}": "VARCHAR" for n in range(width)}
        return f"""read_csv({file_literal(self.path)}, columns = {types},
            delim = {literal(self.separator)}, quote = '"', escape = '"', nullstr = {BLANKS},
            header = false, auto_detect = false, compression = 'none', strict_mode = false,
            null_padding = true, parallel = false) WITH ORDINALITY"""

    def rewritten(self, rows: Iterable[Iterable[object]]) -> "Sheet":
        """The same table, with these rows in place of its own."""
        path = self.reading.scratch.new_path()
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)
        return self._replace(path=path, separator=",")

    def clipped(self, cell: str) -> str:
        """A cell that is about to be repeated on many rows. One that was too long still is."""
        if len(cell) <= 1024 or len(cell := cell.strip()) <= self.longest_cell:
            return cell
        return cell[: self.longest_cell] + "…"

    def original(self, number: int, cells: Iterable[str]) -> Original:
        """A row as a record, for the list of rejects."""
        text = io.StringIO()
        csv.writer(text, delimiter=self.separator, lineterminator="").writerow(cells)
        data = text.getvalue().encode()
        return Original(f"{self.name}:{number}", data, len(data))


def sheet_of(content: Content) -> Sheet:
    sheet = Sheet(content.name, content.reading, content.reading.scratch.new_path())
    if content.file_type == "workbook":
        names = copy_workbook(content, sheet.path)
        return sheet._replace(notes=tuple(f"sheet {name!r}" for name in names))
    if content.file_type == "parquet":
        return sheet._replace(path=_copy_of_parquet(content, "HEADER"), notes=("Parquet",))
    content.limit_unpacking()
    with content.text() as text:
        return _from_text(text, sheet)


def _from_text(text: TextIO, sheet: Sheet) -> Sheet:
    """Copy the text as UTF-8, blanking lines that are too long for a record."""
    longest = sheet.reading.settings.records.max_event_bytes
    encoding = "" if text.encoding.startswith("utf-8") else text.encoding
    overlong: list[Original] = []
    lines = 0
    is_unquoted = False
    with sheet.path.open("wb") as file:
        while block := text.read(_BLOCK):
            block += (rest := text.readline(longest))
            if len(rest) == longest and not rest.endswith("\n"):
                start = block.rfind("\n") + 1
                place = f"{sheet.name}:{lines + block.count(chr(10)) + 1}"
                most = KEPT_BYTES if len(overlong) < _OVERLONG_KEPT_WHOLE else _LATER_KEPT
                line = as_record(block[start:])
                overlong.append(Original(place, line[:most], len(line) + skip_line(text)))
                block = block[:start] + "\n"
            # Files that were joined end to end have a byte order mark before each header.
            block = block.replace("\ufeff", "")
            if is_unquoted := is_unquoted or bool(not lines and _UNQUOTED_TABLE.match(block)):
                block = _OPENS_WITH_QUOTE.sub(_quoted, block)
            # DuckDB would pass over an empty line, and miscount the rows after it.
            block = _EMPTY_LINE.sub(" \n", block) if "\n\n" in f"\n{block}" else block
            lines += block.count("\n") + (not block.endswith("\n"))
            file.write((whole := as_western(block)).encode())
            if whole != block:
                encoding = "what is not UTF-8 is taken as Windows-1252 (see --encoding)"
    separator = _separator_of(sheet.path, sheet.name)
    notes = tuple(filter(None, (encoding, _SEPARATORS.get(separator, "spaces"))))
    return sheet._replace(separator=separator, notes=notes, overlong=tuple(overlong), lines=lines)


def _quoted(cell: re.Match[str]) -> str:
    """As CSV writes it, unless a program that saved the table again has done so."""
    return (
        cell[0] if _PROPERLY_QUOTED.fullmatch(cell[0]) else '"' + cell[0].replace('"', '""') + '"'
    )


def _separator_of(path: Path, name: str) -> str:
    """The one that splits the most lines, and then the most evenly."""
    with path.open(encoding="utf-8") as file:
        head = list(islice(file, HEAD_ROWS))
    lines = [line for line in head if not line.startswith(_COMMENTS)]
    if any(line.lower().startswith("@attribute ") for line in head):
        raise InputError(f"{name} is ARFF, which is not read. Export it as CSV.")
    if sum(line.count("\0") for line in lines) > 10 + 2 * len(lines):
        raise UnicodeError
    if lines and _MARKUP.match(lines[0][:1000]):
        raise InputError(f"{name} is XML or HTML, which is not read. Export it as CSV or xlsx.")
    if lines and (declared := re.fullmatch(r'"?sep=([\t;|,])"?\s*', lines[0])):
        return declared[1]

    def merit(separator: str) -> tuple[int, int]:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return widths.total(), max(widths.values(), default=0)

    # A line that is all one list is one cell, whatever is between its items.
    if lines and all(each[:1] + each[-1:] in _BRACKETS for each in map(str.strip, lines)):
        return "\t"
    best = max(_SEPARATORS, key=merit)
    are_numbers = all(word.isdigit() for line in lines for word in line.split())
    is_called_so = name.lower().removesuffix(".gz").endswith((".csv", ".tsv")) and not are_numbers
    has_one_column = is_called_so or any(line.startswith('"') for line in lines)
    return best if merit(best)[0] else "," if has_one_column else " "


def as_json_lines(content: Content) -> Content | None:
    """Parquet with lists of objects in it, as JSON Lines. None for any other source."""
    if content.file_type != "parquet" or not content.path:
        return None
    table = f"read_parquet({file_literal(content.path)})"
    columns = content.reading.scratch.run(f"DESCRIBE FROM {table}")
    is_nested = any(kind.startswith("STRUCT") and kind.endswith("[]") for _, kind, *_ in columns)
    return content._replace(path=_copy_of_parquet(content, "FORMAT json")) if is_nested else None


def _copy_of_parquet(content: Content, form: str) -> Path:
    """Measured before it is copied, since a few bytes of Parquet can repeat a value without end."""
    assert content.path
    scratch = content.reading.scratch
    table = f"read_parquet({file_literal(content.path)})"
    scratch.run("SET TimeZone = 'UTC'")
    sizes = f"SELECT 1 + coalesce(strlen(COLUMNS(*)::VARCHAR), 0) FROM {table}"
    for (size,) in scratch.stream(f"SELECT list_sum(list_value(*COLUMNS(*))) FROM ({sizes})"):
        content.allowance.spend(size)
    scratch.run(f"COPY (FROM {table}) TO {literal(path := scratch.new_path())} ({form})")
    return path
