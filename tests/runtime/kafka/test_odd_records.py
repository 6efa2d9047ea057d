"""Records that a broker accepts, and that aiokafka alone cannot read."""

import base64
import json
import struct

import pytest
from aiokafka.consumer import fetcher
from aiokafka.errors import CorruptRecordException
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.util import calc_crc32c

from nextevent.runtime.kafka.client import internals
from tests.support.events import add

ODD_HEADERS = [(b"trace-\xe9", b"1"), ("empty", None), ("", b"\xff")]
ODD_HEADERS += [("nextevent-sent", None), ("nextevent-sent", b"2027-01-01")]
CODECS = "none", "gzip", "snappy", "lz4", "zstd"


def test_odd_records_are_handled_once_like_any_other(cluster, nextevent):
    (worker,) = cluster.start_ready("a", "--prior", "none")
    topic = f"{cluster.prefix}.events"
    oddities = [{}, {"headers": ODD_HEADERS}, {"key": b"\xff"}, {"headers": ODD_HEADERS}, {}]

    def send(producer, name, **options):
        for number, oddity in enumerate(oddities):
            event = add(f"{name}-{number}") | {"name": "compressible " * 20}
            producer.produce(topic, json.dumps(event), partition=0, **oddity, **options)
        assert producer.flush(60) == 0

    send(cluster.producer(), "untimed", timestamp=-1)
    cluster.await_handled(5, 60)
    for codec in CODECS:
        send(cluster.producer(**{"compression.type": codec, "linger.ms": 500}), codec)
    producer = cluster.producer(**{"transactional.id": cluster.prefix})
    producer.init_transactions(60)
    for end in (producer.abort_transaction, producer.commit_transaction):
        producer.begin_transaction()
        send(producer, end.__name__)
        end(60)
    cluster.await_handled(35, 60)
    assert [record["step"] for record in cluster.records("recommendations")] == [*range(1, 36)]

    # A batch of bad parts is one record, and costs a few copies of itself.
    batch = json.dumps({"batch": [{}] * 20_000}).encode()
    cluster.send([batch])
    cluster.await_handled(39, 60)
    rejected = cluster.records("rejected")
    assert sum(record.get("parts", 1) for record in rejected) == 20_000
    assert base64.b64decode(rejected[0]["original"]) == batch[:65_536]
    assert worker.stop() == 0

    producer = cluster.producer()
    for number, oddity in enumerate(oddities):
        producer.produce(f"{cluster.prefix}.accuracy", str(number), partition=0, **oddity)
    assert producer.flush(60) == 0
    shown = nextevent("tail", "accuracy", "--no-follow", "--json", *cluster.flags)
    assert shown[:2] == (0, "0\n1\n2\n3\n4\n")


def batch_at(offset, change=lambda data: data):
    """Three records, changed as a producer might have: before the checksum is taken."""
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 10**6)
    for number in range(3):
        builder.append(number, 7, None, b"%d" % (offset + number), [(f"name{number}", None)])
    data = bytearray(change(bytes(builder.build())))
    struct.pack_into(">qi", data, 0, offset, len(data) - 12)
    struct.pack_into(">I", data, 17, calc_crc32c(bytes(data[21:])))
    return bytes(data)


def fetch(data, offset=0):
    internals.patch_aiokafka()
    batches = fetcher.MemoryRecords(data)
    records = fetcher.PartitionRecords(None, batches, [], offset, None, None, True, 1)
    return list(records), records.next_fetch_offset


def odd_name(data):
    return data.replace(b"name1", b"nam\xe91")


@pytest.mark.parametrize("start", range(9))
def test_no_neighbour_is_lost_or_doubled_wherever_a_fetch_starts(start):
    batches = [batch_at(0), batch_at(3, odd_name), batch_at(6, odd_name), batch_at(9)[:-5]]
    # A broker starts with the whole batch that holds the offset.
    records, position = fetch(b"".join(batches[start // 3 :]), start)
    assert [(r.offset, r.value, r.timestamp) for r in records] == [
        (offset, b"%d" % offset, 7) for offset in range(start, 9)
    ]
    assert position == 9


def test_only_the_bad_bytes_of_a_headers_name_are_replaced():
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 10**6)
    builder.append(0, 7, b"\xe9", b"\xe9" * 200, [("größe", b"\xe9"), ("name1", None)])
    (record,), _ = fetch(batch_at(0, lambda _: odd_name(bytes(builder.build()))))
    assert (record.key, record.value) == (b"\xe9", b"\xe9" * 200)
    assert record.headers == [("größe", b"\xe9"), ("nam?1", None)]


@pytest.mark.parametrize("codec", range(1, 5))
def test_a_batch_that_cannot_be_taken_apart_becomes_one_record(codec):
    broken = batch_at(3, lambda data: data[:22] + bytes([codec]) + data[23:])
    records, position = fetch(batch_at(0) + broken + batch_at(6))
    assert ([record.offset for record in records], position) == ([0, 1, 2, 5, 6, 7, 8], 9)
    assert records[3].value.startswith(b"Offsets 3 to 5") and records[3].value.endswith(broken)


def test_a_wrong_checksum_is_still_an_error():
    with pytest.raises(CorruptRecordException, match="CRC"):
        fetch(batch_at(0, odd_name) + odd_name(batch_at(3)))
