"""The files that `nextevent lists` writes, chosen by suffix. Each is written a list at a time.

A table has a row for each listed item, or for each risk. JSON Lines have each whole answer, also an
empty one. Where the name ends in .gz, the file that a writer is given does the zipping.
"""

import gzip
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TypeAlias

import msgspec

from nextevent.cli.outputs import write_rows
from nextevent.errors import InputError
from nextevent.io.list_rows import ENTRY_COLUMNS, entry_rows

if TYPE_CHECKING:
    from nextevent.runtime.backups.lists import Lists

Writer: TypeAlias = Callable[["Lists", BinaryIO], None]

_IN_PARQUET = {int: "INTEGER", str: "VARCHAR", float: "DOUBLE"}
# With their types in Parquet. The subject, or the item that the list is for, comes before them.
_COLUMNS = {name: _IN_PARQUET[kind] for name, kind in ENTRY_COLUMNS.items()}
_FIRST_COLUMNS = list(_COLUMNS)[:6]
"""Those that release 2 wrote too. Tonight's lists may take the place of such a file."""
_RISK_COLUMNS = {
    "outcome": "VARCHAR",
    "name": "VARCHAR",
    "status": "VARCHAR",
    "risk": "DOUBLE",
    "risk_low": "DOUBLE",
    "risk_high": "DOUBLE",
    "horizon": "VARCHAR",
    "as_of": "VARCHAR",
    "basis": "VARCHAR",
    "reason": "VARCHAR",
}
# A table's header, a whole answer, or no list at all.
_FIRST_LINE = re.compile(
    rb'(subject|for),(%b(,quantity,campaign)?|%b)\r?\n|\{"(subject|for)":".*?","id":"[^"]*","model":|\Z'
    rb'|\{"subject":".*?","outcome":".*?","horizon":"\w+","status":'
    % (",".join(_FIRST_COLUMNS).encode(), ",".join(_RISK_COLUMNS).encode())
)
_MOST_FIRST_BYTES = 4096


def writer_for(path: Path) -> Writer:
    for suffix, writer in _WRITERS.items():
        if path.name.lower().endswith(suffix):
            return writer
    raise InputError(f"{path} names no format. End --out in one of {', '.join(_WRITERS)}.")


def holds_lists(path: Path) -> bool:
    """Whether an earlier run wrote the file, so that tonight's lists may take its place."""
    try:
        if path.suffix.lower() == ".parquet":
            return _parquet_columns(path)[1:] in (
                list(_COLUMNS),
                _FIRST_COLUMNS,
                list(_RISK_COLUMNS),
            )
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            return _FIRST_LINE.match(file.readline(_MOST_FIRST_BYTES)) is not None
    except (OSError, EOFError, zlib.error, InputError):
        return False


def _parquet_columns(path: Path) -> list[str]:
    from nextevent.io.scratch import file_literal, scratch_for

    with scratch_for(str(path)) as scratch:
        return [row[0] for row in scratch.run(f"DESCRIBE FROM read_parquet({file_literal(path)})")]


def _columns_of(lists: "Lists") -> dict[str, str]:
    return {lists.owner_field: "VARCHAR"} | (_RISK_COLUMNS if lists.are_risks else _COLUMNS)


def _rows(lists: "Lists") -> Iterator[tuple[object, ...]]:
    if not lists.are_risks:
        return entry_rows(lists.answers)
    risks = ((owner, msgspec.json.decode(encoded)) for owner, encoded in lists.answers)
    return ((owner, *map(risk.get, _RISK_COLUMNS)) for owner, risk in risks)


def _write_csv(lists: "Lists", file: BinaryIO) -> None:
    write_rows(file, list(_columns_of(lists)), _rows(lists))


def _write_json_lines(lists: "Lists", file: BinaryIO) -> None:
    field = lists.owner_field.encode()
    for owner, answer in lists.answers:
        start = b"{" if lists.are_risks else b'{"%b":%b,' % (field, msgspec.json.encode(owner))
        file.write(start + answer.removeprefix(b"{") + b"\n")


def _write_parquet(lists: "Lists", file: BinaryIO) -> None:
    """DuckDB converts a scratch file, a row group at a time."""
    from nextevent.io.scratch import file_literal, literal, scratch_for

    columns = _columns_of(lists)
    types = ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in columns.items())
    with scratch_for("The lists") as scratch:
        rows = scratch.new_path()
        table = scratch.new_path()
        with rows.open("wb") as lines:
            for row in _rows(lists):
                lines.write(msgspec.json.encode(dict(zip(columns, row, strict=True))) + b"\n")
        scratch.run(
            f"COPY (FROM read_json({file_literal(rows)}, format = 'newline_delimited', "
            f"columns = {{{types}}})) TO {literal(table)} (FORMAT parquet)"
        )
        with table.open("rb") as converted:
            shutil.copyfileobj(converted, file)


_WRITERS: dict[str, Writer] = {
    ".csv": _write_csv,
    ".csv.gz": _write_csv,
    ".jsonl": _write_json_lines,
    ".jsonl.gz": _write_json_lines,
    ".parquet": _write_parquet,
}
