"""What the worker assumes of the private parts of aiokafka and Faust."""

import asyncio
import inspect

import faust
import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.consumer import fetcher
from aiokafka.record.memory_records import MemoryRecords
from faust.transport.drivers import aiokafka as driver

from nextevent.runtime.kafka import group, internals
from nextevent.runtime.kafka.topics import home_partition


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (group._App, faust.App),
        (group._Consumer, driver.Consumer),
        (group._ConsumerThread, driver.AIOKafkaConsumerThread),
        (internals._RawRecords, internals._RawRecords.__base__),
    ],
)
def test_every_override_still_overrides_something(ours, theirs):
    methods = {name: each for name, each in vars(ours).items() if inspect.isfunction(each)}
    assert methods
    for name, method in methods.items():
        original = getattr(theirs, name)
        assert len(inspect.signature(method).parameters) == len(
            inspect.signature(original).parameters
        )


def test_batches_hold_every_message_in_order_whatever_its_size():
    messages = [(b"%d" % n, b"." * size) for n, size in enumerate([10, 400, 400, 5000, 10, 0])]

    async def build():
        producer = AIOKafkaProducer(max_batch_size=1000)
        batches = list(internals.record_batches(producer, messages, 0))
        await internals.discard(producer)
        return batches

    batches = asyncio.run(build())
    decoded = [list(MemoryRecords(bytes(batch._build())).next_batch()) for batch in batches]
    assert [(r.key, r.value) for records in decoded for r in records] == messages
    assert [batch.record_count() for batch in batches] == list(map(len, decoded)) == [3, 1, 2]


def test_an_emptied_control_batch_is_no_abort_marker():
    internals.read_raw_records()
    records = fetcher.PartitionRecords(None, None, [], 0, None, None, False, 1)
    assert records._contains_abort_marker(iter(())) is False


def test_a_subjects_home_is_where_javas_partitioner_sends_it():
    # Kafka's own murmur2 gives -790332482 for "foobar" and 479470107 for "abc".
    assert home_partition("foobar", 1000) == (-790332482 & 0x7FFFFFFF) % 1000
    assert home_partition("abc", 1000) == 107
