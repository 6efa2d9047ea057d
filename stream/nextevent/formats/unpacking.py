"""The limit on what one file may unpack to, however its archives are nested.

What is only streamed, such as JSON Lines in gzip, takes no room and is not limited. What is copied
to disk is counted as it is read, so the reading stops at the limit whatever a header declares.
"""

import io
from typing import Any, Protocol

from nextevent.errors import InputError

_DEFAULT_MB = 1_000
# Real exports shrink 3 to 30 times, and a file made to fill a disk 1,000 times or more.
_ORDINARY_RATIO = 100


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Allowance:
    """Shared by everything inside one file. Its methods raise `InputError` past the limit."""

    def __init__(self, name: str, max_mb: int | None) -> None:
        self._name = name
        self._max_mb = max_mb
        self._declared = 0
        self._unpacked = 0
        self.packed = 0
        """The bytes of the file itself that have been read, since a pipe has no size."""

    def declare(self, size: int) -> None:
        """Count a zip's members, unread. No member is ever read past the size that it declares."""
        self._declared += size
        limit = self._max_mb or _DEFAULT_MB
        if self._declared > limit * 2**20:
            raise InputError(
                f"{self._name} expands to {self._declared / 2**20:,.0f} MB, past the limit of "
                f"{limit:,}. If you trust it, raise --max-unzipped-mb."
            )

    def spend(self, size: int) -> None:
        """Count bytes whose number shows only as they are unpacked."""
        self._unpacked += size
        limit = self._max_mb or max(_DEFAULT_MB, _ORDINARY_RATIO * self.packed // 2**20)
        if self._unpacked > limit * 2**20:
            raise InputError(
                f"{self._name} expands past the limit of {limit:,} MB. "
                "If you trust it, raise --max-unzipped-mb."
            )


class PackedStream:
    """The file itself, as gzip reads it."""

    def __init__(self, stream: Readable, allowance: Allowance) -> None:
        self._stream = stream
        self._allowance = allowance

    def read(self, size: int, /) -> bytes:
        data = self._stream.read(size)
        self._allowance.packed += len(data)
        return data


class UnpackedStream(io.RawIOBase):
    """What comes out of gzip. Once `is_limited` is set, all of it is spent from the allowance."""

    def __init__(self, stream: Readable, allowance: Allowance, is_limited: bool) -> None:
        self._stream = stream
        self._allowance = allowance
        self._unspent = 0
        self.is_limited = is_limited

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        data = self._stream.read(len(buffer))
        self._unspent += len(data)
        if self.is_limited:
            self._allowance.spend(self._unspent)
            self._unspent = 0
        buffer[: len(data)] = data
        return len(data)
