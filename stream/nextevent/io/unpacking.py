"""The limit on what one file may unpack to, however its archives are nested.

What is only streamed, such as JSON Lines in gzip, takes no room and is not limited. What is copied
to disk is counted as it is read, so the reading stops at the limit whatever a header declares.
"""

import io
from collections.abc import Callable
from typing import Any

from nextevent.errors import InputError

_DEFAULT_MB = 1_000
# Real exports shrink 3 to 30 times, and a file made to fill a disk 1,000 times or more.
_ORDINARY_RATIO = 100


class Allowance:
    """Shared by everything inside one file. Its methods raise `InputError` past the limit."""

    def __init__(self, name: str, max_mb: int | None) -> None:
        self._name = name
        self._max_mb = max_mb
        self._declared = 0
        self._unpacked = 0
        self.packed = 0
        """The bytes of the file itself that have been read, since a pipe has no size."""

    def earn(self, size: int) -> None:
        self.packed += size

    def declare(self, size: int) -> None:
        """Count a zip's members, unread. No member is ever read past the size that it declares."""
        self._declared += size
        self._check(self._declared, self._max_mb or _DEFAULT_MB)

    def spend(self, size: int) -> None:
        """Count bytes whose number shows only as they are unpacked."""
        self._unpacked += size
        earned = _ORDINARY_RATIO * self.packed // 2**20
        self._check(self._unpacked, self._max_mb or max(_DEFAULT_MB, earned))

    def _check(self, size: int, limit: int) -> None:
        if size > limit * 2**20:
            raise InputError(
                f"{self._name} expands to {size / 2**20:,.0f} MB or more, past the limit of "
                f"{limit:,}. If you trust it, raise --max-unzipped-mb."
            )


class CountedStream(io.RawIOBase):
    """Once `is_counted` is set, it gives `count` the size of all that has been read."""

    def __init__(self, stream: io.BufferedIOBase, count: Callable[[int], None]) -> None:
        self._stream = stream
        self._count = count
        self._uncounted = 0
        self.is_counted = True

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        self._uncounted += (size := self._stream.readinto(buffer))
        if self.is_counted:
            self._count(self._uncounted)
            self._uncounted = 0
        return size
