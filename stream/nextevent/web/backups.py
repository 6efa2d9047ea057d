"""The newest backup in `--backup-folder`, for the dashboard and for Prometheus.

`nextevent backup` only reads what it copies, so a server never hears of it and has to look. It
reads no more of a file than its header: that a backup is whole shows only when it is restored.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from nextevent.state.backup import is_backup


class Backup(Struct):
    name: str
    time: float
    size: int


class Survey(Struct):
    newest: Backup | None = None
    problem: str | None = None


class BackupFolder:
    """A Prometheus collector too. Both methods block on the disk."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)

    def survey(self) -> Survey:
        try:
            paths = list(self._folder.iterdir())
        except OSError as error:
            return Survey(problem=f"--backup-folder cannot be read: {error.strerror}.")
        files = []
        for path in paths:
            with suppress(OSError):  # Old backups may be being deleted.
                if path.is_file():
                    files.append((path.stat(), path))
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
            name = path.name.encode(errors="replace").decode()
            try:
                if is_backup(path):
                    return Survey(Backup(name, status.st_mtime, status.st_size))
            except OSError as error:
                cure = "Make backups as the user that runs the server."
                return Survey(problem=f"{name} cannot be read: {error.strerror}. {cure}")
        return Survey()

    def collect(self) -> Iterator[Metric]:
        newest = self.survey().newest
        yield GaugeMetricFamily(
            "nextevent_last_backup_timestamp_seconds",
            "When the newest backup in --backup-folder was written. 0 if none can be read.",
            newest.time if newest else 0,
        )
