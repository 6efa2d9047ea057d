"""Reads the record batches that a broker accepts and aiokafka cannot iterate.

A broker checks a record's lengths but not its text, so a header's name may be any bytes. This
reader is slow, and is used only for the rest of a fetch in which aiokafka has failed. Every offset
comes out once: as its record or, if the batch cannot be taken apart, within one stand-in record,
which a worker rejects. Checksums and transactions are still aiokafka's to judge.

The layout is that of Kafka's protocol guide, under "Record Batch".
"""

import io
import struct
import zlib
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import cramjam
from aiokafka import codec
from aiokafka.errors import CorruptRecordException
from aiokafka.record.memory_records import MemoryRecords

UNREADABLE = (
    CorruptRecordException,
    ValueError,
    EOFError,
    OSError,
    struct.error,
    zlib.error,
    cramjam.DecompressionError,
)
"""What decoding or decompressing a batch can raise."""

# The base offset, and the length of what follows these two fields.
_FRAME = struct.Struct(">qi")
# The attributes, the first and the latest timestamp, and the number of records.
_HEADER = struct.Struct(">21xh4xqq14xi")
_CODEC_BITS = 0x7
_HAS_APPEND_TIME = 0x8
_NO_TIME = -1
_DECOMPRESS = {
    0: bytes,
    1: codec.gzip_decode,
    2: codec.snappy_decode,
    3: codec.lz4_decode,
    4: codec.zstd_decode,
}


class _Record(NamedTuple):
    offset: int
    timestamp: int | None
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]


class TolerantBatches:
    """Stands in for aiokafka's `MemoryRecords`: the batches of a fetch that reach `offset`."""

    def __init__(self, fetched: bytes, offset: int) -> None:
        batches = map(_TolerantBatch, _whole_batches(fetched))
        self._batches = deque(batch for batch in batches if batch.next_offset > offset)

    def has_next(self) -> bool:
        return bool(self._batches)

    def next_batch(self) -> "_TolerantBatch":
        return self._batches.popleft()


class _TolerantBatch:
    """aiokafka's batch in everything but its records."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._batch: Any = MemoryRecords(data).next_batch()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __next__(self) -> Any:
        """How aiokafka reads the marker of a control batch."""
        return next(self._batch)

    def __iter__(self) -> Iterator[_Record]:
        try:
            return iter(list(_records(self._data, self.base_offset)))
        except UNREADABLE:
            last = self.next_offset - 1
            note = f"Offsets {self.base_offset} to {last} are a batch that cannot be read: "
            return iter([_Record(last, None, None, note.encode() + self._data, [])])


def _whole_batches(fetched: bytes) -> Iterator[bytes]:
    """A fetch may end in part of a batch, which the next fetch brings whole."""
    start = 0
    while start + _FRAME.size <= len(fetched):
        _, length = _FRAME.unpack_from(fetched, start)
        end = start + _FRAME.size + length
        if length <= 0 or end > len(fetched):
            return
        yield fetched[start:end]
        start = end


def _records(batch: bytes, base_offset: int) -> Iterator[_Record]:
    attributes, first_time, latest_time, count = _HEADER.unpack_from(batch)
    if not (decompress := _DECOMPRESS.get(attributes & _CODEC_BITS)):
        raise ValueError("The codec is unknown.")
    records = io.BytesIO(decompress(batch[_HEADER.size :]))
    for _ in range(count):
        record = io.BytesIO(_sized(records) or b"")
        record.read(1)  # Its attributes, of which none is defined.
        time = first_time + _varint(record)
        offset = base_offset + _varint(record)
        key = _sized(record)
        value = _sized(record)
        headers = []
        for _ in range(_varint(record)):
            name = (_sized(record) or b"").decode(errors="replace")
            headers.append((name, _sized(record)))
        timestamp = latest_time if attributes & _HAS_APPEND_TIME else time
        yield _Record(offset, None if timestamp == _NO_TIME else timestamp, key, value, headers)


def _sized(stream: io.BytesIO) -> bytes | None:
    """Bytes that follow their length. A negative length is null."""
    if (length := _varint(stream)) < 0:
        return None
    if len(data := stream.read(length)) < length:
        raise EOFError
    return data


def _varint(stream: io.BytesIO) -> int:
    """Seven bits a byte, lowest first, with the sign in the lowest bit of all."""
    number = 0
    for shift in range(0, 64, 7):
        if not (byte := stream.read(1)):
            raise EOFError
        number |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80 and number < 2**64:
            return (number >> 1) ^ -(number & 1)
    raise ValueError("A number has more than 64 bits.")
