"""The least that a worker on aiokafka can cost: an 850-byte record for each event, in transactions.

Takes BROKER PREFIX, reads PREFIX.events and writes PREFIX.recommendations. Each partition has a
transactional producer of its own. Like a worker, it sends no group offsets to a transaction,
which would cost two more round trips. Unlike one, it keeps no position anywhere else.
"""

import asyncio
import sys
import time

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.producer import sender

RECORD_BYTES = 850
"""About the size of a list of five items with their rules."""
COMMIT_SECONDS = 0.02
"""The least time between commits, as a worker has by default."""

# A transaction that begins while the last is finishing must retry. A worker waits no longer.
sender.BACKOFF_OVERRIDE = 0.004


async def echo(
    producer: AIOKafkaProducer, source: TopicPartition, records: list[ConsumerRecord], prefix: str
) -> None:
    topic = f"{prefix}.recommendations"
    async with producer.transaction():
        # Whole batches, because `send` would cost a future for each record.
        batch = producer.create_batch()
        for record in records:
            value = record.value.ljust(RECORD_BYTES)
            while batch.append(key=record.key, value=value, timestamp=None) is None:
                await producer.send_batch(batch, topic, partition=source.partition)
                batch = producer.create_batch()
        await producer.send_batch(batch, topic, partition=source.partition)


async def main(broker: str, prefix: str) -> None:
    topic = f"{prefix}.events"
    consumer = AIOKafkaConsumer(
        topic,
        bootstrap_servers=broker,
        group_id=prefix,
        fetch_max_wait_ms=100,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        isolation_level="read_committed",
    )
    await consumer.start()
    producers = {}
    for number in consumer.partitions_for_topic(topic):
        producers[number] = AIOKafkaProducer(
            bootstrap_servers=broker,
            transactional_id=f"{prefix}-{number}",
            compression_type="snappy",
            max_batch_size=2**19,
        )
        await producers[number].start()
    while True:
        fetched = await consumer.getmany(timeout_ms=1000)
        started = time.monotonic()
        await asyncio.gather(
            *(
                echo(producers[source.partition], source, records, prefix)
                for source, records in fetched.items()
            )
        )
        await asyncio.sleep(started + COMMIT_SECONDS - time.monotonic())


asyncio.run(main(broker=sys.argv[1], prefix=sys.argv[2]))
