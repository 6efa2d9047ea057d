"""A state folder: what it holds, in which format, and who is using it.

One process uses a folder at a time. A marker file names its format and its runtime, and a folder
that holds anything else is refused before a byte is written to it.
"""

import fcntl
from pathlib import Path
from typing import Literal

import msgspec

from nextevent.errors import StateError
from nextevent.state.codec import FORMAT

Runtime = Literal["embedded", "worker"]

MARKER = "nextevent.json"
_LOCK = "nextevent.lock"
# What a fresh volume, a file manager or an interrupted first start may leave.
_HARMLESS = {_LOCK, f"{MARKER}.new", "lost+found", ".DS_Store", ".gitkeep"}


class _Marker(msgspec.Struct):
    format: int
    runtime: str = ""


def require_state(path: Path) -> None:
    """For commands that only read, and so should not create a folder."""
    if not (path / MARKER).is_file():
        raise StateError(f"{path} holds no nextevent state. Check --state.")


class StateFolder:
    """Holds the folder's lock until `close`, or until the process ends however it ends.

    It never waits: a folder that is locked, foreign or of a newer format raises StateError.
    """

    def __init__(self, path: Path, runtime: Runtime) -> None:
        self.path = path
        try:
            path.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._check(runtime)
            self._lock = (path / _LOCK).open("ab")
            self._take_lock()
            if not (path / MARKER).exists():
                draft = path / f"{MARKER}.new"
                draft.write_bytes(msgspec.json.encode(_Marker(FORMAT, runtime)))
                draft.replace(path / MARKER)
        except OSError as error:
            raise StateError(
                f"{path}: {error.strerror}. Give --state a folder that can be written."
            ) from None

    def close(self) -> None:
        self._lock.close()

    def _take_lock(self) -> None:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise StateError(
                f"{self.path} is locked: another nextevent is using it. "
                "Stop that one, or give --state another folder."
            ) from None

    def _check(self, runtime: Runtime) -> None:
        names = {entry.name for entry in self.path.iterdir()} - _HARMLESS
        if not names:
            return
        try:
            marker = msgspec.json.decode((self.path / MARKER).read_bytes(), type=_Marker)
        except (FileNotFoundError, msgspec.DecodeError):
            raise StateError(
                f"{self.path} is not nextevent state: it holds {min(names)!r} and no readable "
                f"{MARKER}. Give --state a new or empty folder."
            ) from None
        if marker.format > FORMAT:
            raise StateError(
                f"{self.path} holds state of format {marker.format}, and this release reads up "
                f"to format {FORMAT}. Upgrade nextevent."
            )
        if marker.runtime != runtime:
            raise StateError(
                f"{self.path} holds {marker.runtime} state, not {runtime} state. "
                "Give --state another folder."
            )
