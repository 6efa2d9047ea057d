"""One RocksDB database of raw keys and values.

It knows nothing of what they mean: see `codec`. No error of rocksdict escapes. Damage is raised as
CorruptStateError and any other failure as StorageError, each with the path and a cure.
"""

import shutil
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakSet

import rocksdict

from nextevent.errors import CorruptStateError, StorageError
from nextevent.state.codec import Writes

MB = 2**20


class StoreMemory:
    """One bounded block cache and write buffer budget, for every store of a process."""

    def __init__(self, size: int) -> None:
        self.write_buffer = max(size // 8, MB)
        self.cache = rocksdict.Cache(max(size // 2, MB))
        self.buffers = rocksdict.WriteBufferManager(max(size // 2, 2 * MB), False)


class Store:
    """Every call blocks on the disk. A write is atomic.

    If `durable`, a write survives the end of the process, and after `sync` a power cut.
    """

    def __init__(
        self, path: Path, memory: StoreMemory, *, durable: bool = True, read_only: bool = False
    ) -> None:
        self._read_only = read_only
        self.path = path
        self._options = _options(memory)
        self._scans: WeakSet[Generator[tuple[bytes, bytes], None, None]] = WeakSet()
        self._write_options = rocksdict.WriteOptions()
        self._write_options.disable_wal = not durable  # type: ignore[method-assign, assignment]
        self._open()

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

    def scan(self, prefix: bytes = b"", start: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        """The keys that begin with `prefix`, in order from `start`, with their values."""
        self._scans.add(scan := self._scan(prefix, start))
        return scan

    def sync(self) -> None:
        """Make what has been written survive a power cut."""
        with self._explaining():
            self._db.flush_wal(True)

    def purge(self) -> None:
        """Rewrite every file, so that deleted and replaced values leave the disk."""
        options = rocksdict.CompactOptions()
        options.set_bottommost_level_compaction(rocksdict.BottommostLevelCompaction.force())
        with self._explaining():
            self._db.flush(True)
            self._db.compact_range(None, None, options)

    def close(self) -> None:
        """What has been written is in the log, so a failure to tidy up loses nothing."""
        for scan in list(self._scans):
            scan.close()
        with suppress(Exception):
            self._db.close()

    def wipe(self) -> None:
        """Delete everything, and go on as an empty store."""
        self.close()
        shutil.rmtree(self.path)
        self._open()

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

    def _open(self) -> None:
        with self._explaining():
            self.path.mkdir(parents=True, exist_ok=True)
            access = rocksdict.AccessType
            self._db = rocksdict.Rdict(
                str(self.path),
                self._options,
                column_families={"default": self._options},
                access_type=access.read_only() if self._read_only else access.read_write(),
            )

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # rocksdict raises nothing more specific.
            raise self._explained(error) from None

    def _explained(self, error: Exception) -> Exception:
        cause = " ".join(str(error).split())
        if "Corruption" in cause or "No such file" in cause:
            return CorruptStateError(f"{self.path} is damaged ({cause}). Restore it from a backup.")
        return StorageError(f"{self.path}: {cause}. Check the disk's free space and permissions.")


def _options(memory: StoreMemory) -> rocksdict.Options:
    blocks = rocksdict.BlockBasedOptions()
    blocks.set_block_cache(memory.cache)
    blocks.set_cache_index_and_filter_blocks(True)
    blocks.set_pin_l0_filter_and_index_blocks_in_cache(True)
    blocks.set_bloom_filter(10, False)
    options = rocksdict.Options(raw_mode=True)
    options.create_if_missing(True)
    options.set_block_based_table_factory(blocks)
    options.set_write_buffer_manager(memory.buffers)
    options.set_write_buffer_size(memory.write_buffer)
    options.set_compression_type(rocksdict.DBCompressionType.lz4())
    # Damage in the middle of the write-ahead log must be an error, not a quiet return to the past.
    options.set_wal_recovery_mode(rocksdict.DBRecoveryMode.tolerate_corrupted_tail_records())
    options.set_keep_log_file_num(2)
    options.set_max_log_file_size(4 * MB)
    options.set_max_open_files(256)
    return options
