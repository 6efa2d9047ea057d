"""Real worker processes on a real broker, watched through librdkafka, which they do not use."""

import json
import signal
import subprocess
import time
import uuid
from collections import defaultdict

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition

from deploy.kafka.broker import free_port
from tests.support.commands import NEXTEVENT, eventually
from tests.support.http import request

# A read is a new consumer, which costs the broker more than a worker's batch does.
_SECONDS_BETWEEN_READS = 0.25


class WorkerProcess:
    def __init__(self, command, state, environment=None, port=None, launch=subprocess.Popen):
        self.state, self.port = state, port or free_port()
        self.log = state.with_suffix(".log")
        arguments = [*command, "--state", state, "--port", self.port]
        with self.log.open("ab") as log:
            self.process = launch(list(map(str, arguments)), stderr=log, env=environment)

    def get(self, path):
        return request(self.port, path)

    def is_ready(self):
        status = self.process.poll()
        assert status is None, f"It ended with {status}: {self.log.read_text()[-3000:]}"
        return self.get("/readyz")[0] == 200

    def metric(self, name):
        """The values of a metric, by their labels."""
        samples = [line.rpartition(" ") for line in self.get("/metrics")[1].splitlines()]
        return {
            series[len(name) :]: float(value)
            for series, _, value in samples
            if series.partition("{")[0] == name
        }

    def partitions(self):
        return {int(labels.split('"')[1]) for labels in self.metric("nextevent_events_total")}

    def logged(self, message):
        lines = [json.loads(each) for each in self.log.read_text().splitlines() if each[:1] == "{"]
        return [line for line in lines if line["message"].startswith(message)]

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)


class Cluster:
    """One pipeline, under a prefix of its own. `launch=fork` makes its workers start sooner."""

    def __init__(self, broker, folder, partitions=4, prefix=None, launch=subprocess.Popen):
        self.launch = launch
        self.broker, self.folder, self.partitions = broker, folder, partitions
        self.prefix = prefix or f"test-{uuid.uuid4().hex[:8]}"
        self.flags = [
            "--broker",
            broker.address,
            "--prefix",
            self.prefix,
            "--partitions",
            partitions,
        ]
        self.workers = []
        self._client = {"bootstrap.servers": broker.address, "log_level": 0}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.stop(signal.SIGKILL)

    def start(self, name, *flags, program=NEXTEVENT, **options):
        command = [*program, "worker", *self.flags, *flags]
        options.setdefault("launch", self.launch)
        self.workers.append(WorkerProcess(command, self.folder / name, **options))
        return self.workers[-1]

    def start_ready(self, names, *flags):
        """Start workers, and wait until they share all the partitions."""
        started = [self.start(name, *flags) for name in names]
        eventually(
            lambda: (
                all(worker.is_ready() and worker.partitions() for worker in started)
                and sum(len(worker.partitions()) for worker in started) == self.partitions
            )
        )
        return started

    def producer(self, **options):
        chosen = {"partitioner": "murmur2", "enable.idempotence": True, "message.max.bytes": 10**7}
        return Producer(self._client | chosen | options)

    def send(self, events, topic="events", key=None, **options):
        """Send dictionaries as JSON, and anything else as it is."""
        producer, failures = self.producer(**options), []
        for event in events:
            is_event = isinstance(event, dict)
            producer.produce(
                f"{self.prefix}.{topic}",
                json.dumps(event) if is_event else event,
                key=event["subject"] if is_event else key,
                on_delivery=lambda error, _: error and failures.append(error),
            )
        assert (producer.flush(120), failures) == (0, [])

    def read(self, topic, isolation="read_committed"):
        """Every record that the topic holds now."""
        name, options = f"{self.prefix}.{topic}", {"isolation.level": isolation}
        options |= {"group.id": "unused", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer(self._client | options | {"fetch.wait.max.ms": 10})
        waiting = set(consumer.list_topics(name, 60).topics[name].partitions)
        assert waiting, f"There is no topic {name}."
        consumer.assign([TopicPartition(name, number, OFFSET_BEGINNING) for number in waiting])
        records = []
        while waiting:
            for message in consumer.consume(10_000, 0.05):
                if not message.error():
                    records.append(message)
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    waiting.discard(message.partition())
        consumer.close()
        return records

    def end_offset_sum(self, topic):
        name = f"{self.prefix}.{topic}"
        consumer = Consumer(self._client | {"group.id": "unused"})
        partitions = consumer.list_topics(name, 60).topics[name].partitions
        ends = [consumer.get_watermark_offsets(TopicPartition(name, n), 60)[1] for n in partitions]
        consumer.close()
        return sum(ends)

    def records(self, topic):
        return [json.loads(message.value()) for message in self.read(topic)]

    def latest(self, topic):
        """What compaction would leave: the last value by partition and key."""
        values = {(m.partition(), m.key()): m.value() for m in self.read(topic)}
        return {place: value for place, value in values.items() if value is not None}

    def totals(self):
        return [json.loads(value) for value in self.latest("totals").values()]

    def handled(self):
        return sum(totals["events"] + totals["rejected"] for totals in self.totals())

    def await_idle(self, count):
        """Until `count` events are handled, and totals and rows have stopped changing."""
        eventually(lambda: self.handled() >= count, 300, _SECONDS_BETWEEN_READS)
        seen = None
        while seen != (seen := self.end_offset_sum("totals") + self.end_offset_sum("rows")):
            time.sleep(1.5)

    def stop_together(self, workers):
        for worker in workers:
            worker.process.terminate()
        assert [worker.process.wait(60) for worker in workers] == [0] * len(workers)

    def await_handled(self, count, seconds=180):
        eventually(lambda: self.handled() >= count, seconds, _SECONDS_BETWEEN_READS)
        assert self.handled() == count


def by_subject(records):
    grouped = defaultdict(list)
    for record in records:
        grouped[record["subject"]].append(record)
    return dict(grouped)
