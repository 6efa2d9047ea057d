"""RocksDB's options: bounded memory, and files small enough to purge one subject cheaply.

Purging a key rewrites the top level, and at each level below it one file and those that it
overlaps. The sizes here bound each of those, so the cost grows only with the number of levels.
"""

import rocksdict

MB = 2**20

_LARGEST_WRITE_BUFFER = 16 * MB
_FILE_BYTES = 4 * MB
_TOP_LEVEL_BYTES = 32 * MB
# A file is cut short before it overlaps more than this of the level below.
_COMPACTION_BYTES = 48 * MB
_REWRITE_SECONDS = 3 * 24 * 3600

LATE_OPTIONS = {"periodic_compaction_seconds": str(_REWRITE_SECONDS)}
"""Those that rocksdict can set only on an open database."""


class StoreMemory:
    """One bounded block cache and write buffer budget, for every store of a process."""

    def __init__(self, size: int) -> None:
        self.write_buffer = min(max(size // 8, MB), _LARGEST_WRITE_BUFFER)
        self.cache = rocksdict.Cache(max(size // 2, MB))
        self.buffers = rocksdict.WriteBufferManager(max(size // 2, 2 * MB), False)


def store_options(memory: StoreMemory, has_witness: bool) -> rocksdict.Options:
    blocks = rocksdict.BlockBasedOptions()
    blocks.set_block_cache(memory.cache)
    blocks.set_cache_index_and_filter_blocks(True)
    blocks.set_pin_l0_filter_and_index_blocks_in_cache(True)
    blocks.set_bloom_filter(10, False)
    options = rocksdict.Options(raw_mode=True)
    options.create_if_missing(False)
    options.set_block_based_table_factory(blocks)
    options.set_write_buffer_manager(memory.buffers)
    options.set_write_buffer_size(memory.write_buffer)
    # LZ4 gives up quickly on values that do not compress, which are then stored as they are.
    options.set_compression_type(rocksdict.DBCompressionType.lz4())
    options.set_target_file_size_base(_FILE_BYTES)
    options.set_max_bytes_for_level_base(_TOP_LEVEL_BYTES)
    options.set_max_compaction_bytes(_COMPACTION_BYTES)
    # A power cut can garble any unsynced part of the log. With a witness, recovery may stop there,
    # since the witness says whether that is too early. Without one, only the end may be garbled.
    modes = rocksdict.DBRecoveryMode
    options.set_wal_recovery_mode(
        modes.point_in_time() if has_witness else modes.tolerate_corrupted_tail_records()
    )
    options.set_max_manifest_file_size(4 * MB)  # Every open reads it whole.
    options.set_keep_log_file_num(2)
    options.set_max_log_file_size(4 * MB)
    options.set_max_open_files(256)
    return options
