"""Counts what a contender writes to its changelog.

The count is the bytes of the keys and values of committed records, as a consumer gets them: before
Kafka's compression and compaction, and without headers, framing or transaction markers.
"""

from contextlib import closing

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from benchmarks.streaming.load import committed_reader
from tests.support.cluster import Cluster


def ends(cluster: Cluster) -> list[TopicPartition]:
    """Where each partition of the changelog ends now. Empty for a contender that has none."""
    found = []
    with closing(committed_reader(cluster, {})) as consumer:
        for name, topic in consumer.list_topics().topics.items():
            # Each library names it in its own way, but always with these two words.
            if cluster.prefix in name and "changelog" in name:
                for number in topic.partitions:
                    _, end = consumer.get_watermark_offsets(TopicPartition(name, number))
                    found.append(TopicPartition(name, number, end))
    return found


def bytes_since(cluster: Cluster, starts: list[TopicPartition]) -> int:
    total = 0
    unfinished = {(start.topic, start.partition) for start in starts}
    with closing(committed_reader(cluster, {"enable.partition.eof": True})) as consumer:
        consumer.assign(starts)
        while unfinished:
            for record in consumer.consume(10_000, 0.1):
                if not record.error():
                    total += len(record.key() or b"") + len(record.value() or b"")
                elif record.error().code() == KafkaError._PARTITION_EOF:
                    unfinished.discard((record.topic(), record.partition()))
                else:
                    raise KafkaException(record.error())
    return total
