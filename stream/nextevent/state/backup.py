"""A backup: one gzip file of stored keys and values, whatever RocksDB's version.

Inside are a header line, then each record as two big-endian 32-bit lengths, a key and a value, and
then two lengths of zero. Gzip's own checksum covers it all.
"""

import gzip
import struct
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

from nextevent.errors import InputError, StateError, StorageError
from nextevent.state.codec import FORMAT, Writes
from nextevent.state.disk import sync_path
from nextevent.temporary import draft_of

_MAGIC = b"nextevent backup "
_LENGTHS = struct.Struct(">II")
_WRITE_BYTES = 2**22
_READ_BYTES = 2**18
_BAD_PATH = FileNotFoundError, PermissionError, NotADirectoryError, IsADirectoryError


@contextmanager
def whole_file(path: Path, replace: bool = False) -> Iterator[BinaryIO]:
    """A file for its owner's eyes only, which appears when it is whole and on the disk.

    With `replace` it takes the place of any file of that name, in one step. Raises InputError for
    a bad path or a name that is taken, and StorageError if a write fails.
    """
    try:
        with draft_of(path, replace) as file:
            yield file
    except FileExistsError:
        raise InputError(
            f"{path} appeared while this command ran, and was left as it is. Choose another name."
        ) from None
    except OSError as error:
        error_type = InputError if isinstance(error, _BAD_PATH) else StorageError
        raise error_type(
            f"{path}: {error.strerror}. Check the folder and its free space."
        ) from None
    # The name too, since `reset` deletes the state next. Some mounts cannot flush a folder.
    with suppress(OSError):
        sync_path(path.resolve().parent)


def write_backup(
    records: Iterable[tuple[bytes, bytes]], path: Path, report: Callable[[int], None]
) -> int:
    """Blocks until the file is on the disk. Returns the number of records."""
    count = 0
    with whole_file(path) as file, gzip.GzipFile("", "wb", 1, file, mtime=0) as zipped:
        zipped.write(b"%b%d\n" % (_MAGIC, FORMAT))
        for count, (key, value) in enumerate(records, 1):
            zipped.write(_LENGTHS.pack(len(key), len(value)) + key + value)
            if count % 1024 == 0:
                report(count)
        zipped.write(_LENGTHS.pack(0, 0))
    return count


def is_backup(path: Path) -> bool:
    """Whether it starts as a backup does, and is no longer being written. Raises OSError."""
    try:
        with gzip.open(path) as zipped:
            return path.suffix != ".partial" and zipped.read(len(_MAGIC)) == _MAGIC
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return False


def read_backup(path: Path, report: Callable[[int], None]) -> Generator[Writes]:
    """The records, a few megabytes at a time. `report` gets the bytes read so far.

    Raises InputError for damage, which may show only at the end: trust nothing until then.
    """
    try:
        with path.open("rb") as file, gzip.GzipFile(fileobj=file) as zipped:
            _check_header(cast(BinaryIO, zipped), path)
            writes: Writes = {}
            size = 0
            while True:
                key_length, value_length = _LENGTHS.unpack(zipped.read(_LENGTHS.size))
                if not key_length:
                    break
                key = _read(zipped, key_length)
                writes[key] = _read(zipped, value_length)
                size += key_length + value_length
                if size > _WRITE_BYTES:
                    yield writes
                    writes = {}
                    size = 0
                    report(file.tell())
            zipped.read(1)  # Reaching the end checks the checksum.
            yield writes
    except (gzip.BadGzipFile, EOFError, zlib.error, struct.error):
        raise InputError(
            f"{path} is damaged, or is no nextevent backup. Use another copy."
        ) from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None


def _read(zipped: gzip.GzipFile, length: int) -> bytes:
    """In pieces, since one read allocates its whole length, and a damaged one may be gigabytes."""
    pieces = []
    while length:
        pieces.append(piece := zipped.read(min(length, _READ_BYTES)))
        if not piece:
            raise EOFError
        length -= len(piece)
    return b"".join(pieces)


def _check_header(zipped: BinaryIO, path: Path) -> None:
    version = zipped.readline(64).removeprefix(_MAGIC).strip()
    if not version.isdigit():
        raise gzip.BadGzipFile
    if int(version) > FORMAT:
        raise StateError(
            f"{path} is a backup of format {int(version)}, and this release reads up to "
            f"format {FORMAT}. Upgrade nextevent."
        )
