"""A Kafka worker's memory on generated subjects, and its time to rebuild from the changelog."""

import json
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks import long_tail
from benchmarks.common import run
from benchmarks.processes import await_idle, cpu_seconds, peak_mb
from benchmarks.sizing.embedded import PATIENCE_SECONDS
from deploy.kafka.broker import Broker
from tests.support.cluster import Cluster, WorkerProcess
from tests.support.commands import eventually


def size_worker(subjects: int, flags: Sequence[str], environment: Mapping[str, str]) -> None:
    file = long_tail.file_of(subjects)
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(Path(folder, "broker")) as broker,
        Cluster(broker, Path(folder)) as cluster,
    ):

        def start(name: str) -> WorkerProcess:
            worker = cluster.start(name, *flags, environment=environment)
            eventually(
                lambda: worker.is_ready() and len(worker.partitions()) == cluster.partitions,
                PATIENCE_SECONDS,
            )
            return worker

        # The first start may compile kernels, which would set the peak.
        start("first").stop()
        worker = start("first")
        before = cpu_seconds([worker.process])
        published = run("publish", file, "--json", *cluster.flags, environment=environment)
        events = json.loads(published.output)["events"]
        _await_handled(worker, events)
        microseconds = 1e6 * (cpu_seconds([worker.process]) - before) / events
        peak = peak_mb(worker.process)
        print(f"  worker: {microseconds:.1f} CPU-µs an event, peak {peak:,.0f} MB")
        worker.stop()

        for which, name in (("restart", "first"), ("rebuild on an empty disk", "second")):
            started = time.monotonic()
            worker = start(name)
            seconds = time.monotonic() - started
            cpu = cpu_seconds([worker.process])
            await_idle([worker.process])
            peak = peak_mb(worker.process)
            # Partitions are restored side by side. The rest is start-up and joining the group.
            restores = worker.logged("restored")[-cluster.partitions :]
            restoring = max(line["seconds"] for line in restores)
            print(
                f"  {which}: ready in {seconds:.1f} s ({cpu:.1f} CPU-s), "
                f"{restoring:.1f} s of it restoring, peak {peak:,.0f} MB"
            )
            worker.stop()


def _await_handled(worker: WorkerProcess, events: int) -> None:
    while sum(worker.metric("nextevent_events_total").values()) < events:
        if worker.process.poll() is not None:
            raise SystemExit(worker.log.read_text()[-3000:])
        time.sleep(1)
    await_idle([worker.process])
