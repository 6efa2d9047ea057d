"""One RocksDB database of raw keys and values.

It knows nothing of what they mean: see `codec`. No error of rocksdict escapes. Damage is raised as
CorruptStateError and any other failure as StorageError, each with the path and a cure.
"""

import shutil
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from weakref import WeakSet

import rocksdict

from nextevent.errors import NexteventError, StorageError
from nextevent.state import witness
from nextevent.state.codec import Writes
from nextevent.state.disk import sync_path
from nextevent.state.integrity import damage, is_unused, open_verified
from nextevent.state.open_files import allow_open_files
from nextevent.state.tuning import LATE_OPTIONS, MB, StoreMemory, store_options

__all__ = ["MB", "Store", "StoreMemory"]

_SPARE_DESCRIPTORS = 1024


class Store:
    """Every call blocks on the disk. A write is atomic.

    Opening raises CorruptStateError, and changes no file, if writes have been lost.

    If `durable`, a write survives the end of the process, and after `sync` a power cut.

    Unless `witnessed`, writes cost a little less, and the loss of the latest ones can go unnoticed:
    the store then opens as it was at some earlier write. That suits a copy of a changelog.

    If `read_only`, it is a snapshot with every write that had returned before it was opened.
    Another process may go on writing.
    """

    def __init__(
        self,
        path: Path,
        memory: StoreMemory,
        *,
        durable: bool = True,
        read_only: bool = False,
        witnessed: bool = True,
    ) -> None:
        self.path = path
        self._memory = memory
        self._is_witnessed = durable and witnessed
        self._witness: witness.Witness | None = None
        self._scans: WeakSet[Generator[tuple[bytes, bytes], None, None]] = WeakSet()
        self._write_options = rocksdict.WriteOptions()
        self._write_options.disable_wal = not durable  # type: ignore[method-assign, assignment]
        with self._explaining():
            if read_only:
                self._open_snapshot()
            else:
                self._open_for_writing()

    def get(self, key: bytes) -> bytes | None:
        try:
            value: bytes | None = self._db.get(key)
        except Exception as error:
            raise self._explained(error) from None
        return value

    def write(self, writes: Writes) -> None:
        """Put all the values at once. A value of None deletes its key."""
        batch = rocksdict.WriteBatch(raw_mode=True)
        for key, value in writes.items():
            if value is None:
                batch.delete(key)
            else:
                batch.put(key, value)
        with self._explaining():
            self._db.write(batch, self._write_options)
            if self._witness:
                self._witness.note_written(self._db.latest_sequence_number())

    def scan(self, prefix: bytes = b"", start: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        """The keys that begin with `prefix`, in order from `start`, with their values."""
        self._scans.add(scan := self._scan(prefix, start))
        return scan

    def page(
        self, prefix: bytes, start: bytes | None, size: int
    ) -> tuple[list[tuple[bytes, bytes]], bytes | None]:
        """So many records of a `scan`, and the `start` of the next page.

        That is None after the last, and None starts at the first, so a sweep comes round again.
        """
        found = list(islice(self.scan(prefix, start or b""), size))
        return found, found[-1][0] + b"\0" if len(found) == size else None

    def has_any(self, prefix: bytes) -> bool:
        return next(self.scan(prefix), None) is not None

    def sync(self) -> None:
        """Make what has been written survive a power cut."""
        with self._explaining():
            # Read first: another thread may write while the log is being synced.
            sequence = self._db.latest_sequence_number()
            self._db.flush_wal(True)
            if self._witness:
                self._witness.note_synced(sequence)

    def flush(self) -> None:
        """Move what the write-ahead log holds into a table, and drop the log. Other threads run."""
        with self._explaining():
            self._db.flush(True)

    def rewrite(self, start: bytes, end: bytes) -> None:
        """Drop the deleted and replaced values in a range of keys from the tables.

        It covers what was written before the last `flush`. Other threads run.
        """
        options = rocksdict.CompactOptions()
        options.set_exclusive_manual_compaction(False)
        bottom = rocksdict.BottommostLevelCompaction.force_optimized()
        options.set_bottommost_level_compaction(bottom)
        with self._explaining():
            # compact_range reports no failure, but RocksDB counts them.
            failures = self._db.property_int_value("rocksdb.background-errors")
            self._db.compact_range(start, end, options)
            if self._db.property_int_value("rocksdb.background-errors") != failures:
                self.write({})  # Raises the cause, if it was grave enough to stop writes.
                raise OSError("its files could not be rewritten")

    def file_boundaries(self) -> list[bytes]:
        """Keys, in order, that cut the store into stretches of at most one file a level."""
        with self._explaining():
            tables = self._db.live_files()
        return sorted({table["start_key"] for table in tables})

    def close(self) -> None:
        """What has been written is in the log, so a failure to tidy up loses nothing."""
        for scan in list(self._scans):
            scan.close()
        if self._witness:
            with suppress(NexteventError):
                self.sync()
            self._witness.close()
            self._witness = None
        with suppress(Exception):
            self._db.close()

    def wipe(self) -> None:
        """Delete everything, and go on as an empty store."""
        self.close()
        with self._explaining():
            shutil.rmtree(self.path)
            self._open_for_writing()

    def _scan(self, prefix: bytes, start: bytes) -> Generator[tuple[bytes, bytes], None, None]:
        with self._explaining():
            cursor = self._db.iter()
            try:
                cursor.seek(max(prefix, start))
                while cursor.valid() and (key := cursor.key()).startswith(prefix):
                    yield key, cursor.value()
                    cursor.next()
                cursor.status()
            finally:
                del cursor  # One that a traceback kept alive would keep the database locked.

    def _options(self) -> rocksdict.Options:
        return store_options(self._memory, has_witness=(self.path / witness.NAME).exists())

    def _open_snapshot(self) -> None:
        def options() -> rocksdict.Options:
            # Every table is opened at once and held, so it can be read after a writer deletes it.
            holding = self._options()
            holding.set_max_open_files(-1)
            return holding

        allow_open_files(len(list(self.path.glob("*.sst"))) + _SPARE_DESCRIPTORS)
        self._db = open_verified(self.path, options).db

    def _open_for_writing(self) -> None:
        options = self._options()
        if is_unused(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            options.create_if_missing(True)
        else:
            verified = open_verified(self.path, self._options)
            verified.db.close()
            for log in reversed(verified.stranded_logs):
                log.unlink()
            # Recovery makes a table of the logs, which a power cut must not leave ahead of them.
            for log in self.path.glob("*.log"):
                sync_path(log)
        # RocksDB makes its files readable by all, and the state folder may have been made so too.
        with suppress(PermissionError):  # Another user's, or on a disk that has no modes.
            self.path.chmod(0o700)
        self._db = rocksdict.Rdict(str(self.path), options, {"default": options})
        try:
            self._db.set_options(LATE_OPTIONS)
            if self._is_witnessed:
                self._witness = witness.Witness(self.path, self._db.latest_sequence_number())
        except BaseException:
            self.close()
            raise

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # rocksdict raises nothing more specific.
            raise self._explained(error) from None

    def _explained(self, error: Exception) -> Exception:
        if isinstance(error, NexteventError):
            return error
        cause = " ".join(str(error).split())
        if "Corruption" in cause or "No such file" in cause:
            return damage(self.path, cause)
        return StorageError(f"{self.path}: {cause}. Check the disk's free space and permissions.")
