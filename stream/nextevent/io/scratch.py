"""The temporary files and the database of one reading.

Tables are sorted here, on disk, so that memory does not grow with a file. Everything is removed
when the reading ends, however it ends.
"""

import csv
import errno
import glob
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nextevent.errors import InputError, StorageError
from nextevent.temporary import temporary_folder

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# More threads would cost more CPU, and reading is the small part of a run.
_CONFIG = {"threads": "1", "memory_limit": "256MB", "autoinstall_known_extensions": "false"}
_FETCHED = 4096
# By their words, which are all that DuckDB passes on. The last is from `tempfile`.
_NO_ROOM = (
    *map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)),
    "No usable temporary directory",
)


class Scratch:
    """Nothing is created until it is needed, so JSON Lines need no disk and no DuckDB."""

    def __init__(self, resources: ExitStack) -> None:
        self._resources = resources
        self._numbers = count()

    def new_path(self) -> Path:
        return self._folder / str(next(self._numbers))

    def run(self, query: str) -> list[Any]:
        return self._database.execute(query).fetchall()

    def register(self, name: str, frame: object) -> None:
        """Let queries read a data frame as a table."""
        self._database.register(name, frame)

    def stream(self, query: str) -> Iterator[Any]:
        """The rows, of which some thousands are held. Several streams can be open at once."""
        cursor = self._database.cursor().execute(query)
        return chain.from_iterable(iter(lambda: cursor.fetchmany(_FETCHED), []))

    @cached_property
    def _folder(self) -> Path:
        return self._resources.enter_context(temporary_folder())

    @cached_property
    def _database(self) -> "DuckDBPyConnection":
        import duckdb

        database = duckdb.connect(config={**_CONFIG, "temp_directory": str(self.new_path())})
        self._resources.callback(database.close)
        # In a notebook without ipywidgets there is no bar, and DuckDB refuses even to turn it off.
        with suppress(duckdb.InvalidInputException):
            database.execute("SET enable_progress_bar = false")
        return database


def literal(value: object) -> str:
    """As SQL. Binding a parameter would make DuckDB import pandas, which takes a while."""
    return "'" + str(value).replace("'", "''") + "'"


def file_literal(path: Path) -> str:
    """As SQL, for reading. DuckDB would take orders[1].parquet for a pattern, and ~ for home."""
    return literal(glob.escape(str(path.absolute())))


def matches(value: str, pattern: str) -> str:
    """SQL for whether the whole of a value matches."""
    return f"regexp_full_match({value}, {literal(pattern)})"


@contextmanager
def scratch_for(name: str) -> Iterator[Scratch]:
    """Scratch space for the named file. DuckDB's errors and a full disk become our own errors."""
    with ExitStack() as resources:
        try:
            yield Scratch(resources)
        except Exception as error:
            cause = (str(error).splitlines() or [""])[0][:200]
            is_ours = isinstance(error, InputError)
            is_full = not is_ours and any(words in str(error) for words in _NO_ROOM)
            if is_full or type(error).__name__ == "OutOfMemoryException":
                raise StorageError(
                    f"{name} could not be unpacked and sorted ({cause}). "
                    "Set TMPDIR to a disk with more room."
                ) from None
            if "duckdb" in type(error).__module__ or isinstance(error, csv.Error):
                raise InputError(
                    f"{name} cannot be parsed ({cause}). Look for an unclosed quote, "
                    "or export it again."
                ) from None
            raise
