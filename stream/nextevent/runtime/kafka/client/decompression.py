"""Bounds what the batches of other people's producers may decompress to.

A broker limits a batch's compressed size, and 3 KB of zstd can hold 100 MB. So within
`Allowance.fetching`, no batch grows past a limit, and once that much is in memory no further batch
is opened: the next fetch brings those again. The topics that only workers write are not bounded.
"""

import mmap
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property

import cramjam
from aiokafka import TopicPartition

from nextevent.settings import RecordSettings

# For a record's key, headers and framing.
_SPARE_BYTES = 2**20
_SNAPPY = 2
_FRAMED_CODECS = {1: cramjam.gzip, 3: cramjam.lz4, 4: cramjam.zstd}
# Java's producer writes this, two version numbers, and then blocks that each follow their length.
_SNAPPY_BLOCKS = b"\x82SNAPPY\0"
_FIRST_SNAPPY_BLOCK = 16


class BatchTooLargeError(ValueError):
    pass


class Allowance:
    """One consumer's. A batch may be as large as the largest record that `records` allow."""

    def __init__(self, topics: Collection[str], records: RecordSettings | None = None) -> None:
        limits = RecordSettings(), records or RecordSettings()
        largest = max(max(each.max_bundle_bytes, each.max_event_bytes) for each in limits)
        self.topics = topics
        self.most_bytes = largest + _SPARE_BYTES
        self._being_read: dict[TopicPartition, int] = {}
        """The size of each partition's open batch, which may take many fetches to read."""
        self._finished_bytes = 0

    @contextmanager
    def fetching(self) -> Iterator[None]:
        """Bounds what this task takes from its consumer meanwhile, all calls together."""
        self._finished_bytes = 0
        token = _CURRENT.set(self)
        try:
            yield
        finally:
            _CURRENT.reset(token)

    def forget_open_batches(self) -> None:
        """Call this after a seek, which drops them unfinished."""
        self._being_read.clear()

    def has_room_for_next(self, source: TopicPartition) -> bool:
        """To be asked when the partition's last batch has been read to its end."""
        self._finished_bytes += self._being_read.pop(source, 0)
        return self._finished_bytes + sum(self._being_read.values()) < self.most_bytes

    def decompress(self, source: TopicPartition, codec: int, data: bytes) -> memoryview:
        """Valid until the next call. Raises BatchTooLargeError, or another ValueError."""
        try:
            if codec == _SNAPPY:
                size = self._decompress_snappy(data)
            else:
                size = _FRAMED_CODECS[codec].decompress_into(data, self._buffer)
        except (cramjam.DecompressionError, KeyError) as error:
            # cramjam has one class for all its errors.
            if "whole buffer" not in str(error):
                raise ValueError("The batch is damaged.") from None
            size = self.most_bytes + 1
        # The time that a refused batch took is spent too.
        self._being_read[source] = min(size, self.most_bytes)
        if size > self.most_bytes:
            raise BatchTooLargeError(self.most_bytes)
        return self._buffer[:size]

    def _decompress_snappy(self, data: bytes) -> int:
        """Returns the size. Each block begins with its own, so one too large is not touched."""
        size = 0
        for block in _snappy_blocks(data):
            start, size = size, size + cramjam.snappy.decompress_raw_len(block)
            if size > self.most_bytes:
                break
            cramjam.snappy.decompress_raw_into(block, self._buffer[start:size])
        return size

    @cached_property
    def _buffer(self) -> memoryview:
        """Only the pages that get written take memory."""
        return memoryview(mmap.mmap(-1, self.most_bytes))


_CURRENT: ContextVar[Allowance | None] = ContextVar("allowance", default=None)


def allowance_for(source: TopicPartition) -> Allowance | None:
    allowance = _CURRENT.get()
    return allowance if allowance and source.topic in allowance.topics else None


def _snappy_blocks(data: bytes) -> Iterator[bytes]:
    if not data.startswith(_SNAPPY_BLOCKS):
        yield data
        return
    end = _FIRST_SNAPPY_BLOCK
    while end < len(data):
        start = end + 4
        end = start + int.from_bytes(data[end:start])
        yield data[start:end]
