"""A small file in a database's folder that says how far its writes have got.

RocksDB numbers every put and delete, but cannot tell a log that was cut from one that ended there.
The witness can. It never claims more than the database must hold:

- `written` is noted after a write returns. It holds for as long as the machine stays up.
- `synced` is noted after the log is on the disk. It holds after a power cut too.
"""

import os
import struct
import threading
import zlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from nextevent.state.disk import write_atomically

NAME = "WITNESS"
# Far smaller than a sector, so a power cut leaves the old record or the new one.
_RECORD = struct.Struct(">QQ36s")
_CHECKSUM_BYTES = 4
# A read may overlap another process's write.
_READ_ATTEMPTS = 100


class Testimony(NamedTuple):
    sequence: int
    """The database must hold every write up to this number."""
    may_have_lost_power: bool


def read_witness(folder: Path) -> Testimony | None:
    """None if there is no witness. Raises ValueError if it is garbled."""
    for _ in range(_READ_ATTEMPTS):
        try:
            content = (folder / NAME).read_bytes()
        except FileNotFoundError:
            return None
        record = content[: _RECORD.size]
        if len(record) == _RECORD.size and content == _with_checksum(record):
            written, synced, boot = _RECORD.unpack(record)
            if boot == _boot_id():
                return Testimony(written, may_have_lost_power=False)
            return Testimony(synced, may_have_lost_power=True)
    raise ValueError(f"{NAME} is garbled")


class Witness:
    """Keeps the file up to date, from any thread. Raises OSError if the disk fails."""

    def __init__(self, folder: Path, sequence: int) -> None:
        """Everything up to `sequence` must be on the disk."""
        self._written = sequence
        self._synced = sequence
        self._lock = threading.Lock()
        write_atomically(folder / NAME, self._content())
        self._file = (folder / NAME).open("r+b", buffering=0)

    def note_written(self, sequence: int) -> None:
        with self._lock:
            self._written = max(self._written, sequence)
            self._file.seek(0)
            self._file.write(self._content())

    def note_synced(self, sequence: int) -> None:
        """Blocks until the note is on the disk."""
        with self._lock:
            if sequence <= self._synced:
                return
            self._synced = sequence
        self.note_written(sequence)
        os.fsync(self._file)

    def close(self) -> None:
        self._file.close()

    def _content(self) -> bytes:
        return _with_checksum(_RECORD.pack(self._written, self._synced, _boot_id()))


def _with_checksum(record: bytes) -> bytes:
    return record + zlib.crc32(record).to_bytes(_CHECKSUM_BYTES)


@cache
def _boot_id() -> bytes:
    """Differs after every start of the machine."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_bytes().strip()
    except OSError:
        # Only Linux has one. Elsewhere, any other process may have run before a power cut.
        return os.urandom(18).hex().encode()
