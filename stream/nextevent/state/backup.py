"""A backup: one gzip file of stored keys and values, whatever RocksDB's version.

Inside are a header line, then each record as two big-endian 32-bit lengths, a key and a value, and
then a length of zero. Gzip's own checksum covers it all.
"""

import gzip
import os
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

from nextevent.errors import InputError, StateError, StorageError
from nextevent.state.codec import FORMAT, Writes

_MAGIC = b"nextevent backup "
_LENGTHS = struct.Struct(">II")
_WRITE_BYTES = 2**22
_READ_BYTES = 2**18


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A file for its owner's eyes only, which appears when it is whole and on the disk.

    Raises InputError for a bad path, and StorageError if a write fails.
    """
    draft = path.with_name(f"{path.name}.partial")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        is_bad_path = isinstance(error, FileNotFoundError | PermissionError | NotADirectoryError)
        error_type = InputError if is_bad_path else StorageError
        raise error_type(
            f"{path}: {error.strerror}. Check the folder and its free space."
        ) from None
    finally:
        with suppress(OSError):
            draft.unlink()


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


def read_backup(path: Path, report: Callable[[int], None]) -> Iterator[Writes]:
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
