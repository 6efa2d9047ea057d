"""What a producer's batches decompress to is bounded, for each batch and for each fetch."""

import json
import struct
from pathlib import Path

import cramjam
import pytest
from aiokafka import TopicPartition, codec
from aiokafka.consumer import fetcher
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.util import calc_crc32c
from confluent_kafka.admin import AdminClient, NewTopic

from nextevent.runtime.kafka.client import internals
from tests.support.commands import eventually
from tests.support.events import add

MB = 10**6
# By name: Kafka's number for it, and a compressor.
CODECS = {
    "gzip": (1, codec.gzip_encode),
    "snappy, as Java writes it": (2, codec.snappy_encode),
    "snappy, as librdkafka does": (2, cramjam.snappy.compress_raw),
    "lz4": (3, codec.lz4_encode),
    "zstd": (4, codec.zstd_encode),
}


def batch_at(offset, values, codec_name="zstd", header="name"):
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 2**30)
    for number, value in enumerate(values):
        builder.append(number, 7, None, value, [(header, None)])
    plain = bytes(builder.build()).replace(b"odd!", b"odd\xe9")
    number, compress = CODECS[codec_name]
    data = bytearray(plain[:61] + bytes(compress(plain[61:])))
    data[22] |= number
    struct.pack_into(">qi", data, 0, offset, len(data) - 12)
    struct.pack_into(">I", data, 17, calc_crc32c(bytes(data[21:])))
    return bytes(data)


def fetched(data, offset=0, topic="events", partition=0):
    internals.patch_aiokafka()
    source = TopicPartition(topic, partition)
    batches = fetcher.MemoryRecords(data)
    return fetcher.PartitionRecords(source, batches, [], offset, None, None, True, 1)


@pytest.fixture
def allowance():
    from nextevent.runtime.kafka.client.decompression import Allowance

    made = Allowance(["events"])
    made.most_bytes = MB
    return made


@pytest.mark.parametrize("header", ["name", "odd!"])
@pytest.mark.parametrize("name", CODECS)
def test_a_batch_past_the_limit_is_refused_and_its_neighbours_are_read(allowance, name, header):
    values = [[b"a", b"b" * 100_000], [bytes(MB), b"c"], [b"d"]]
    batches = [batch_at(2 * n, each, name, header) for n, each in enumerate(values)]
    records, position = [], 0
    for _ in range(2):
        with allowance.fetching():
            records += (some := fetched(b"".join(batches[position // 2 :]), position))
        position = some.next_fetch_offset
    assert [each.offset for each in records] == [0, 1, 3, 4]
    refused = records.pop(2).refusal
    assert (refused.reason, refused.detail[:14]) == ("too-large", "Offsets 2 to 3")
    assert [each.value for each in records] == [*values[0], *values[2]]


def test_a_fetch_stops_at_the_limit_over_all_its_partitions(allowance):
    data = b"".join(batch_at(offset, [bytes(400_000)]) for offset in range(2))
    with allowance.fetching():
        taken = [len(list(fetched(data, partition=number))) for number in range(4)]
    assert taken == [2, 1, 0, 0]


def test_batches_that_are_half_read_count_until_they_are_finished(allowance):
    data = batch_at(0, [bytes(300_000)] * 2)
    with allowance.fetching():
        begun = [iter(fetched(data, partition=number)) for number in range(2)]
        assert [next(each).offset for each in begun] == [0, 0]
    with allowance.fetching():
        assert list(fetched(data, partition=2)) == []
        assert [len(list(each)) for each in begun] == [1, 1]
    with allowance.fetching():
        assert len(list(fetched(data, partition=2))) == 2


def test_the_workers_own_topics_are_not_bounded(allowance):
    with allowance.fetching():
        (record,) = fetched(batch_at(0, [bytes(2 * MB)]), topic="changelog")
    assert len(record.value) == 2 * MB


def test_a_worker_rejects_huge_records_in_little_memory_and_goes_on(cluster, nextevent):
    producer = cluster.producer(**{"compression.type": "zstd", "message.max.bytes": 10**9})
    topic = f"{cluster.prefix}.events"
    admin = AdminClient({"bootstrap.servers": cluster.broker.address})
    admin.create_topics([NewTopic(topic, 4)])[topic].result()
    # The second kind is within a batch's limit, so only that of a fetch keeps them apart.
    for number, size in enumerate([100 * MB] * 4 + [60 * MB] * 8):
        producer.produce(topic, b"x" * size, partition=number % 4)
        assert producer.flush(60) == 0
    for number in range(4):
        producer.produce(topic, json.dumps(add(f"tea-{number}")), partition=number)
    assert producer.flush(60) == 0

    worker = cluster.start("a", "--prior", "none")
    eventually(worker.is_ready)
    cluster.await_handled(16, 60)
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    assert int(status.partition("VmHWM:")[2].split()[0]) * 1024 < 800 * MB
    assert [each["reason"] for each in cluster.records("rejected")] == ["too-large"] * 12
    assert len(cluster.records("recommendations")) == 4
    counts = nextevent.json("inspect", *cluster.flags, "--limit", 5)["counts"]
    assert (counts["events"], counts["rejected"]) == (4, 1)
