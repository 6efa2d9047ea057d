"""Records, and the batches that a broker accepts but aiokafka cannot be trusted with.

aiokafka parses every record, checks checksums and leaves out aborted transactions. But it has no
setting for two things, so each batch passes through here first:

- It decompresses without limit: see `decompression`.
- It stops for good at a header whose name is not UTF-8, which a broker does not check.

Every offset comes out once: as its record or, if the batch cannot be taken apart, within one
`UnreadBatch`, which a worker rejects. The layout is in Kafka's protocol guide, as "Record Batch".
"""

import struct
import zlib
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import cramjam
from aiokafka import TopicPartition
from aiokafka.errors import CorruptRecordException
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.record.util import decode_varint_py

from nextevent.core.events import Reason, Refusal
from nextevent.runtime.kafka.client.decompression import BatchTooLargeError, allowance_for

Headers = list[tuple[str, bytes]]
Message = tuple[bytes | None, bytes | None, Headers]
"""A key, a value and headers, to be sent. A value of None is a tombstone."""

# What decoding or decompressing a batch can raise.
_UNREADABLE = (
    CorruptRecordException,
    ValueError,
    IndexError,
    EOFError,
    OSError,
    struct.error,
    zlib.error,
    cramjam.DecompressionError,
)
# The base offset, and the length of what follows these two fields.
_FRAME = struct.Struct(">qi")
_VERSION_AT = 16
_CODEC_AT = 22
_CODEC_BITS = 0x7
_RECORDS_AT = 61


class Record(Protocol):
    """A fetched record. Its timestamp is in milliseconds since 1970, if it has one."""

    offset: int
    timestamp: int | None
    key: bytes | None
    value: bytes | None
    headers: Headers


class UnreadBatch(NamedTuple):
    """A `Record` that stands in for all those of a batch, at the last one's offset."""

    offset: int
    value: bytes
    refusal: Refusal
    timestamp: None = None
    key: None = None
    headers: tuple[()] = ()


class Batches:
    """What was fetched of one partition, in place of aiokafka's `MemoryRecords`."""

    def __init__(self, fetched: bytes) -> None:
        self.source: TopicPartition = None
        """Set before the first batch is taken."""
        self.size_in_bytes = fetched.__len__
        self._batches = deque(_whole_batches(fetched))

    def has_next(self) -> bool:
        allowance = allowance_for(self.source)
        return (not allowance or allowance.has_room_for_next(self.source)) and bool(self._batches)

    def next_batch(self) -> "_Batch":
        return _Batch(self.source, self._batches.popleft())


class _Batch:
    """aiokafka's batch in all but its records. Those of an aborted one are never asked for."""

    def __init__(self, source: TopicPartition, data: bytes) -> None:
        batch = MemoryRecords(data).next_batch()
        self.validate_crc = batch.validate_crc
        self.next_offset = batch.next_offset
        self.producer_id = batch.producer_id
        self.is_control_batch = batch.is_control_batch
        # The layouts from before Kafka 0.11 have no producers, no headers and no bound.
        is_current = data[_VERSION_AT] >= 2
        self.is_transactional = is_current and batch.is_transactional
        self.base_offset, _ = _FRAME.unpack_from(data)
        self._codec = data[_CODEC_AT] & _CODEC_BITS if is_current else 0
        self._source = source
        self._data = data

    def __iter__(self) -> Iterator[Record | UnreadBatch]:
        try:
            data = self._decompressed()
            try:
                yield from MemoryRecords(data).next_batch()
            except UnicodeDecodeError:
                # aiokafka passes over the offsets that it has had, so none comes twice.
                yield from MemoryRecords(_with_readable_headers(data)).next_batch()
        except BatchTooLargeError as error:
            cure = "Send smaller records and batches, or raise --max-bundle-bytes."
            yield self._unread("too-large", f"decompresses to more than {error} bytes", cure)
        except _UNREADABLE:
            yield self._unread("invalid-encoding", "cannot be read", "Check their producer.")

    def _decompressed(self) -> bytes:
        """The batch as it would be without compression, but for its checksum. If it is bounded."""
        if not self._codec or not (allowance := allowance_for(self._source)):
            return self._data
        records = allowance.decompress(self._source, self._codec, self._data[_RECORDS_AT:])
        header = bytearray(self._data[:_RECORDS_AT])
        header[_CODEC_AT] &= ~_CODEC_BITS
        _FRAME.pack_into(header, 0, self.base_offset, _RECORDS_AT - _FRAME.size + len(records))
        return b"".join((header, records))

    def _unread(self, reason: Reason, fault: str, cure: str) -> UnreadBatch:
        last = self.next_offset - 1
        note = f"Offsets {self.base_offset} to {last} are a batch that {fault}"
        refusal = Refusal(reason, f"{note}. {cure}", is_native=False)
        return UnreadBatch(last, f"{note}: ".encode() + self._data, refusal)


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


def _with_readable_headers(batch: bytes) -> bytes:
    """An uncompressed batch, with "?" for each byte of a header's name that is not UTF-8."""
    data = bytearray(batch)
    at = _RECORDS_AT

    def number() -> int:
        nonlocal at
        value, at = decode_varint_py(data, at)
        return int(value)

    def field() -> slice:
        """Bytes that follow their length. A negative length is null."""
        nonlocal at
        length = max(0, number())
        at += length
        return slice(at - length, at)

    while at < len(data):
        # A record's length, its attributes (a zero), its time, its offset, its key and its value.
        for skip in (number, number, number, number, field, field):
            skip()
        for _ in range(number()):
            name = field()
            data[name] = data[name].decode(errors="surrogateescape").encode(errors="replace")
            field()
    return bytes(data)
