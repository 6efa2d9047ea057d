"""What commands write: JSON on stdout, and files.

A file appears whole or not at all. It never takes the place of one that the command reads, nor of
one that nextevent did not write. In CSV, users' text cannot be run as a spreadsheet's formula.
"""

import csv
import gzip
import io
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from nextevent.errors import InputError

Rows = Iterable[Iterable[object]]

_OUR_HEADINGS = b"if,then,together,", b"row,prediction,rule", b"basket,prediction,rule"


def print_json(value: object) -> None:
    print(msgspec.json.encode(value).decode(), flush=True)


def require_new(file: Path) -> None:
    if file.exists():
        raise InputError(f"{file} already exists. Remove it, or choose another name.")


def require_apart(out: Path | None, read: Iterable[Path | None]) -> None:
    if out and out.exists() and any(each and each.exists() and out.samefile(each) for each in read):
        raise InputError(
            f"{out} is one of the files to be read, and would be overwritten. Choose another name."
        )


def require_ours(out: Path, *starts: bytes) -> None:
    """Refuses a file that holds anything, unless it begins in one of these ways, in any case."""
    try:
        if out.is_file() and out.stat().st_size:
            with gzip.open(out) if _is_zipped(out) else out.open("rb") as earlier:
                if not earlier.read(32).lower().startswith(starts):
                    raise InputError(f"{out} holds something else. Give --out another name.")
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{out} holds something else. Give --out another name.") from None
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}. Give --out another name.") from None


@contextmanager
def written(path: Path, replace: bool = False) -> Iterator[Any]:
    """A binary file, as `whole_file` gives. If its name ends in .gz, it is zipped."""
    from nextevent.state.backup import whole_file

    with whole_file(path, replace) as file:
        if _is_zipped(path):
            with gzip.GzipFile("", "wb", 1, file) as zipped:
                yield zipped
        else:
            yield file


def write_csv(path: Path | None, headings: Iterable[str], rows: Rows) -> None:
    """Rules or predictions. With no path, to stdout."""
    if path is None:
        csv.writer(sys.stdout, lineterminator="\n").writerows(_inert(headings, rows))
        return
    require_ours(path, *_OUR_HEADINGS)
    with written(path, replace=True) as file:
        write_rows(file, headings, rows)


def write_rows(file: BinaryIO, headings: Iterable[str], rows: Rows) -> None:
    text = io.TextIOWrapper(file, encoding="utf-8", newline="")
    try:
        csv.writer(text).writerows(_inert(headings, rows))
    finally:
        text.detach()  # The file is the caller's to close.


def _is_zipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _inert(headings: Iterable[str], rows: Rows) -> Rows:
    """A text that a spreadsheet would run as a formula gets a leading apostrophe."""
    signs = tuple("=+-@\t\r")
    for row in chain([headings], rows):
        yield [f"'{c}" if isinstance(c, str) and c.startswith(signs) else c for c in row]
