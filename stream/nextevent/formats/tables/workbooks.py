"""Copies a workbook's table to a CSV file, in memory that the workbook's size warrants.

The reading itself is done by workbook_reader.py, in a process of its own.
"""

import os
import subprocess
import sys
from pathlib import Path

import msgspec
from msgspec import Struct

from nextevent.errors import InputError
from nextevent.formats.sources import HEAD_BYTES, Source
from nextevent.formats.tables.columns import listed

_READER = Path(__file__).with_name("workbook_reader.py")
_BASE_MEMORY = 128 * 2**20
# A cell takes 6 bytes or more of a file, and up to 150 of memory while its sheet is built.
_MEMORY_PER_BYTE = 32


class _Contents(Struct):
    """The reader's first line."""

    error: str | None = None
    sheets: list[str] = []
    read: list[str] = []


def copy_workbook(source: Source, chosen: str | None, path: Path) -> list[str]:
    """Blocks until the copy is whole. Returns the names of the sheets that are in it."""
    assert source.path
    memory = _BASE_MEMORY + _MEMORY_PER_BYTE * (source.unzipped or source.path.stat().st_size)
    command = [sys.executable, "-P", str(_READER), str(source.path), str(memory)]
    if chosen is not None:
        command.append(chosen)
    with (
        path.open("wb") as copy,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONIOENCODING": "utf-8", "RUST_BACKTRACE": "0"},
        ) as reader,
    ):
        assert reader.stdout
        first_line = reader.stdout.readline()
        while block := reader.stdout.read(HEAD_BYTES):
            source.allowance.spend(len(block))
            copy.write(block)
    contents = _Contents() if reader.returncode else msgspec.json.decode(first_line, type=_Contents)
    # calamine itself refuses a sheet of more than 100 million cells.
    if reader.returncode or (contents.error or "").startswith("Cell limit"):
        raise InputError(
            f"{source.name} cannot be read in {memory // 2**20:,} MB: it is damaged, or has a "
            "stray cell far from its data. Delete that cell (Ctrl+End finds it), or save as CSV."
        )
    if contents.error is not None:
        raise InputError(f"{source.name} cannot be read ({contents.error}). Save it again as xlsx.")
    if not contents.read:
        raise InputError(
            f"{source.name}: found no rows. Give --sheet one of {listed(contents.sheets)}."
        )
    return contents.read
