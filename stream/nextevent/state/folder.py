"""A state folder: what it holds, in which format, and who is using it.

One process uses a folder at a time. A marker file names its format and its runtime, and a folder
that holds anything else is refused before a byte is written to it. So is one whose database
has vanished, and one that a restore has begun to fill and not finished.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec

from nextevent.errors import StateError, StorageError
from nextevent.state.codec import FORMAT
from nextevent.state.disk import sync_path, write_atomically
from nextevent.state.integrity import damage

Runtime = Literal["embedded", "worker"]

MARKER = "nextevent.json"
DATABASE = "subjects"
"""The folder of the embedded runtime's store."""
_DRAFT = f"{DATABASE}.partial"
_REPLACED = f"{DATABASE}.replaced"
_LOCK = "nextevent.lock"
# What a fresh volume, a file manager or an interrupted first start may leave, and the image's
# compiled kernels.
_HARMLESS = {".kernels", _LOCK, f"{MARKER}.new", "lost+found", ".DS_Store", ".gitkeep"}


class _Marker(msgspec.Struct, omit_defaults=True):
    format: int
    runtime: str = ""
    awaits_database: bool = False
    """Tells an interrupted first start or restore from a database that was deleted."""
    awaits_restore: bool = False
    """Keeps a server from starting empty where a restore has failed."""


def require_state(path: Path) -> None:
    """For commands that read the embedded runtime's folder. It takes no lock and writes nothing."""
    if not (path / MARKER).is_file():
        raise StateError(f"{path} holds no nextevent state. Check --state.")
    marker = _checked_marker(path, "embedded")
    if marker.awaits_database and not (marker.awaits_restore and (path / DATABASE).exists()):
        raise StateError(f"{path} holds no nextevent state yet. Check --state.")


class StateFolder:
    """Holds the folder's lock until `close`, or until the process ends however it ends.

    It never waits: a folder that is locked, foreign or of a newer format raises StateError.
    """

    def __init__(self, path: Path, runtime: Runtime, is_for_restore: bool = False) -> None:
        self.path = path
        try:
            path.mkdir(parents=True, exist_ok=True, mode=0o700)
            is_new = not {entry.name for entry in path.iterdir()} - _HARMLESS
            if not is_new:
                _checked_marker(path, runtime)
            self._take_lock()
            self._undo_interrupted_restore()
            if is_for_restore and not is_new:
                self._clear_refused_start(_checked_marker(path, runtime))
            if runtime == "embedded" and is_for_restore and not (path / DATABASE).exists():
                self._mark(_Marker(FORMAT, runtime, awaits_database=True, awaits_restore=True))
            elif not (path / MARKER).exists():
                self._mark(_Marker(FORMAT, runtime, awaits_database=runtime == "embedded"))
            elif _checked_marker(path, runtime).awaits_restore and not (path / DATABASE).exists():
                self.close()
                raise StateError(
                    f"The restore into {path} has not finished. Run it again, or to start with "
                    "nothing, give --state another folder."
                )
        except OSError as error:
            raise StateError(
                f"{path}: {error.strerror}. Give --state a folder that can be written."
            ) from None

    def note_database(self) -> None:
        """Call this once the database has opened, and before anything is written to it.

        From then on its absence is damage, and releases that know only older formats refuse it.
        """
        try:
            marker = msgspec.json.decode((self.path / MARKER).read_bytes(), type=_Marker)
            if marker.awaits_database or marker.format < FORMAT:
                sync_path(self.path)
                self._mark(_Marker(FORMAT, marker.runtime))
        except OSError as error:
            raise StorageError(
                f"{self.path}: {error.strerror}. Check the disk's free space and permissions."
            ) from None

    @contextmanager
    def new_database(self) -> Iterator[Path]:
        """A place for a database, which becomes the folder's if the block ends well."""
        database = self.path / DATABASE
        try:
            yield self.path / _DRAFT
            if database.exists():
                database.rename(self.path / _REPLACED)
            (self.path / _DRAFT).rename(database)
            sync_path(self.path)
            self.note_database()
        finally:
            self._undo_interrupted_restore()

    def close(self) -> None:
        self._lock.release()

    def _mark(self, marker: _Marker) -> None:
        write_atomically(self.path / MARKER, msgspec.json.encode(marker))

    def _clear_refused_start(self, marker: _Marker) -> None:
        """A first start that was refused leaves a database to which nothing was written."""
        if marker.awaits_database and not marker.awaits_restore:
            shutil.rmtree(self.path / DATABASE, ignore_errors=True)

    def _undo_interrupted_restore(self) -> None:
        """Leave the one database that is whole: the new if it got into place, and else the old."""
        if (self.path / _REPLACED).exists() and not (self.path / DATABASE).exists():
            (self.path / _REPLACED).rename(self.path / DATABASE)
        for name in (_DRAFT, _REPLACED):
            shutil.rmtree(self.path / name, ignore_errors=True)

    def _take_lock(self) -> None:
        import filelock  # Slow to import, and a replay without --state needs none.

        # On Unix this is flock, which the system releases however the process ends.
        self._lock = filelock.FileLock(self.path / _LOCK, blocking=False, thread_local=False)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise StateError(
                f"{self.path} is locked: another nextevent is using it. "
                "Stop that one, or give --state another folder."
            ) from None


def _checked_marker(path: Path, runtime: Runtime) -> _Marker:
    try:
        marker = msgspec.json.decode((path / MARKER).read_bytes(), type=_Marker)
    except (FileNotFoundError, msgspec.DecodeError):
        name = min({entry.name for entry in path.iterdir()} - _HARMLESS)
        raise StateError(
            f"{path} is not nextevent state: it holds {name!r} and no readable "
            f"{MARKER}. Give --state a new or empty folder."
        ) from None
    if marker.format > FORMAT:
        raise StateError(
            f"{path} holds state of format {marker.format}, and this release reads up "
            f"to format {FORMAT}. Upgrade nextevent."
        )
    if marker.runtime != runtime:
        raise StateError(
            f"{path} holds {marker.runtime} state, not {runtime} state. "
            "Give --state another folder."
        )
    expects_database = runtime == "embedded" and not marker.awaits_database
    is_present = any((path / name / "CURRENT").exists() for name in (DATABASE, _REPLACED))
    if expects_database and not is_present:
        raise damage(path, f"{DATABASE}/CURRENT is missing")
    return marker
