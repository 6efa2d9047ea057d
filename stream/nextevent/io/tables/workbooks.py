"""Copies a workbook's table to a CSV file, in memory that the workbook's size warrants.

The reading itself is done by workbook_reader.py, in a process of its own.
"""

import json
import os
import sys
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

from nextevent.errors import InputError
from nextevent.io.contents import HEAD_BYTES, Content
from nextevent.io.tables.columns import listed

_READER = Path(__file__).with_name("workbook_reader.py")
_BASE_MEMORY = 128 * 2**20
# A cell takes 6 bytes or more of a file, and up to 150 of memory while its sheet is built.
_MEMORY_PER_BYTE = 32


def copy_workbook(content: Content, path: Path) -> list[str]:
    """Blocks until the copy is whole. Returns the names of the sheets that are in it."""
    assert content.path
    memory = _BASE_MEMORY + _MEMORY_PER_BYTE * (content.unzipped or content.path.stat().st_size)
    chosen = content.reading.settings.files.sheet
    command = [sys.executable, "-P", str(_READER), str(content.path), str(memory), chosen or ""]
    env = os.environ | {"PYTHONIOENCODING": "utf-8", "RUST_BACKTRACE": "0"}
    reader = Popen(command, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL, env=env)
    with reader, path.open("wb") as copy:
        assert reader.stdout
        first_line = reader.stdout.readline()
        while block := reader.stdout.read(HEAD_BYTES):
            content.allowance.spend(len(block))
            copy.write(block)
    contents = {} if reader.returncode else json.loads(first_line)
    # calamine itself refuses a sheet of more than 100 million cells.
    if reader.returncode or (error := contents.get("error", "")).startswith("Cell limit"):
        raise InputError(
            f"{content.name} cannot be read in {memory // 2**20:,} MB: it is damaged, or has a "
            "stray cell far from its data. Delete that cell (Ctrl+End finds it), or save as CSV."
        )
    if "error" in contents:
        raise InputError(f"{content.name} cannot be read ({error}). Save it again as xlsx.")
    if not contents["read"]:
        sheets = listed(contents["sheets"])
        raise InputError(f"{content.name}: found no rows. Give --sheet one of {sheets}.")
    return list(contents["read"])
