"""Reads the record batches that a broker accepts and aiokafka cannot be trusted with.

aiokafka decompresses without limit, so batches are opened here: see `decompression`. And a broker
checks a record's lengths but not its text, so a header's name may be any bytes, at which aiokafka
fails. The rest of such a fetch is parsed here too, slowly. Every offset comes out once: as its
record or, if the batch cannot be taken apart, within one `UnreadBatch`, which a worker rejects.
Checksums and transactions are still aiokafka's to judge.

The layout is that of Kafka's protocol guide, under "Record Batch".
"""

import io
import struct
import zlib
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import cramjam
from aiokafka import TopicPartition, codec
from aiokafka.errors import CorruptRecordException
from aiokafka.record.memory_records import MemoryRecords

from nextevent.core.events import Reason, Refusal
from nextevent.runtime.kafka.client.decompression import BatchTooLargeError, allowance_for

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
_VERSION_AT = 16
_CODEC_AT = 22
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


class UnreadBatch(NamedTuple):
    """Stands in for all the records of a batch, at the last one's offset."""

    offset: int
    value: bytes
    refusal: Refusal
    timestamp: None = None
    key: None = None
    headers: tuple[()] = ()


class Batches:
    """Stands in for aiokafka's `MemoryRecords`. If `is_odd`, aiokafka has failed on this fetch."""

    def __init__(self, source: TopicPartition, fetched: bytes, is_odd: bool = False) -> None:
        self._source = source
        self._is_odd = is_odd
        self._batches = deque(_whole_batches(fetched))

    def has_next(self) -> bool:
        allowance = allowance_for(self._source)
        return (not allowance or allowance.has_room_for_next(self._source)) and bool(self._batches)

    def next_batch(self) -> Any:
        data = self._batches.popleft()
        if self._is_odd or _codec_of(data):
            return _Batch(self._source, data, self._is_odd)
        return MemoryRecords(data).next_batch()

    def skip_to(self, offset: int) -> None:
        """Leave out the batches that end before this offset."""
        while self._batches and MemoryRecords(self._batches[0]).next_batch().next_offset <= offset:
            self._batches.popleft()


class _Batch:
    """aiokafka's batch in everything but its records."""

    def __init__(self, source: TopicPartition, data: bytes, is_odd: bool) -> None:
        self._source = source
        self._data = data
        self._is_odd = is_odd
        self._batch: Any = MemoryRecords(data).next_batch()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __next__(self) -> Any:
        """How aiokafka reads the marker of a control batch."""
        return next(self._batch)

    def __iter__(self) -> Iterator[Any]:
        try:
            data = self._decompressed()
            if self._is_odd:
                return iter(list(_records(data, self.base_offset)))
            records: Iterator[Any] = iter(MemoryRecords(data).next_batch())
            return records
        except BatchTooLargeError as error:
            cure = "Send smaller records and batches, or raise --max-bundle-bytes."
            return self._unread("too-large", f"decompresses to more than {error} bytes", cure)
        except UNREADABLE:
            return self._unread("invalid-encoding", "cannot be read", "Check their producer.")

    def _decompressed(self) -> bytes:
        """The batch as it would be without compression, but for its checksum. If it is bounded."""
        data = self._data
        if not (codec_number := _codec_of(data)) or not (allowance := allowance_for(self._source)):
            return data
        records = allowance.decompress(self._source, codec_number, data[_HEADER.size :])
        header = bytearray(data[: _HEADER.size])
        header[_CODEC_AT] &= ~_CODEC_BITS
        _FRAME.pack_into(header, 0, self.base_offset, _HEADER.size - _FRAME.size + len(records))
        return b"".join((header, records))

    def _unread(self, reason: Reason, fault: str, cure: str) -> Iterator[UnreadBatch]:
        last = self.next_offset - 1
        note = f"Offsets {self.base_offset} to {last} are a batch that {fault}"
        refusal = Refusal(reason, f"{note}. {cure}", is_native=False)
        return iter([UnreadBatch(last, f"{note}: ".encode() + self._data, refusal)])


def _codec_of(batch: bytes) -> int:
    """0 also for the layouts from before Kafka 0.11, which are left to aiokafka."""
    is_current = len(batch) >= _HEADER.size and batch[_VERSION_AT] >= 2
    return batch[_CODEC_AT] & _CODEC_BITS if is_current else 0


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
