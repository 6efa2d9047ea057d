"""Workers on a real broker: throughput beside peers, scale-out, restoring and latency."""

import argparse
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict, deque
from pathlib import Path
from statistics import median, quantiles

import msgspec
import psutil
from confluent_kafka import Consumer, TopicPartition

from benchmarks.common import default_file, interleaved, json_events
from deploy.kafka.broker import Broker
from tests.support.cluster import Cluster
from tests.support.commands import eventually

QUIX = [".venv-peers/bin/python", "-W", "ignore", "-m", "benchmarks.peers.quix_counter"]
PEERS = {
    "Faust agent that does nothing": [sys.executable, "-m", "benchmarks.peers.faust_idle"],
    "Quix counter": [*QUIX, "emitting"],
    "Silent Quix counter": [*QUIX, "silent"],
}
RATE, LATENCY_SECONDS, WARM_UP_SECONDS = 5_000, 25, 5


def cpu_seconds(workers) -> float:
    return sum(sum(psutil.Process(each.process.pid).cpu_times()[:2]) for each in workers)


def keyed(events: list[bytes]) -> list[tuple[bytes, bytes]]:
    return [(msgspec.json.decode(event)["subject"].encode(), event) for event in events]


def drain(cluster: Cluster, messages, count: int, flags: list[str]) -> tuple[float, float]:
    """CPU and wall seconds for a backlog, which appears all at once when the workers are ready."""
    workers = cluster.start_ready([f"{cluster.prefix}-{n}" for n in range(count)], *flags)
    producer = cluster.producer(
        **{"transactional.id": cluster.prefix, "queue.buffering.max.messages": len(messages)}
    )
    producer.init_transactions()
    producer.begin_transaction()
    for key, value in messages:
        producer.produce(f"{cluster.prefix}.events", value, key)
    producer.flush()
    cpu, wall = cpu_seconds(workers), time.monotonic()
    producer.commit_transaction()
    while sum(sum(w.metric("nextevent_events_total").values()) for w in workers) < len(messages):
        time.sleep(0.25)
    cost = cpu_seconds(workers) - cpu, time.monotonic() - wall
    cluster.stop_together(workers)
    return cost


def restore_seconds(cluster: Cluster, flags: list[str]) -> float:
    """Wall time for a worker with an empty disk, which restores all partitions side by side."""
    (worker,) = cluster.start_ready([f"{cluster.prefix}-empty"], *flags)
    return max(line["seconds"] for line in worker.logged("restored"))


def throughput(broker: Broker, folder: Path, messages, flags: list[str], rounds: int) -> None:
    rates, restores = defaultdict(list), []
    for _ in range(rounds):
        for count in (4, 2, 1):
            with Cluster(broker, folder) as cluster:
                cpu, wall = drain(cluster, messages, count, flags)
                rates[f"{count} worker{'s' * (count > 1)}"].append(len(messages) / cpu)
                if count == 1:
                    restores.append(wall / restore_seconds(cluster, flags))
        for name, command in PEERS.items():
            arguments = broker.address, f"{cluster.prefix}.events", str(len(messages))
            rates[name].append(float(subprocess.check_output([*command, *arguments]).split()[-1]))
    for name, measured in rates.items():
        ratios = [f"{median(measured) / median(rates[p]):5.1f} x {p.split()[0]}" for p in PEERS]
        print(f"  {name:32}{median(measured):8,.0f} events/CPU-s  {'  '.join(ratios)}")
    print(f"  Restoring is {median(restores):.1f} times as fast as processing", flush=True)


def latency(broker: Broker, folder: Path, messages, flags: list[str]) -> None:
    """From an add's `produce` to a read_committed consumer's receipt of its list."""
    messages = messages[: RATE * (WARM_UP_SECONDS + LATENCY_SECONDS)]
    sent_at, waits = defaultdict(deque), []
    with Cluster(broker, folder) as cluster:
        cluster.start_ready([cluster.prefix], *flags)
        producer, topic = cluster.producer(**{"linger.ms": 2}), f"{cluster.prefix}.recommendations"
        producer.list_topics(f"{cluster.prefix}.events")
        options = {"bootstrap.servers": broker.address, "group.id": "none", "fetch.wait.max.ms": 5}
        consumer = Consumer(options)
        consumer.assign([TopicPartition(topic, n, 0) for n in range(cluster.partitions)])
        adds = sum(b'"item-added"' in value for _, value in messages)

        def receive() -> None:
            while len(waits) < adds:
                for record in consumer.consume(1000, 0.002):
                    waits.append(time.monotonic() - sent_at[record.key()].popleft())

        threading.Thread(target=receive, daemon=True).start()
        started = time.monotonic()
        for number, (key, value) in enumerate(messages):
            if number % 10 == 0:
                time.sleep(max(0, started + number / RATE - time.monotonic()))
                producer.poll(0)
            if b'"item-added"' in value:
                sent_at[key].append(time.monotonic())
            producer.produce(f"{cluster.prefix}.events", value, key)
        eventually(lambda: len(waits) == adds)
    cuts = quantiles(waits[RATE * WARM_UP_SECONDS :], n=100)
    print(f"  At {RATE:,} a second: p50 {1000 * cuts[49]:.0f} ms, p99 {1000 * cuts[98]:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to the workers.")
    parser.add_argument("--file", type=Path, default=default_file())
    parser.add_argument("--rounds", type=int, default=3, help="0 measures latency alone")
    arguments, flags = parser.parse_known_args()
    messages = keyed(json_events(arguments.file))
    live = interleaved(messages)
    print(f"{arguments.file.name}: {len(messages):,} events, interleaved; flags: {flags}")
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder, "broker")) as broker:
        if arguments.rounds:
            throughput(broker, Path(folder), live, flags, arguments.rounds)
        else:
            with Cluster(broker, Path(folder)) as cluster:
                drain(cluster, live, 1, flags)  # Warms the broker up.
        latency(broker, Path(folder), live, flags)


if __name__ == "__main__":
    main()
